//! What the manual promises of each mark, and what it leaves open. Nothing here touches the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::marks::MarkId;
use super::rules::Rules;
use super::step::{POOL, Place, ROOTS, parent};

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
    /// Its root at its last launch.
    pub launched_at: Option<Place>,
    /// The config dir that every launch must get, until the user does away with it.
    pub instance: Option<PathBuf>,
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
    /// The projects that it was moved out of. A restore may bring it back there once no other project has it.
    pub former_owners: BTreeSet<ProjectId>,
    /// The paths that it is filed under in the base.
    pub filed_under: BTreeSet<Place>,
    /// Where `--continue` must find it.
    pub checkout: Option<Checkout>,
    /// A window wrote it, so it may arrive only when this project's windows have closed.
    pub waits_for: Option<ProjectId>,
    /// The user had it copied, so it may turn up twice.
    pub has_copies: bool,
    pub cd: Cd,
}

impl Mark {
    /// The destination of its `/cd` has moved or gone, perhaps before the handover. It is in one of the two
    /// projects, and in no third.
    fn leave_owner_open(&mut self) {
        if let Cd::UnderWay { from, .. } = self.cd {
            self.owed_to.retain(|project| *project == from);
            self.checkout = None;
        }
    }

    pub fn conversation(&self) -> Option<&str> {
        match &self.kind {
            Kind::Turn { conversation } => Some(conversation),
            Kind::Memory | Kind::OwnFile => None,
        }
    }

    pub fn is_only_for(&self, project: ProjectId) -> bool {
        self.allowed_in == [project].into()
    }
}

#[derive(Default)]
pub struct Ledger {
    pub projects: Vec<Project>,
    pub checkouts: BTreeMap<Place, Checkout>,
    pub marks: Vec<Mark>,
    pub rules: Rules,
    pub has_restored: bool,
    pub has_adopted: bool,
    serials: usize,
}

impl Ledger {
    pub fn add_project(&mut self, root: Place, copy_of: Option<ProjectId>) {
        let project = self.projects.len();
        let family = copy_of.map_or(project, |original| self.projects[original].family);
        self.projects.push(Project { family, ..Project::default() });
        self.add_checkout(root, project);
        if copy_of.is_some() {
            self.rules.may_inherit(project);
        }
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
        self.checkouts.remove(place).unwrap()
    }

    pub fn add_mark(&mut self, kind: Kind, checkout: Checkout) -> MarkId {
        self.marks.push(Mark {
            checkout: matches!(kind, Kind::Turn { .. }).then_some(checkout),
            kind,
            is_protected: true,
            owed_to: [checkout.project].into(),
            allowed_in: [checkout.project].into(),
            former_owners: BTreeSet::new(),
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

    pub fn parent_of(&self, project: ProjectId) -> Place {
        parent(self.root_of(project).unwrap())
    }

    pub fn deleted(&self) -> Vec<ProjectId> {
        (0..self.projects.len()).filter(|project| self.root_of(*project).is_none()).collect()
    }

    /// The projects that share this one's instance, itself among them.
    pub fn pool_of(&self, project: ProjectId) -> BTreeSet<ProjectId> {
        let is_pooled = |id: ProjectId| self.projects[id].has_been_at.iter().any(|place| parent(place) == POOL);
        (0..self.projects.len()).filter(|other| *other == project || is_pooled(project) && is_pooled(*other)).collect()
    }

    pub fn have_shared_a_place(&self, a: ProjectId, b: ProjectId) -> bool {
        !self.projects[a].has_been_at.is_disjoint(&self.projects[b].has_been_at)
    }

    /// The conversations that are this project's alone, with their marks.
    pub fn own_conversations(&self, project: ProjectId) -> Vec<(&str, Vec<MarkId>)> {
        let mut conversations: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, mark) in self.marks.iter().enumerate() {
            if let Some(conversation) = mark.conversation() {
                conversations.entry(conversation).or_default().push(id);
            }
        }
        let is_own = |id: &MarkId| {
            let mark = &self.marks[*id];
            mark.is_only_for(project) && mark.owed_to.contains(&project) && !matches!(mark.cd, Cd::UnderWay { .. })
        };
        conversations.into_iter().filter(|(_, marks)| marks.iter().all(is_own)).collect()
    }

    /// What `--forget` of the project must leave nowhere. In the base, a conversation is its holder's, and a
    /// memory goes by its path.
    pub fn erasable(&self, project: ProjectId) -> BTreeSet<MarkId> {
        let root = self.root_of(project).into_iter().collect();
        let is_known_as_its_own = |mark: &Mark| {
            mark.filed_under.is_empty()
                || mark.owed_to.contains(&project) && (mark.conversation().is_some() || mark.filed_under == root)
        };
        // A backup from another machine knows only the root that the project had then, and waits for a clone there.
        let roots = self.projects[project].has_been_at.iter().filter(|place| ROOTS.contains(place));
        let may_have_a_waiting_copy = self.has_restored && roots.count() > 1;
        let is_erasable = |mark: &Mark| {
            mark.is_only_for(project) && is_known_as_its_own(mark) && !(mark.has_copies && may_have_a_waiting_copy)
        };
        (0..self.marks.len()).filter(|id| is_erasable(&self.marks[*id])).collect()
    }

    /// What a launch of the project must have by now.
    pub fn due(&self, project: ProjectId) -> impl Iterator<Item = (MarkId, &Mark)> {
        let marks = self.marks.iter().enumerate();
        marks.filter(move |(_, mark)| mark.owed_to.contains(&project) && mark.waits_for.is_none())
    }

    /// The project may start empty, though its marks must stay on disk.
    pub fn stop_owing(&mut self, project: ProjectId) {
        self.projects[project].instance = None;
        self.rules.may_forget(project);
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

    /// Allows for the two ways in which history passes to another project without being asked for: by its path in
    /// the base, unless it is a conversation that a project holds; and to a copy in the place of an original that is
    /// deleted or is known only from a backup.
    pub fn allow_for_heirs(&mut self) {
        for heir in self.living() {
            let Project { family, has_been_at, .. } = &self.projects[heir];
            for mark in self.marks.iter_mut().filter(|mark| !mark.filed_under.is_disjoint(has_been_at)) {
                if mark.conversation().is_none() || mark.owed_to.is_empty() {
                    mark.allowed_in.insert(heir);
                }
            }
            let is_relative = |other: &ProjectId| *other != heir && self.projects[*other].family == *family;
            let relatives: Vec<_> = (0..self.projects.len()).filter(is_relative).collect();
            for original in relatives {
                let is_deleted = self.root_of(original).is_none();
                if !self.have_shared_a_place(heir, original) || !(is_deleted || self.has_restored) {
                    continue;
                }
                for mark in self.marks.iter_mut().filter(|mark| mark.allowed_in.contains(&original)) {
                    mark.allowed_in.insert(heir);
                }
            }
        }
    }
}
