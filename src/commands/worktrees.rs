//! Under `scope = "worktree"` each worktree is a project, so a path that covers a repository may miss some.

use std::path::PathBuf;

use crate::model::Scope;
use crate::ownership::{Projects, Sighting, Survey};
use crate::resolve::Project;
use crate::store::Instance;

/// Whether `projects` have the repository of which `project` is a worktree, but not the worktree.
pub fn is_outside(projects: &Projects, project: &Project) -> bool {
    !projects.include(&project.root) && projects.include(&project.natural_root) && project.is_a_repository()
}

/// The root of the instance's project, if that is such a worktree. One that has been removed is known by what it
/// has in common with the projects' own instances.
pub fn outside(survey: &Survey, projects: &Projects, instance: &Instance) -> Option<PathBuf> {
    let store = survey.ws.store;
    if instance.record.rules.scope != Scope::Worktree {
        return None;
    }
    if let Some(project) = survey.whereabouts(instance).ok()?.project() {
        return if is_outside(projects, project) { Some(project.root.clone()) } else { None };
    }
    let was_a_checkout = instance.record.seen.lineage.is_some();
    let is_of_same_repository = |other: &Instance| {
        projects.include(&other.root) && Sighting::of(store, other).agrees_with(Sighting::of(store, instance))
    };
    let was_outside =
        was_a_checkout && !projects.include(&instance.root) && survey.current().any(is_of_same_repository);
    if was_outside { Some(instance.root.clone()) } else { None }
}
