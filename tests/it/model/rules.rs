//! Which rules a launch gets, and when it is refused. Nothing here touches the disk.
//!
//! Each rule sets a variable of its own, so a launch shows which rules it got.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::ProjectId;
use super::step::{Key, PARENTS, POOL, Place, RULED};

/// A rule goes by the folder that its `path` names.
pub type Rule = Place;

/// The entries of the base that [`Key::Isolate`] names: one that instances copy, and one that they link.
pub const ISOLATED: [&str; 2] = ["agent-memory", "hooks"];

pub fn variable(rule: Rule) -> String {
    format!("UNDER_{}", rule.to_uppercase())
}

/// What a launch under a rule notes it by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Folder(usize),
    Project(ProjectId),
}

type Notes = BTreeSet<(Subject, Rule)>;

/// What a launch must do. The pairs differ only after a kill, a restore or an erasure, which may change the notes.
#[derive(Debug)]
pub struct Forecast {
    pub must_apply: BTreeSet<Rule>,
    pub may_apply: BTreeSet<Rule>,
    pub must_refuse: bool,
    pub may_refuse: bool,
    /// The project has left a rule, or a rule's folder was renamed.
    pub must_warn: bool,
    pub may_warn: bool,
}

pub struct Rules {
    keys: BTreeSet<(Rule, Key)>,
    /// A note or a backup may still hold a key that the config has lost.
    keys_ever: BTreeSet<Key>,
    /// A number for the folder at each parent's path, which it keeps when it is renamed.
    folders: BTreeMap<Place, usize>,
    certain: Notes,
    /// Includes the certain ones.
    possible: Notes,
}

impl Default for Rules {
    fn default() -> Self {
        let folders = PARENTS.into_iter().chain([POOL]).zip(0..).collect();
        Self {
            keys: BTreeSet::new(),
            keys_ever: BTreeSet::new(),
            folders,
            certain: Notes::new(),
            possible: Notes::new(),
        }
    }
}

impl Rules {
    pub fn config(&self) -> String {
        let mut config = String::new();
        for rule in RULED {
            config += &format!("[[project]]\npath = '~/{rule}'\nenv = {{ {} = '1' }}\n", variable(rule));
            if rule == POOL {
                config += "scope = 'path'\n";
            }
            for (_, key) in self.keys.iter().filter(|(other, _)| *other == rule) {
                config += &match key {
                    Key::Isolate => format!("isolate = {ISOLATED:?}\n"),
                    Key::Account => "account = 'work'\n".into(),
                    Key::Layer => "layer = '~/layer'\n".into(),
                    Key::Guard => "guard = true\n".into(),
                };
            }
        }
        config
    }

    pub fn toggle(&mut self, rule: Rule, key: Key) {
        self.keys = &self.keys ^ &[(rule, key)].into();
        self.keys_ever.insert(key);
    }

    pub fn give(&self, rules: &BTreeSet<Rule>, key: Key) -> bool {
        rules.iter().any(|rule| self.keys.contains(&(rule, key)))
    }

    pub fn swap_folders(&mut self, a: Place, b: Place) {
        let folders = [(a, self.folders[b]), (b, self.folders[a])];
        self.folders.extend(folders);
    }

    /// The folder at this path is deleted, so any that comes later is a new one.
    pub fn delete_folder(&mut self, parent: Place) {
        let unused = self.folders.values().max().unwrap() + 1;
        self.folders.insert(parent, unused);
    }

    pub fn forecast(&self, project: ProjectId, parent: Place) -> Forecast {
        let by_path: BTreeSet<_> = RULED.into_iter().filter(|rule| *rule == parent).collect();
        let folder = Subject::Folder(self.folders[parent]);
        // A rule that names the folder's new path is the user's word on the rename.
        let applying = |notes| if by_path.is_empty() { noted(notes, folder) } else { by_path.clone() };
        let (must_apply, may_apply) = (applying(&self.certain), applying(&self.possible));
        let has_left = &noted(&self.certain, Subject::Project(project)) - &may_apply;
        let may_have_left = &noted(&self.possible, Subject::Project(project)) - &must_apply;
        // A rule's variable chooses no payer, and its layer restricts nothing.
        let at_stake = [Key::Account, Key::Guard];
        Forecast {
            must_refuse: at_stake.into_iter().any(|key| self.give(&has_left, key) && !self.give(&may_apply, key)),
            may_refuse: !may_have_left.is_empty() && at_stake.iter().any(|key| self.keys_ever.contains(key)),
            must_warn: must_apply != by_path || (!has_left.is_empty() && may_apply.is_empty()),
            may_warn: may_apply != by_path || !may_have_left.is_empty(),
            must_apply,
            may_apply,
        }
    }

    /// Claude has started under these rules, which settles the question of any that the project has left.
    pub fn note_launch(&mut self, project: ProjectId, parent: Place, applied: &BTreeSet<Rule>) {
        let subjects = [Subject::Project(project), Subject::Folder(self.folders[parent])];
        for notes in [&mut self.certain, &mut self.possible] {
            notes.retain(|(subject, _)| *subject != subjects[0]);
            notes.extend(applied.iter().flat_map(|rule| subjects.map(|subject| (subject, *rule))));
        }
    }

    /// A command may have got as far as a launch does with the notes.
    pub fn note_attempt(&mut self, project: ProjectId, parent: Place) {
        let Forecast { must_apply, may_apply, must_refuse, .. } = self.forecast(project, parent);
        let subjects = [Subject::Project(project), Subject::Folder(self.folders[parent])];
        self.possible.extend(may_apply.iter().flat_map(|rule| subjects.map(|subject| (subject, *rule))));
        if !must_refuse {
            self.certain.retain(|(subject, rule)| *subject != subjects[0] || must_apply.contains(rule));
        }
    }

    /// The project may have taken on the notes of a backup or of another project.
    pub fn may_inherit(&mut self, project: ProjectId) {
        self.possible.extend(RULED.map(|rule| (Subject::Project(project), rule)));
    }

    /// The project's notes may have gone with its instance.
    pub fn may_forget(&mut self, project: ProjectId) {
        self.certain.retain(|(subject, _)| *subject != Subject::Project(project));
    }

    pub fn may_forget_all(&mut self) {
        self.certain.clear();
    }

    pub fn forget_all(&mut self) {
        self.certain.clear();
        self.possible.clear();
    }
}

fn noted(notes: &Notes, subject: Subject) -> BTreeSet<Rule> {
    notes.iter().filter(|(other, _)| *other == subject).map(|(_, rule)| *rule).collect()
}
