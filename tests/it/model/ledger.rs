//! What the manual promises of each mark, and what it leaves open. Nothing here touches the disk.

use std::collections::{BTreeMap, BTreeSet};

use super::marks::MarkId;
use super::step::{Place, ROOTS, WORKTREES};

pub type ProjectId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkout {
    pub project: ProjectId,
    /// Tells it from the project's other checkouts, wherever it moves.
    pub serial: usize,
}

#[derive(Default)]
pub struct Project {
    /// Copies share their first commit, so one may take over from another.
    pub family: ProjectId,
    /// Every place where it has had a checkout.
    pub has_been_at: BTreeSet<Place>,
    /// Those of them that a checkout has left, even if another has come since.
    pub has_left: BTreeSet<Place>,
    /// The roots that its instances may have on record.
    pub recorded_at: BTreeSet<Place>,
    /// `--adopt` has made the paths of another project's worktrees its own too.
    pub has_adopted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Turn { conversation: String },
    Memory,
    OwnFile,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cd {
    Never,
    /// Filed under `to`, but still in the instance of the project whose window it was.
    UnderWay {
        from: ProjectId,
        to: Place,
    },
    Arrived,
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub kind: Kind,
    /// It must be somewhere on disk.
    pub is_protected: bool,
    /// A launch of these projects must have it.
    pub owed_to: BTreeSet<ProjectId>,
    /// A launch of any other must not.
    pub allowed_in: BTreeSet<ProjectId>,
    /// Where nothing but a path says whose it is, as in the base. Any project there may take it.
    pub filed_under: BTreeSet<Place>,
    /// Where `--continue` must find it.
    pub checkout: Option<Checkout>,
    /// A window wrote it, so it may arrive only when this family's windows have closed.
    pub waits_for: Option<ProjectId>,
    /// The user had it copied, so it may turn up twice.
    pub has_copies: bool,
    pub cd: Cd,
}

impl Mark {
    /// `/cd` records a path and no time, so it cannot be told which of the checkouts that were there it meant.
    pub fn leave_owner_open(&mut self) {
        if let Cd::UnderWay { from, to } = self.cd {
            self.owed_to.clear();
            self.checkout = None;
            self.allowed_in.insert(from);
            self.filed_under.insert(to);
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    pub projects: Vec<Project>,
    pub checkouts: BTreeMap<Place, Checkout>,
    pub marks: Vec<Mark>,
    pub has_restored: bool,
    serials: usize,
}

impl Ledger {
    pub fn add_project(&mut self, root: Place, copy_of: Option<ProjectId>) {
        let project = self.projects.len();
        let family = copy_of.map_or(project, |original| self.projects[original].family);
        self.projects.push(Project { family, ..Project::default() });
        self.add_checkout(root, project);
    }

    pub fn add_checkout(&mut self, place: Place, project: ProjectId) {
        self.serials += 1;
        self.put(place, Checkout { project, serial: self.serials });
    }

    pub fn put(&mut self, place: Place, checkout: Checkout) {
        self.projects[checkout.project].has_been_at.insert(place);
        self.checkouts.insert(place, checkout);
    }

    pub fn vacate(&mut self, place: Place) -> Checkout {
        for mark in &mut self.marks {
            if matches!(mark.cd, Cd::UnderWay { to, .. } if to == place) {
                mark.leave_owner_open();
            }
        }
        let checkout = self.checkouts.remove(place).unwrap();
        self.projects[checkout.project].has_left.insert(place);
        checkout
    }

    pub fn add_mark(&mut self, kind: Kind, checkout: Checkout) -> MarkId {
        self.marks.push(Mark {
            checkout: matches!(kind, Kind::Turn { .. }).then_some(checkout),
            kind,
            is_protected: true,
            owed_to: [checkout.project].into(),
            allowed_in: [checkout.project].into(),
            filed_under: BTreeSet::new(),
            waits_for: None,
            has_copies: false,
            cd: Cd::Never,
        });
        self.marks.len() - 1
    }

    pub fn project_at(&self, place: Place) -> ProjectId {
        self.checkouts[place].project
    }

    pub fn places_of(&self, project: ProjectId) -> Vec<Place> {
        self.checkouts.iter().filter(|(_, checkout)| checkout.project == project).map(|(place, _)| *place).collect()
    }

    pub fn root_of(&self, project: ProjectId) -> Option<Place> {
        self.places_of(project).into_iter().find(|place| ROOTS.contains(place))
    }

    pub fn living(&self) -> Vec<ProjectId> {
        (0..self.projects.len()).filter(|project| self.root_of(*project).is_some()).collect()
    }

    /// Deleted, or out of reach of the search, which allows for one renamed part of a path.
    pub fn is_lost(&self, project: ProjectId) -> bool {
        let Some(root) = self.root_of(project) else { return true };
        let is_far = |then: &Place| root.split('/').zip(then.split('/')).all(|(now, then)| now != then);
        self.projects[project].recorded_at.iter().any(is_far)
    }

    pub fn lost(&self) -> Vec<ProjectId> {
        (0..self.projects.len()).filter(|project| self.is_lost(*project)).collect()
    }

    pub fn have_shared_a_place(&self, a: ProjectId, b: ProjectId) -> bool {
        !self.projects[a].has_been_at.is_disjoint(&self.projects[b].has_been_at)
    }

    /// Notes that a command may have put the project's present root on record.
    pub fn record_root(&mut self, project: ProjectId) {
        let root = self.root_of(project);
        self.projects[project].recorded_at.extend(root);
    }

    pub fn note_adoption(&mut self, project: ProjectId) {
        self.projects[project].has_adopted = true;
        for mark in &mut self.marks {
            if matches!(mark.cd, Cd::UnderWay { from, to } if from == project && WORKTREES.contains(&to)) {
                mark.leave_owner_open();
            }
        }
    }

    /// What a launch of the project must have by now.
    pub fn due(&self, project: ProjectId) -> impl Iterator<Item = (MarkId, &Mark)> {
        let marks = self.marks.iter().enumerate();
        marks.filter(move |(_, mark)| mark.owed_to.contains(&project) && mark.waits_for.is_none())
    }

    /// The project may start empty, though its marks must stay on disk.
    pub fn stop_owing(&mut self, project: ProjectId) {
        for mark in &mut self.marks {
            mark.owed_to.remove(&project);
            mark.checkout.take_if(|checkout| checkout.project == project);
        }
    }

    /// The user has asked for the project's history to go. What another project also has must stay.
    pub fn give_up(&mut self, project: ProjectId) {
        self.stop_owing(project);
        for mark in &mut self.marks {
            if mark.allowed_in.contains(&project) && mark.owed_to.is_empty() {
                mark.is_protected = false;
            }
        }
    }

    /// Allows for the two ways in which history passes to another project without being asked for: by a
    /// path alone, and to a copy in the place of an original that is lost or is known only from a backup.
    pub fn allow_for_heirs(&mut self) {
        for heir in self.living() {
            let Project { family, has_been_at, .. } = &self.projects[heir];
            for mark in self.marks.iter_mut().filter(|mark| !mark.filed_under.is_disjoint(has_been_at)) {
                mark.allowed_in.insert(heir);
            }
            let is_relative = |other: &ProjectId| *other != heir && self.projects[*other].family == *family;
            let relatives: Vec<_> = (0..self.projects.len()).filter(is_relative).collect();
            for original in relatives {
                let is_lost = self.is_lost(original);
                if !self.have_shared_a_place(heir, original) || !(is_lost || self.has_restored) {
                    continue;
                }
                for mark in self.marks.iter_mut().filter(|mark| mark.allowed_in.contains(&original)) {
                    mark.allowed_in.insert(heir);
                }
                if is_lost {
                    self.stop_owing(original);
                }
            }
        }
    }
}
