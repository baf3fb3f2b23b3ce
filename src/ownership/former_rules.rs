//! Which rules a project had before a move or a restore. Rules go by path, so a launch checks that none is lost.

use super::sighting::Sighting;
use crate::model::{Identity, Scope};
use crate::resolve::{BaseSource, Project, Target, Workspace};
use crate::store::{FormerRules, Instance, Record};

/// Puts on record the rules that the project had in its earlier instances.
pub fn inherit(ws: Workspace, project: &Project, record: &mut Record, earlier: &[Instance]) {
    for old in earlier {
        let sighting = Sighting::of(ws.store, old);
        let path = sighting.former_path_of(project).unwrap_or_else(|| old.record.seen.natural_root(&old.root).into());
        let by_config = ws.resolver.config.settings_for(&path).as_former(&path);
        if old.record.rules.scope == Scope::Path && sighting.is_local() && path != old.root {
            // The instance's own rules are those of whichever repository was launched in last.
            record.add_former_rules(old.record.former_rules.clone());
            record.add_former_rules(Some(left_in(&old.record, project).unwrap_or(by_config)));
        } else {
            record.add_former_rules(old.rules_to_pass_on());
            // Version 0.2.0 recorded no account or guard, and a rule may be newer than the last launch.
            record.add_former_rules(Some(FormerRules { base: None, ..by_config }));
        }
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
