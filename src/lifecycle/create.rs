//! Bringing an instance into being, so that it appears whole or not at all.

use std::io::{self, ErrorKind};

use anyhow::{Context as _, Result, ensure};

use super::await_lock;
use crate::config::Scope;
use crate::context::Context;
use crate::history::{self, Cargo, ConfigDir, Owner, Relocation, Report, Transfer};
use crate::os::fs::{self, Optional};
use crate::os::lock::{Access, Lock};
use crate::project::Project;
use crate::store::instance::{Id, Instance};
use crate::store::links;
use crate::target::Target;
use crate::{sync, ui};

/// Builds the instance out of sight, lets `fill` add to it, and then puts it in place. Returns `None`
/// if the instance exists, or has come back from the trash.
pub fn create<T>(cx: &Context, wanted: &Instance, fill: impl FnOnce(&Instance) -> Result<T>) -> Result<Option<T>> {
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
        ensure!(
            !wanted.dir.symlink_metadata().is_ok_and(|there| !there.is_dir()),
            "{} is not a folder",
            wanted.dir.display()
        );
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
            Err(e)
                if e.kind() == ErrorKind::AlreadyExists
                    && draft.dir.symlink_metadata().ok().is_none_or(|m| m.is_dir()) =>
            {
                continue;
            }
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

/// What a new instance starts with when it follows no move. `--import` sets `forced`.
pub fn first_fill(cx: &Context, target: &Target, draft: &Instance, forced: bool) -> Result<Report> {
    let was_removed = fs_err::symlink_metadata(cx.store.tombstone(draft.id)).optional()?.is_some();
    if forced || (cx.config.import && target.name.is_none() && !was_removed) {
        return Ok(import(cx, target, draft, false)?);
    }
    Ok(copy_settings(cx, target, draft)?)
}

/// Copies the project's history from its base.
pub fn import(cx: &Context, target: &Target, into: &Instance, dry_run: bool) -> io::Result<Report> {
    let (from, to) = (ConfigDir::base_of(target), ConfigDir::instance(cx, into));
    let cargo = Cargo::HistoryOf(&Owner::new(cx, &target.project));
    Transfer { cx, from, to, cargo, relocation: Relocation::default(), dry_run }.run()
}

/// Copies the project's trust and local servers from its usual instance, or else from its base.
pub fn copy_settings(cx: &Context, target: &Target, into: &Instance) -> io::Result<Report> {
    let from = match cx.store.instance_at(&cx.store.instance_dir(Id::of(&into.root, None, &target.base))) {
        Some(usual) => ConfigDir::instance(cx, &usual),
        None => ConfigDir::base_of(target),
    };
    let cargo = Cargo::Settings(&Owner::new(cx, &target.project));
    Transfer { cx, from, to: ConfigDir::instance(cx, into), cargo, relocation: Relocation::default(), dry_run: false }
        .run()
}

/// Whether `other` served this project, or a part of it, under another `base` or `scope`.
pub fn is_related(project: &Project, other: &Instance) -> bool {
    other.root == project.root
        || other.root == project.natural_root
        || match (project.settings.scope(), other.meta.scope) {
            (Scope::Path, _) => other.root.starts_with(&project.root),
            (_, Scope::Path) => project.natural_root.starts_with(&other.root),
            (Scope::Repo, Scope::Worktree) => other.root.exists() && project.places().contains(&other.root),
            _ => false,
        }
}
