//! Under `scope = "worktree"` each worktree is a project, so a path that covers a repository may miss some.

use std::path::PathBuf;

use crate::ownership::{Locator, Projects};
use crate::resolve::Project;
use crate::store::Instance;

/// Whether `projects` have the repository of which `project` is a worktree, but not the worktree.
pub fn is_outside(projects: &Projects, project: &Project) -> bool {
    !projects.include(&project.root) && projects.include(&project.natural_root) && project.is_a_repository()
}

/// The root of the instance's project, if that is such a worktree. One that cannot be found has no known repository.
pub fn outside(locator: &mut Locator, projects: &Projects, instance: &Instance) -> Option<PathBuf> {
    let project = locator.whereabouts(instance).ok()?.project()?;
    if is_outside(projects, project) { Some(project.root.clone()) } else { None }
}
