//! Compares what is on disk, and what claudebox shows, with the ledger.

use std::collections::BTreeSet;

use super::ledger::{Kind, ProjectId};
use super::life::Life;
use super::marks::{self, MarkId};
use super::step::{Place, ROOTS, WORKTREES};
use crate::support::history::*;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    GoneFromDisk,
    GoneFromBase,
    Published,
    Missing,
    Foreign,
    NotInItsCheckout,
    InAnotherCheckout,
    NotFound,
    NotErased,
    InstanceMoved,
    WrongRules,
    WrongLogin,
    Refused,
    NotRefused,
    Failed,
}

impl FaultKind {
    pub fn with(self, detail: String) -> Fault {
        Fault { kind: self, detail }
    }

    pub fn unless(self, holds: bool, detail: impl FnOnce() -> String) -> Result<(), Fault> {
        if holds { Ok(()) } else { Err(self.with(detail())) }
    }
}

pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
}

impl Life {
    /// Fails if there are any `wrong` marks, and says where the first one is.
    pub fn demand<'a>(
        &self,
        kind: FaultKind,
        context: &str,
        wrong: impl IntoIterator<Item = &'a MarkId>,
    ) -> Result<(), Fault> {
        let wrong: Vec<_> = wrong.into_iter().copied().collect();
        let Some(&first) = wrong.first() else { return Ok(()) };
        let mut detail = format!("{context}: marks {wrong:?}\n{first} is {:?}", self.ledger.marks[first]);
        for (_, file) in marks::under(&self.w.home, &[]).into_iter().filter(|(mark, _)| *mark == first) {
            detail += &format!("\n  in {}", file.display());
        }
        Err(kind.with(format!("{detail}\n{}", self.w.run(&self.w.home, ["--list"]).out)))
    }

    pub fn rows(&self, cwd: &Path, args: &[&str]) -> Result<Vec<Value>, Fault> {
        let run = self.w.run(cwd, args);
        serde_json::from_str(&run.out).map_err(|_| FaultKind::Failed.with(format!("{args:?}: {run}")))
    }

    /// What must hold after every step. It launches nothing, so that moves can pile up.
    pub fn check_disk(&self) -> Result<(), Fault> {
        let on_disk = marks::ids(&marks::under(&self.w.base, &[self.w.store.join("tmp")]));
        let protected = (0..self.ledger.marks.len()).filter(|mark| self.ledger.marks[*mark].is_protected);
        self.demand(FaultKind::GoneFromDisk, "nobody erased them", &(&protected.collect() - &on_disk))?;

        let in_base = marks::ids(&self.marks_in_base());
        self.demand(FaultKind::GoneFromBase, "nobody erased them", &(&self.in_base - &in_base))?;
        let is_private = |mark: &&MarkId| self.ledger.marks[**mark].filed_under.is_empty();
        self.demand(FaultKind::Published, "in the base", in_base.iter().filter(is_private))
    }

    pub fn check_disk_and_search(&self) -> Result<(), Fault> {
        self.check_disk()?;
        let found = self.find(&self.w.home, &[])?;
        self.ledger.living().into_iter().try_for_each(|project| self.check_found(project, &found, "by --find"))
    }

    fn marks_in_base(&self) -> Vec<(MarkId, PathBuf)> {
        marks::under(&self.w.base, std::slice::from_ref(&self.w.store))
    }

    /// Enters in the ledger what an export has filed in the base, and under which paths.
    pub fn note_export(&mut self) {
        for (mark, file) in self.marks_in_base() {
            let is_filed_there = |place: &Place| file.starts_with(folder(&self.w.base, &self.w.home.join(place)));
            self.ledger.marks[mark].filed_under.extend(ROOTS.into_iter().chain(WORKTREES).filter(is_filed_there));
            self.ledger.marks[mark].has_copies = true;
            self.in_base.insert(mark);
        }
    }

    /// The files that `--find` lists.
    fn find(&self, cwd: &Path, options: &[&str]) -> Result<Vec<PathBuf>, Fault> {
        let rows = self.rows(cwd, &[&["--find", marks::WORD, "--json", "--limit", "999"], options].concat())?;
        Ok(rows.iter().map(|row| row["file"].as_str().unwrap().into()).collect())
    }

    /// While a move is under way, the listed copy of a conversation may still lack its latest turns.
    fn check_found(&self, project: ProjectId, found: &[PathBuf], context: &str) -> Result<(), Fault> {
        let said: BTreeSet<_> = found.iter().flat_map(|file| marks::in_file(file)).collect();
        let is_listed = |conversation: &str| found.iter().any(|file| name(file).starts_with(conversation));
        let unlisted = self.ledger.due(project).filter(|(id, mark)| {
            matches!(&mark.kind, Kind::Turn { conversation } if !said.contains(id) && !is_listed(conversation))
        });
        self.demand(FaultKind::NotFound, context, &unlisted.map(|(id, _)| id).collect::<Vec<_>>())
    }

    pub fn check_find_here(&mut self, place: Place) -> Result<(), Fault> {
        self.ledger.allow_for_heirs();
        let project = self.ledger.project_at(place);
        let found = self.find(&self.path(place), &["--here"])?;
        let said = found.iter().flat_map(|file| marks::in_file(file).into_iter().map(|mark| (mark, file.clone())));
        self.check_nothing_foreign(project, said.collect())?;
        self.check_found(project, &found, &format!("by --find --here in {place}"))
    }

    /// Returns what is the project's of `held`. The rest has to be of those that share its instance.
    pub fn check_nothing_foreign(
        &self,
        project: ProjectId,
        mut held: Vec<(MarkId, PathBuf)>,
    ) -> Result<Vec<(MarkId, PathBuf)>, Fault> {
        let pool = self.ledger.pool_of(project);
        let is_foreign = |mark: &&MarkId| self.ledger.marks[**mark].allowed_in.is_disjoint(&pool);
        let context = format!("in {:?}", self.ledger.places_of(project));
        self.demand(FaultKind::Foreign, &context, marks::ids(&held).iter().filter(is_foreign))?;
        let is_shared = pool.len() > 1;
        held.retain(|(mark, _)| !is_shared || self.ledger.marks[*mark].owed_to.contains(&project));
        Ok(held)
    }

    /// Checks the instance that a launch at `place` got, and returns the project's marks in it.
    pub fn check_instance(&self, place: Place, instance: &Path) -> Result<BTreeSet<MarkId>, Fault> {
        let checkout = self.ledger.checkouts[place];
        let project = checkout.project;
        let held = self.check_nothing_foreign(project, marks::under(instance, &[]))?;
        let context = format!("at a launch in {place}");
        let due: BTreeSet<_> = self.ledger.due(project).map(|(id, _)| id).collect();
        self.demand(FaultKind::Missing, &context, &(&due - &marks::ids(&held)))?;

        // Claude reads memory from the root's folder, and conversations from the current one's.
        let filed_under = |place: Place| -> BTreeSet<_> {
            held.iter().filter(|(_, file)| self.is_filed_under(file, place)).map(|(mark, _)| *mark).collect()
        };
        let memories = due.iter().copied().filter(|mark| self.ledger.marks[*mark].kind == Kind::Memory).collect();
        let root = self.ledger.root_of(project).unwrap();
        self.demand(FaultKind::NotInItsCheckout, &context, &(&memories - &filed_under(root)))?;
        let said_here =
            due.iter().copied().filter(|mark| self.ledger.marks[*mark].checkout == Some(checkout)).collect();
        self.demand(FaultKind::NotInItsCheckout, &context, &(&said_here - &filed_under(place)))?;

        if !self.has_windows(project) {
            let is_single = |mark: &&MarkId| !self.ledger.marks[**mark].has_copies;
            for other in ROOTS.into_iter().chain(WORKTREES).filter(|other| *other != place) {
                let twice = &said_here & &filed_under(other);
                self.demand(FaultKind::InAnotherCheckout, &context, twice.iter().filter(is_single))?;
            }
        }
        Ok(marks::ids(&held))
    }

    fn is_filed_under(&self, file: &Path, place: Place) -> bool {
        let folder = folder(Path::new(""), &self.path(place));
        file.ancestors().any(|dir| dir.ends_with(&folder))
    }
}
