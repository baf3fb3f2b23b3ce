//! Which of the paths in Claude's records are a project's.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use super::project::Project;
use super::resolver::Resolver;
use crate::claude::folder;
use crate::model::{Identity, Period, Rename, Scope};
use crate::os::path::{rebase, resolve};
use crate::store::Store;

/// What one project has in a config dir, once every path in that dir has been assigned to a project.
pub struct ProjectHistory {
    pub project: Project,
    /// As that config dir spells them, which may be as on another machine; each with the time for which it was the project's.
    pub paths: Vec<(PathBuf, Period)>,
    /// The names of the folders under `projects/` that have anything of theirs.
    pub folders: BTreeSet<String>,
}

impl ProjectHistory {
    pub fn cwds(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().map(|(path, _)| path).dedup()
    }
}

/// A checkout's path, now or earlier, and for which time a base's history under it is the project's.
pub struct Tenancy {
    /// From that path to the one that the checkout has now.
    pub path: Rename,
    pub is_former: bool,
    pub period: Period,
}

/// Answers for one project, and remembers each answer, since it takes a walk up the disk.
pub struct Owner<'a> {
    resolver: &'a Resolver,
    pub project: &'a Project,
    /// Nothing outside these can be the project's, so it need not be looked at.
    places: Vec<PathBuf>,
    /// The paths under which Claude keeps the project's trust and memory.
    pub claude_keys: Vec<PathBuf>,
    /// How the names of the project's folders under `projects/` begin.
    stems: Vec<String>,
    /// A path that none of these covers has been the project's all along, if it is now.
    tenancies: Vec<Tenancy>,
    /// Where the claims on the folders inside the project are, if the history is a base's.
    claims: Option<&'a Store>,
    verdicts: RefCell<HashMap<PathBuf, bool>>,
    periods: RefCell<HashMap<PathBuf, Vec<Period>>>,
    /// If given, it lists the project's paths, and the disk is not consulted.
    history: Option<&'a ProjectHistory>,
}

impl<'a> Owner<'a> {
    pub fn new(resolver: &'a Resolver, project: &'a Project) -> Self {
        let mut places: Vec<_> = project.places().iter().map(|place| as_claude_spells_it(place)).collect();
        if project.may_reach_anywhere() {
            places.push("/".into());
        }
        let claude_keys: Vec<_> = project.claude_keys().iter().map(|key| as_claude_spells_it(key)).collect();
        let stems = places.iter().chain(&claude_keys).map(|place| folder::stem(place)).collect();
        Self {
            resolver,
            project,
            places,
            claude_keys,
            stems,
            tenancies: Vec::new(),
            claims: None,
            verdicts: RefCell::default(),
            periods: RefCell::default(),
            history: None,
        }
    }

    /// For a config dir whose paths have all been assigned to projects, as in a backup or a restore.
    pub fn of_history(resolver: &'a Resolver, history: &'a ProjectHistory) -> Self {
        Self {
            claude_keys: history.cwds().cloned().collect(),
            history: Some(history),
            ..Self::new(resolver, &history.project)
        }
    }

    /// For a base, where other projects may have history under the same paths.
    pub fn during(self, store: &'a Store, tenancies: Vec<Tenancy>) -> Self {
        let owner = self.once_at(tenancies.iter().filter(|it| it.is_former).map(|it| &*it.path.from));
        Self { tenancies, claims: Some(store), ..owner }
    }

