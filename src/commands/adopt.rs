//! `--adopt`: a move that claudebox could not recognise by itself, or history back from the trash.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::remove::SEE_LIST;
use super::transfer::tell;
use crate::context::Context;
use crate::lifecycle::{self, Claim, errand, fill};
use crate::os::path::{self, expand, resolve};
use crate::store::instance::{Id, Instance};
use crate::store::trash::Entry;
use crate::target::Target;
use crate::ui::{self, Failure};

pub fn run(cx: &Context, target: &Target, path_or_id: &Path, dry_run: bool) -> Result<u8> {
    for (source, _) in sources(cx, target, path_or_id)? {
        Claim::unused(cx, &source.dir)?;
    }
    // A first launch here may follow the move by itself, which puts the sources in the trash.
    if !dry_run {
        lifecycle::open(cx, target, false)?.first.iter().for_each(|report| report.tell_exceptions());
    }
    sources(cx, target, path_or_id)?
        .iter()
        .try_fold(0, |code, (source, heir)| Ok(code | adopt(cx, source, heir, dry_run)?))
}

fn adopt(cx: &Context, source: &Instance, heir: &Target, dry_run: bool) -> Result<u8> {
    let report = if dry_run {
        fill::inherit(cx, source, heir, &heir.instance(cx), true)?
    } else {
        errand::run(cx, heir, &lifecycle::open(cx, heir, false)?.instance, Some(source))?
    };
    let name = source.meta.name.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
    let code = tell(&report, dry_run, &format!("from {}{name}", cx.short(&source.root)))?;
    if code == 0 && source.is_root_gone()? && Entry::at(&source.dir).is_none() {
        let goes = if dry_run { "would go" } else { "went" };
        ui::print(format!("Its project is gone, so that instance {goes} to the trash.\n"))?;
    }
    Ok(code)
}

/// The instances meant, each with the one that it goes into. An id means one; a path means all of that
/// project's, each keeping its name.
fn sources(cx: &Context, target: &Target, path_or_id: &Path) -> Result<Vec<(Instance, Target)>> {
    let own_dir = cx.store.instance_dir(target.id());
    let mut dirs = cx.store.live_and_trashed_dirs()?;
    dirs.retain(|dir| *dir != own_dir);
    let given = std::path::absolute(expand(path_or_id, &cx.home))?;
    let id = path_or_id.to_str().and_then(Id::parse);

    let is_named = |dir: &&PathBuf| {
        (id.is_some() && Id::at(dir) == id) || (path::name(dir) == path::name(&given) && Id::at(dir).is_some())
    };
    if let Some(dir) = dirs.iter().find(is_named) {
        return Ok(vec![(Instance::load(dir)?, target.clone())]);
    }

    // The old path may now be a link to the new one, or a worktree or subfolder of the project meant.
    let unlinked = given.parent().zip(given.file_name()).map(|(parent, name)| resolve(parent).join(name));
    let real = resolve(&given);
    let enclosing = real.is_dir().then(|| cx.project_at(&real).root);
    let mut roots = [unlinked, Some(real), enclosing].into_iter().flatten();
    let mut olds: Vec<_> = dirs.iter().filter_map(|dir| Instance::load(dir).ok()).collect();
    let root = roots.find(|root| olds.iter().any(|old| old.root == *root));
    olds.retain(|old| Some(&old.root) == root.as_ref());
    // Of several with one name, the first on this base wins: a live one, or else the latest trashed.
    olds.sort_by_key(|old| old.meta.base != target.base);
    let mut sources: Vec<(Instance, Target)> = Vec::new();
    for old in olds.into_iter().filter(|old| target.name.is_none() || old.meta.name == target.name) {
        let heir = Target { name: old.meta.name.clone(), temp: old.meta.temp, ..target.clone() };
        let is_itself = old.dir == cx.store.instance_dir(heir.id());
        if !is_itself && !sources.iter().any(|(_, taken)| taken.name == heir.name) {
            sources.push((old, heir));
        }
    }
    if sources.is_empty() {
        let message = format!("there is no other instance for {}, in the trash or out of it", path_or_id.display());
        bail!(Failure::new(Failure::GENERAL, message).hint(SEE_LIST));
    }
    Ok(sources)
}
