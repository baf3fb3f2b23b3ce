//! What an instance takes over, and from where.

use std::io;

use crate::config::Scope;
use crate::context::Context;
use crate::history::{Cargo, ConfigDir, Owner, Relocation, Report, Transfer};
use crate::project::Project;
use crate::store::instance::{Id, Instance};
use crate::store::trash::Entry;
use crate::sync;
use crate::target::Target;

/// What a new instance starts with when it follows no move. `--import` sets `forced`.
pub fn first(cx: &Context, target: &Target, draft: &Instance, forced: bool) -> io::Result<Report> {
    let imports = forced || (cx.config.import && target.name.is_none() && !cx.store.tombstone(draft.id).exists());
    if imports { import(cx, target, draft, false) } else { settings(cx, target, draft) }
}

/// Copies the project's history from its base.
pub fn import(cx: &Context, target: &Target, into: &Instance, dry_run: bool) -> io::Result<Report> {
    let (from, to) = (ConfigDir::base_of(target), ConfigDir::instance(cx, into));
    let cargo = Cargo::HistoryOf(&Owner::new(cx, &target.project));
    Transfer { cx, from, to, cargo, relocation: Relocation::default(), dry_run }.run()
}

/// Copies the project's trust and local servers from its usual instance, or else from its base.
pub fn settings(cx: &Context, target: &Target, into: &Instance) -> io::Result<Report> {
    let from = match cx.store.instance_at(&cx.store.instance_dir(Id::of(&into.root, None, &target.base))) {
        Some(usual) => ConfigDir::instance(cx, &usual),
        None => ConfigDir::base_of(target),
    };
    let cargo = Cargo::Settings(&Owner::new(cx, &target.project));
    Transfer { cx, from, to: ConfigDir::instance(cx, into), cargo, relocation: Relocation::default(), dry_run: false }
        .run()
}

/// Copies another instance's history. From one that will not be launched again, all else comes too.
pub fn inherit(cx: &Context, old: &Instance, heir: &Target, into: &Instance, dry_run: bool) -> io::Result<Report> {
    let (project, owner) = (&heir.project, Owner::new(cx, &heir.project));
    let has_moved = project.identity().is_some_and(|now| old.has_moved_to(&now)) || old.is_root_gone()?;
    let is_whole = has_moved || Entry::at(&old.dir).is_some();
    // Under another `base` or `scope` the paths still hold, but a wider instance has more than this project.
    let is_in_place = !has_moved && is_related(project, old);
    let relocation = if is_in_place { Relocation::default() } else { Relocation::between(&old.root, project) };
    let cargo = if is_in_place && !owner.owns(&old.root) {
        Cargo::HistoryOf(&owner)
    } else if is_whole {
        Cargo::Everything
    } else {
        Cargo::AllHistory
    };
    let (from, to) = (ConfigDir::instance(cx, old), ConfigDir::instance(cx, into));
    let mut report = Transfer { cx, from, to, cargo, relocation, dry_run }.run()?;
    if is_whole && !dry_run {
        report.failures.extend(sync::servers::hand_over(cx, old, into).err());
    }
    Ok(report)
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
