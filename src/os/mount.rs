//! Which mount holds a path, to tell a deleted project from an unplugged disk.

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
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        if let Ok(stat) = statx(CWD, dir, AtFlags::empty(), StatxFlags::empty())
            && stat.stx_attributes_mask.contains(StatxAttributes::MOUNT_ROOT)
        {
            return Ok(stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT));
        }
    }
    let Some(metadata) = fs_err::metadata(dir).optional()? else { return Ok(false) };
    Ok(metadata.dev() != fs_err::metadata(parent)?.dev())
}
