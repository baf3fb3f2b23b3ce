//! File systems: which one holds a path, how full it is, and flushing it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::fs::Optional;

/// The nearest mount point at or above a canonical path.
pub fn holding(path: &Path) -> PathBuf {
    path.ancestors().find(|dir| is_mounted(dir).unwrap_or(false)).unwrap_or(Path::new("/")).into()
}

pub fn is_mounted(dir: &Path) -> io::Result<bool> {
    let Some(parent) = dir.parent() else { return Ok(true) };
    // Only the kernel's own answer covers a bind mount within one device.
    #[cfg(target_os = "linux")]
    if let Some(answer) = is_mount_root(dir) {
        return Ok(answer);
    }
    let Some(metadata) = fs_err::metadata(dir).optional()? else { return Ok(false) };
    Ok(metadata.dev() != fs_err::metadata(parent)?.dev())
}

#[cfg(target_os = "linux")]
fn is_mount_root(dir: &Path) -> Option<bool> {
    use nix::{NixPath, libc};
    const MOUNT_ROOT: u64 = libc::STATX_ATTR_MOUNT_ROOT as u64;
    // SAFETY: all zeros is a valid `statx`, and the call gets a C string and a buffer of the right type.
    let stat = dir.with_nix_path(|dir| unsafe {
        let mut stat: libc::statx = std::mem::zeroed();
        (libc::statx(libc::AT_FDCWD, dir.as_ptr(), 0, 0, &mut stat) == 0).then_some(stat)
    });
    let stat = stat.ok()??;
    (stat.stx_attributes_mask & MOUNT_ROOT != 0).then_some(stat.stx_attributes & MOUNT_ROOT != 0)
}

/// Tells a btrfs subvolume or a ZFS dataset from its snapshots, which repeat its inodes and birth times.
/// `None` on other file systems, where the number can change at a reboot.
#[cfg(target_os = "linux")]
#[allow(clippy::unnecessary_cast, reason = "the types differ between architectures")]
pub fn volume(path: &Path) -> Option<u64> {
    use nix::sys::statfs::{BTRFS_SUPER_MAGIC, FsType, statfs};
    const ZFS: FsType = FsType(0x2fc1_2fc1);
    statfs(path).ok().filter(|stat| [BTRFS_SUPER_MAGIC, ZFS].contains(&stat.filesystem_type()))?;
    Some(nix::sys::statvfs::statvfs(path).ok()?.filesystem_id() as u64)
}

/// An APFS snapshot can only be seen through a mount of its own.
#[cfg(not(target_os = "linux"))]
pub fn volume(_: &Path) -> Option<u64> {
    None
}

/// The bytes that can still be written to the file system that holds `path`, or would hold it.
#[allow(clippy::unnecessary_cast, reason = "macOS counts blocks in 32 bits")]
pub fn free_space(path: &Path) -> Option<u64> {
    let stat = path.ancestors().find_map(|dir| nix::sys::statvfs::statvfs(dir).ok())?;
    // Some file systems report no sizes at all.
    (stat.blocks() > 0).then(|| (stat.blocks_available() as u64).saturating_mul(stat.fragment_size()))
}

/// Waits until all that was written to the file system that holds `dir` is on disk.
pub fn sync(dir: &Path) -> io::Result<()> {
    let folder = fs_err::File::open(dir)?;
    #[cfg(target_os = "linux")]
    nix::unistd::syncfs(folder.file()).map_err(|e| super::fs::error(dir, io::Error::from(e).kind(), e))?;
    #[cfg(not(target_os = "linux"))]
    nix::unistd::sync();
    folder.sync_all()
}
