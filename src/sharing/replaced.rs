//! A file that has taken the place of one of our links. `sed -i` and `jq … && mv` do that to a file that they mean to
//! edit, so the edit goes to the base and the link returns.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::change::SharedChange;
use super::links::Links;
use crate::os::draft::{self, Replacement};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::{Instance, inventory};

const LIMIT: u64 = 64 << 20;

pub struct ReplacedLink {
    pub file: PathBuf,
    /// Where the link led.
    shared: PathBuf,
    /// The last time that the link is known to have been in place.
    launched: SystemTime,
}

/// A file that was there at the last launch already is not among them. An earlier release let a project keep such a
/// file, so it may be meant for that project alone.
pub fn find(links: &Links, instance: &Instance) -> Vec<ReplacedLink> {
    let replaced = |name: &OsStr| {
        if !links.in_instance.get(name)?.is_file() || links.rules.was_ever_isolated(name.to_str()?) {
            return None;
        }
        let (file, shared) = (links.dir.join(name), path::resolve(&links.base.join(name)));
        let (metadata, launched) = (file.symlink_metadata().ok()?, instance.last_launched()?);
        // A file that `mv` brought keeps its earlier birth and mtime.
        let is_new = born(&metadata) >= launched
            || (fs::ctime(&metadata) >= launched && metadata.modified().is_ok_and(|time| time < launched));
        let was_linked = inventory::was_linked(links.dir, name, &shared);
        (is_new && was_linked && !shared.is_dir()).then_some(ReplacedLink { file, shared, launched })
    };
    links.linkable().filter_map(replaced).collect()
}

impl ReplacedLink {
    /// The caller holds the store's lock. The version that gives way is kept beside the base's file: it may have a change
    /// that the other lacks, and a backup that an installer has made of it is only a copy of the link.
    pub fn restore(&self, links: &Links, instance: &Instance) -> io::Result<Option<SharedChange>> {
        if self.file.is_symlink() {
            return Ok(None);
        }
        let (edited, edit) = fs::read_with_metadata(&self.file, LIMIT)?;
        let (current, metadata) = fs::read_with_metadata(&self.shared, LIMIT).optional()?.unzip();
        let changed = metadata.as_ref().map(fs::ctime).filter(|changed| *changed >= self.launched);
        let in_base = links.base.join(self.file.file_name().unwrap_or_default());
        let spare = in_base.with_extension(format!(
            "from-{}-{}{:03}",
            instance.id,
            edit.mtime(),
            edit.mtime_nsec() / 1_000_000
        ));
        let spare = spare.with_added_extension(in_base.extension().unwrap_or_default());

        let change = match (current, changed) {
            (Some(current), _) if current == edited => None,
            (_, Some(changed)) if changed >= born(&edit) => {
                keep(&spare, &edited)?;
                Some(SharedChange::EditSetAside { file: in_base, edit: spare })
            }
            (earlier, _) => {
                // A rename would get past the file's own mode.
                if metadata.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
                    return Err(fs::error(&self.shared, ErrorKind::PermissionDenied, "is read-only"));
                }
                if let Some(earlier) = &earlier {
                    keep(&spare, earlier)?;
                }
                let mut draft = Replacement::of(&self.shared, metadata, edit.mode())?;
                draft.write_all(&edited)?;
                draft.finish()?;
                Some(SharedChange::Edited { file: in_base, earlier: earlier.map(|_| spare) })
            }
        };
        if fs::stamp_at(&self.file)? == fs::stamp(&edit) {
            draft::relink(&self.file, &self.shared)?;
        }
        Ok(change)
    }
}

/// Never writes over another version.
fn keep(spare: &Path, content: &[u8]) -> io::Result<()> {
    if fs_err::read(spare).optional()?.is_some_and(|kept| kept == content) {
        return Ok(());
    }
    let mut draft = Replacement::of(spare, None, 0o600)?;
    draft.write_all(content)?;
    draft.sync()?;
    draft.finish()
}

fn born(metadata: &Metadata) -> SystemTime {
    metadata.created().unwrap_or_else(|_| fs::ctime(metadata))
}
