//! Which rules a project had before a move or a restore. Rules go by path, so a launch checks that none is lost.

use std::cmp::Reverse;

use super::sighting::Sighting;
use crate::model::{Identity, Scope};
use crate::resolve::{BaseSource, Project, Target, Workspace};
use crate::store::{FormerRules, Instance, Record};

/// The rules that the project had in its earlier instances. `wanted` is the one that it is to have now.
pub fn inherited(ws: Workspace, project: &Project, wanted: &Instance, earlier: &[Instance]) -> Option<FormerRules> {
    let mut earlier = Vec::from_iter(earlier);
    earlier.sort_by_cached_key(|old| Reverse(old.last_launched()));
    let all = FormerRules::union(earlier.iter().flat_map(|old| had_in(ws, project, old)).flatten())?;
    // It had this rule's base before, so any other is from before an edit of the config.
    let has_same_base = |old: &&Instance| old.record.key.has_same_base(&wanted.record.key);
    let keeps_its_base = wanted.record.rules.base_from_rule && earlier.iter().any(has_same_base);
    Some(if keeps_its_base { FormerRules { base: None, ..all } } else { all })
}

/// What the record says, and what the config does: version 0.2.0 recorded no account or guard, and a rule may be newer
/// than the last launch.
fn had_in(ws: Workspace, project: &Project, old: &Instance) -> [Option<FormerRules>; 2] {
    let former_path = Sighting::of(ws.store, old).former_path_of(project);
    let path = former_path.unwrap_or_else(|| old.record.seen.natural_root(&old.root).into());
    let by_config = ws.resolver.config.settings_for(&path).as_former(&path);
    if old.record.rules.scope != Scope::Path || path == old.root {
        return [old.rules_to_pass_on(), Some(FormerRules { base: None, ..by_config })];
    }
    // The instance's own rules are those of whichever repository was launched in last, so they are a last resort.
    match left_in(&old.record, project) {
        Some(its_own) => [old.record.former_rules.clone(), Some(its_own)],
        None if old.root.exists() => [old.record.former_rules.clone(), Some(by_config)],
        None => [Some(by_config), old.rules_to_pass_on()],
    }
}

/// All that the project's next launch has to check.
pub fn to_check(record: &Record, project: &Project) -> Option<FormerRules> {
    FormerRules::union(record.former_rules.clone().into_iter().chain(left_in(record, project)))
}

/// Takes off the record what a launch has checked. One away from the project settles nothing for it, and one that
/// resumes on the former base settles nothing about that.
pub fn settle(record: &mut Record, target: &Target) {
    if target.pinned.is_some() {
        return;
    }
    let project = &target.project;
    let stays_on_its_base = target.base_source == BaseSource::Record;
    let base = to_check(record, project).and_then(FormerRules::only_base);
    record.former_rules = base.filter(|_| stays_on_its_base);
    if record.rules.scope == Scope::Path
        && let Some(repository) = Identity::of(&project.natural_root)
    {
        record.rules_by_repository.set(repository.id, project.settings.as_former(&repository.path));
    }
}

fn left_in(record: &Record, project: &Project) -> Option<FormerRules> {
    if record.rules_by_repository.is_empty() {
        return None;
    }
    record.rules_by_repository.left_by(&Identity::of(&project.natural_root)?).cloned()
}
