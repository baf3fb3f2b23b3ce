//! Which recorded paths are a project's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::claude::folder;
use crate::config::Scope;
use crate::context::Context;
use crate::os::path::resolve;
use crate::project::Project;

pub struct Owner<'a> {
    cx: &'a Context,
    pub project: &'a Project,
    /// Nothing outside these can be the project's, so it need not be looked at.
    places: Vec<PathBuf>,
    keys: Vec<PathBuf>,
    verdicts: Mutex<HashMap<PathBuf, bool>>,
}

impl<'a> Owner<'a> {
    pub fn new(cx: &'a Context, project: &'a Project) -> Self {
        let mut places = project.places();
        if project.settings.scope() == Scope::Path {
            // Any repository under the path may have worktrees anywhere.
            places.push("/".into());
        }
        Self { cx, project, places, keys: project.claude_keys(), verdicts: Mutex::default() }
    }

    /// Whether a launch in `cwd` would be, or would have been, a launch of this project.
    pub fn owns(&self, cwd: &Path) -> bool {
        self.places.iter().any(|place| cwd.starts_with(place))
            && *self
                .verdicts
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(cwd.into())
                .or_insert_with(|| self.judge(cwd))
    }

    fn judge(&self, cwd: &Path) -> bool {
        let Some(nearest) = cwd.ancestors().find_map(|dir| dir.canonicalize().ok()) else { return false };
        let is_ours = self.cx.project_at(&nearest).root == self.project.root;
        if cwd.exists() {
            return is_ours;
        }
        let scope = self.project.settings.scope();
        // A repository in the home folder itself does not reach into the folders below.
        let reaches = self.project.has_subfolders() && (scope == Scope::Path || nearest != resolve(&self.cx.home));
        let is_lost_worktree = |place: &PathBuf| cwd.starts_with(place) && !place.exists();
        (is_ours && reaches) || (scope != Scope::Worktree && self.places.iter().any(is_lost_worktree))
    }

    /// Whether Claude's own idea of the project includes `path`, whatever our `scope` says.
    pub fn is_kin(&self, path: &Path) -> bool {
        self.keys.iter().any(|key| key == path) || self.owns(path)
    }

    /// The paths after which the memory folders for this project and these cwds of it are named.
    pub fn memory_keys<'p>(&self, cwds: impl Iterator<Item = &'p Path>) -> Vec<PathBuf> {
        let keys_of = |cwd: &Path| match cwd.canonicalize() {
            Ok(real) => self.cx.project_at(&real).claude_keys(),
            Err(_) => vec![cwd.into()],
        };
        // Under any other scope, all of them have the project's own keys.
        let cwds = cwds.filter(|cwd| self.project.settings.scope() == Scope::Path && self.owns(cwd));
        self.keys.iter().cloned().chain(cwds.flat_map(keys_of)).collect()
    }

    /// Tells by its name alone whether a folder under `projects/` can hold anything of this project's.
    pub fn folder_filter(&self) -> impl Fn(&str) -> bool + use<> {
        let stems: Vec<_> = self.places.iter().chain(&self.keys).map(|place| folder::stem(place)).collect();
        move |name| {
            let begins = |stem: &String| {
                name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('-') || stem == "-")
            };
            stems.iter().any(begins)
        }
    }
}
