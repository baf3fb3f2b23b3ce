//! The links through which an instance sees the user's set-up.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::instance::{Instance, Meta};
use crate::claude::entries::{self, Kind, SETUP, Setup};
use crate::os::fs::{self, Optional};
use crate::os::{draft, path};

/// Every entry that is linked unless it is isolated.
fn linkable(meta: &Meta) -> impl Iterator<Item = (&str, Setup)> {
    let extra = meta.share.iter().filter(|name| entries::kind(name) == Kind::Unknown);
    SETUP.into_iter().chain(extra.map(|name| (name.as_str(), Setup::Optional)))
}

pub fn shared(meta: &Meta) -> impl Iterator<Item = &str> {
    linkable(meta).map(|(name, _)| name).filter(|name| !meta.isolate.iter().any(|isolated| isolated == name))
}

/// Brings the links up to date, and returns the entries where a real file or folder is in the way.
/// One that fails does not stop the others.
pub fn refresh(instance: &Instance) -> io::Result<Vec<&str>> {
    let base = path::resolve(instance.meta.base.dir());
    let (mut in_the_way, mut outcome) = (Vec::new(), Ok(()));
    for (name, setup) in linkable(&instance.meta) {
        let (link, entry) = (instance.dir.join(name), base.join(name));
        let done = if instance.meta.isolate.iter().any(|isolated| isolated == name) {
            isolate(&link, setup == Setup::Folder || entry.is_dir())
        } else {
            share(&link, &entry, setup).map(|linked| in_the_way.extend((!linked).then_some(name)))
        };
        outcome = outcome.and(done);
    }
    outcome.map(|()| in_the_way)
}

/// Undoes what the config asked for at the last launch and no longer does.
pub fn forget(dir: &Path, before: &Meta, now: &Meta) -> io::Result<()> {
    for name in before.isolate.iter().filter(|name| !now.isolate.contains(name)) {
        // This succeeds only on a folder that the project never put anything in.
        _ = std::fs::remove_dir(dir.join(name));
    }
    let dropped = shared(before).filter(|name| !shared(now).any(|kept| kept == *name));
    dropped.into_iter().try_for_each(|name| unlink(&dir.join(name)))
}

/// Returns false if something real is where the link belongs.
fn share(link: &Path, entry: &Path, setup: Setup) -> io::Result<bool> {
    // Claude follows only one link when it saves, and replaces the next with a file.
    let target = match entry.symlink_metadata().optional()? {
        Some(metadata) if metadata.is_symlink() => path::resolve(entry),
        Some(_) => entry.into(),
        None if setup == Setup::Optional => return unlink(link).map(|()| true),
        None if setup == Setup::Folder => fs::create_private_dir(entry).map(|()| entry.into())?,
        None => entry.into(),
    };
    match fs_err::read_link(link) {
        Ok(current) if current == target => {}
        Ok(_) => draft::relink(link, &target)?,
        Err(e) if e.kind() == ErrorKind::InvalidInput => return Ok(false),
        Err(_) => match fs_err::os::unix::fs::symlink(&target, link) {
            Err(e) if e.kind() == ErrorKind::AlreadyExists => return Ok(link.is_symlink()),
            other => other?,
        },
    }
    Ok(true)
}

fn isolate(link: &Path, is_folder: bool) -> io::Result<()> {
    if is_folder && !link.exists() { fs::create_private_dir(link) } else { Ok(()) }
}

fn unlink(link: &Path) -> io::Result<()> {
    if link.is_symlink() { fs_err::remove_file(link).optional().map(drop) } else { Ok(()) }
}