    /// Has [`Owner::may_have_folder`] count these former paths too.
    pub fn once_at<'p>(mut self, paths: impl Iterator<Item = &'p Path>) -> Self {
        self.stems.extend(paths.map(folder::stem));
        self
    }

    /// The renames from its former paths, the latest first.
    pub fn renames(&self) -> Vec<Rename> {
        let is_taken_again = |path: &Path| self.tenancies.iter().any(|it| !it.is_former && it.path.from == path);
        let moved = self.tenancies.iter().rev().map(|it| &it.path).filter(|path| path.from != path.to);
        moved.filter(|path| !is_taken_again(&path.from)).cloned().collect()
    }

    /// The times for which what Claude did in `cwd` was done in this project.
    pub fn periods(&self, cwd: &Path) -> Vec<Period> {
        if let Some(history) = self.history {
            return history.paths.iter().filter(|(path, _)| path == cwd).map(|(_, period)| *period).collect();
        }
        self.periods.borrow_mut().entry(cwd.into()).or_insert_with(|| self.look_up_periods(cwd)).clone()
    }

    fn look_up_periods(&self, cwd: &Path) -> Vec<Period> {
        let covers = |it: &&Tenancy| cwd.starts_with(as_claude_spells_it(&it.path.from));
        let (former, present): (Vec<_>, Vec<_>) = self.tenancies.iter().filter(covers).partition(|it| it.is_former);
        let mut periods = Vec::new();
        for Tenancy { path: Rename { from, to }, period, .. } in former {
            // A project that lay inside this one has come along, and is still another.
            let now = rebase(cwd, &as_claude_spells_it(from), &as_claude_spells_it(to));
            if from == to || now.is_some_and(|now| self.owns_or_is_keyed_by(&now)) {
                periods.push(*period);
            }
        }
        if self.owns_or_is_keyed_by(cwd) {
            periods.extend(present.iter().map(|it| it.period));
            if present.is_empty() {
                periods.push(Period::default());
            }
        }
        if !periods.is_empty()
            && let Some(left) = self.inner_project_left(cwd)
        {
            periods.iter_mut().for_each(|it| *it = Period { since: it.since.max(Some(left)), is_shared: true, ..*it });
        }
        periods
    }

    /// When another project, which lay inside this one and had `cwd`, was gone from there at the latest.
    fn inner_project_left(&self, cwd: &Path) -> Option<SystemTime> {
        let store = self.claims?;
        let is_inside = |dir: &&Path| self.tenancies.iter().any(|it| dir.starts_with(&it.path.from));
        let is_own = |dir: &Path| self.tenancies.iter().any(|it| it.path.from == dir);
        for dir in cwd.ancestors().take_while(is_inside).take_while(|dir| !is_own(dir)) {
            // Under a claim that cannot be read, the history stays in the base.
            let Ok(claim) = store.claim(dir) else { return Some(store.now) };
            if let Some(tenure) = claim.tenures.last() {
                return match Identity::of(dir) {
                    Some(now) if now.id == tenure.folder => None,
                    now => Some(now.and_then(|it| it.id.born()).unwrap_or(store.now)),
                };
            }
        }
        None
    }

    /// Whether a conversation or a prompt that was begun in `cwd` at that time is the project's.
    pub fn owned_at(&self, cwd: &Path, time: SystemTime) -> bool {
        // Under `scope = "worktree"`, only memory and trust are shared with the main checkout.
        let is_only_a_key = self.history.is_none() && self.claude_keys.iter().any(|key| key == cwd) && !self.owns(cwd);
        !is_only_a_key && self.periods(cwd).iter().any(|period| period.includes(time))
    }

    /// True for a backup and a restore. If two projects' paths give one folder name, both then get its memory, so
    /// that none is dropped.
    pub fn takes_contested_memory(&self) -> bool {
        self.history.is_some()
    }

    /// Whether Claude would take trust in `path` for trust in the project.
    pub fn inherits_trust_from(&self, path: &Path) -> bool {
        self.history.is_none() && self.project.inherits_trust() && self.project.root.starts_with(path)
    }

    /// Whether a launch in `cwd` would be, or would have been, a launch of this project.
    pub fn owns(&self, cwd: &Path) -> bool {
        if let Some(history) = self.history {
            return history.paths.iter().any(|(path, _)| path == cwd);
        }
        self.places.iter().any(|place| cwd.starts_with(place))
            && *self.verdicts.borrow_mut().entry(cwd.into()).or_insert_with(|| self.look_up_ownership(cwd))
    }

    fn look_up_ownership(&self, cwd: &Path) -> bool {
        let Some(nearest) = cwd.ancestors().find_map(|dir| dir.canonicalize().ok()) else { return false };
        let leads_to_root = as_claude_spells_it(&self.resolver.project_at(&nearest).root) == self.places[0];
        if cwd.exists() {
            return leads_to_root;
        }
        if cwd == self.places[0] {
            return true;
        }
        let scope = self.project.settings.scope();
        // A repository in the home folder itself does not reach into the folders below.
        let reaches =
            self.project.has_subfolders() && (scope == Scope::Path || nearest != resolve(&self.resolver.home));
        let is_lost_worktree = |place: &PathBuf| cwd.starts_with(place) && !place.exists();
        (leads_to_root && reaches) || (scope != Scope::Worktree && self.places.iter().any(is_lost_worktree))
    }

    /// Whether Claude's own idea of the project includes `path`, whatever our `scope` says.
    fn owns_or_is_keyed_by(&self, path: &Path) -> bool {
        self.claude_keys.iter().any(|key| key == path) || self.owns(path)
    }

    /// The names of all its folders under `projects/`, if a survey has found them.
    pub fn surveyed_folders(&self) -> Option<&BTreeSet<String>> {
        self.history.map(|history| &history.folders)
    }

    /// Tells by its name alone whether a folder under `projects/` can hold anything of this project's.
    pub fn may_have_folder(&self, name: &str) -> bool {
        match self.history {
            Some(history) => history.folders.contains(name),
            None if self.project.has_subfolders() => self.stems.iter().any(|stem| folder::is_under(name, stem)),
            None => self.stems.iter().any(|stem| folder::has_stem(name, stem)),
        }
    }
}

fn as_claude_spells_it(path: &Path) -> PathBuf {
    if path.to_str().is_some() { folder::spelling(path).into_owned().into() } else { path.into() }
}
