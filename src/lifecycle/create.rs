//! Bringing an instance into being, so that it appears whole or not at all.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::await_lock;
use crate::context::Context;
use crate::history;
use crate::os::fs;
use crate::os::lock::{Access, Lock};
use crate::store::instance::{Id, Instance};
use crate::store::links;
use crate::{sync, ui};

/// Builds the instance out of sight, lets `fill` add to it, and then puts it in place. Returns `None`
/// if the instance exists, or has come back from the trash.
pub fn create<T>(cx: &Context, wanted: &Instance, fill: impl FnOnce(&Instance) -> io::Result<T>) -> Result<Option<T>> {
    if wanted.dir.is_dir() {
        return Ok(None);
    }
    cx.store.create()?;
    let draft = Instance { dir: cx.store.workshop().join(wanted.id.to_string()), ..wanted.clone() };
    let _lock = claim_empty(&draft)?;
    let build = || {
        if wanted.dir.is_dir() || restore(cx, wanted.id)? {
            return Ok(None);
        }
        ensure!(is_folder_or_absent(&wanted.dir), "{} is not a folder", wanted.dir.display());
        draft.save()?;
        match sync::seed(&draft) {
            Err(e) if history::is_fatal(&e) => return Err(e.into()),
            // The launch's own merge names a base that cannot be read.
            _ => {}
        }
        let filled = fill(&draft)?;
        // Whatever is wrong with the links, the launch tries again and says so.
        _ = links::refresh(&draft);
        match fs_err::rename(&draft.dir, &wanted.dir) {
            Err(e) if e.kind() == ErrorKind::DirectoryNotEmpty => Ok(None),
            other => Ok(other.map(|()| Some(filled))?),
        }
    };
    let built = build();
    if !matches!(built, Ok(Some(_))) {
        fs::remove(&draft.dir)?;
    }
    built.with_context(|| format!("cannot create the instance for {}", wanted.root.display()))
}

/// Launches that race queue on the draft's folder. One that is not empty was left by a kill.
fn claim_empty(draft: &Instance) -> io::Result<Lock> {
    loop {
        fs::create_private_dir(draft.dir.parent().unwrap_or(&draft.dir))?;
        match fs::create_private_dir(&draft.dir) {
            // Another launch made the folder, and took it away again, within our call.
            Err(e) if e.kind() == ErrorKind::AlreadyExists && is_folder_or_absent(&draft.dir) => continue,
            other => other?,
        }
        if let Some(lock) = await_lock(&draft.dir, Access::Exclusive)? {
            if fs::entries(&draft.dir)?.is_empty() {
                return Ok(lock);
            }
            fs::remove(&draft.dir)?;
        }
    }
}

fn is_folder_or_absent(path: &Path) -> bool {
    path.symlink_metadata().ok().is_none_or(|there| there.is_dir())
}

/// Brings back an instance that `--gc` trashed.
pub fn restore(cx: &Context, id: Id) -> Result<bool> {
    let Some(entry) = cx.store.trash()?.into_iter().find(|entry| entry.id == id) else { return Ok(false) };
    let Some(_lock) = await_lock(&entry.dir, Access::Exclusive)? else { return Ok(cx.store.instance_dir(id).exists()) };
    let reason = entry.reason().inspect_err(|e| ui::warn(format_args!("{e:#}; bringing the instance back")));
    if reason.is_ok_and(|reason| !reason.may_return()) {
        return Ok(false);
    }
    cx.store.restore(&entry)?;
    Ok(true)
}
