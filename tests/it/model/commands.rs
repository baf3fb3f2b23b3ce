//! Runs claudebox's commands, says which of them must be refused, and enters in the ledger what the others do.

use std::ffi::OsString;
use std::time::Duration;

use super::checks::{Fault, FaultKind};
use super::ledger::{Cd, Kind, ProjectId};
use super::life::Life;
use super::marks;
use super::step::{Command, POOL, Place};
use crate::support::history::id;
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    Refused,
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Done,
    Refused,
    /// The ledger cannot tell whether there is anything to act on, or which instance a window is in.
    Either,
}

impl Expected {
    fn of(must_refuse: bool, must_succeed: bool) -> Self {
        match (must_refuse, must_succeed) {
            (true, _) => Self::Refused,
            (false, true) => Self::Done,
            (false, false) => Self::Either,
        }
    }
}

impl Life {
    pub fn backup_file(&self) -> PathBuf {
        self.w.dir.join("history.tgz")
    }

    pub fn run(&mut self, command: Command, kill_after: Option<Duration>) -> Result<Ending, Fault> {
        self.ledger.has_restored |= command == Command::Restore;
        self.ledger.allow_for_heirs();
        let home = self.w.home.clone();
        let file = self.backup_file();
        let file = file.to_str().unwrap();
        let run = |cwd: &Path, args: &[&str], expected| self.execute(cwd, args, expected, kill_after);
        let has_history = self.ledger.living().into_iter().any(|project| self.has_history(project));
        let ending = match command {
            Command::Launch(place) => run(&self.path(place), &[], self.expect_of_launch(place))?,
            Command::Gc => run(&home, &["--gc"], Expected::Done)?,
            Command::GcNow => run(&home, &["--gc", "--now"], Expected::Done)?,
            Command::Export => run(&home, &["--export", "--all"], Expected::of(false, has_history))?,
            Command::Backup => run(&home, &["--backup", file], Expected::of(false, has_history))?,
            Command::Restore => run(&home, &["--restore", file], Expected::Done)?,
            Command::Remove(place) => run(&self.path(place), &["--remove"], self.expect_of_removal(place))?,
            Command::Forget(place) => run(&home, &["--forget", place, "--yes"], self.expect_of_erasure(place))?,
            Command::Uninstall => run(&home, &["--uninstall", "--yes"], self.expect_of_uninstall())?,
            Command::Adopt { into, row } => return self.adopt(into, row, kill_after),
            Command::Move { from, choice, to } => return self.move_conversation(from, choice, to, kill_after),
        };
        if let (Command::Forget(place), Ending::Done) = (command, ending) {
            let left = &self.ledger.erasable(self.ledger.project_at(place)) & &marks::ids(&marks::under(&home, &[]));
            self.demand(FaultKind::NotErased, "after --forget", &left)?;
        }
        self.account_for(command, ending);
        Ok(ending)
    }

    fn has_history(&self, project: ProjectId) -> bool {
        self.ledger.due(project).any(|(_, mark)| mark.conversation().is_some())
    }

    fn is_in_use(&self, project: ProjectId) -> bool {
        self.windows.iter().any(|window| window.project == project)
    }

    fn expect_of_launch(&self, place: Place) -> Expected {
        let project = self.ledger.project_at(place);
        let forecast = self.ledger.rules.forecast(project, self.ledger.parent_of(project));
        Expected::of(forecast.must_refuse, !forecast.may_refuse)
    }

    fn expect_of_removal(&self, place: Place) -> Expected {
        let project = self.ledger.project_at(place);
        let has_instance = self.ledger.projects[project].instance.is_some();
        Expected::of(self.is_in_use(project), has_instance && !self.has_windows(project))
    }

    /// A window of a deleted project that was at this path counts too, and so may one that has come here by `/cd`.
    fn expect_of_erasure(&self, place: Place) -> Expected {
        let project = self.ledger.project_at(place);
        let may_be_in_use = self.has_windows(project)
            || self.windows.iter().any(|window| {
                window.checkout.project == project || self.ledger.have_shared_a_place(window.project, project)
            });
        Expected::of(self.is_in_use(project), self.has_history(project) && !may_be_in_use)
    }

    /// It has no place in the base for a file that a project keeps for itself.
    fn expect_of_uninstall(&self) -> Expected {
        let mut own_files = self.ledger.marks.iter().filter(|mark| mark.kind == Kind::OwnFile).peekable();
        let has_none = own_files.peek().is_none();
        Expected::of(!self.windows.is_empty() || own_files.any(|mark| !mark.owed_to.is_empty()), has_none)
    }

    fn execute(
        &self,
        cwd: &Path,
        args: &[&str],
        expected: Expected,
        kill_after: Option<Duration>,
    ) -> Result<Ending, Fault> {
        let mut child = self.w.command(cwd, args).env("THEN", "").start();
        if let Some(delay) = kill_after {
            std::thread::sleep(delay);
            child.kill().unwrap();
        }
        let run = Run::of(child);
        let fault = |kind: FaultKind| Err(kind.with(format!("{args:?} in {}: {run}", cwd.display())));
        match (run.code, expected) {
            (Some(0), Expected::Refused) => fault(FaultKind::NotRefused),
            (Some(0), _) => Ok(Ending::Done),
            (Some(1 | 2), Expected::Done) => fault(FaultKind::Refused),
            (Some(1 | 2), _) => Ok(Ending::Refused),
            (None, _) if kill_after.is_some() => {
                self.w.expire_locks();
                // What had to be refused must have changed nothing before the kill either.
                Ok(if expected == Expected::Refused { Ending::Refused } else { Ending::Killed })
            }
            _ => fault(FaultKind::Failed),
        }
    }

    fn account_for(&mut self, command: Command, ending: Ending) {
        let has_acted = ending != Ending::Refused;
        match command {
            Command::Launch(place) => {
                let project = self.ledger.project_at(place);
                self.ledger.rules.note_attempt(project, self.ledger.parent_of(project));
            }
            Command::GcNow => self.ledger.deleted().into_iter().for_each(|project| self.ledger.give_up(project)),
            Command::Export => self.note_export(),
            Command::Backup => self.ledger.marks.iter_mut().for_each(|mark| mark.has_copies = true),
            Command::Restore => {
                self.ledger.living().into_iter().for_each(|project| self.ledger.rules.may_inherit(project));
                for mark in self.ledger.marks.iter_mut().filter(|mark| mark.owed_to.is_empty()) {
                    mark.allowed_in.extend(&mark.former_owners);
                }
            }
            Command::Remove(place) if has_acted => {
                let pool = self.ledger.pool_of(self.ledger.project_at(place));
                pool.into_iter().for_each(|project| self.ledger.give_up(project));
            }
            Command::Forget(place) if has_acted => {
                let project = self.ledger.project_at(place);
                let pool = self.ledger.pool_of(project);
                let mut erased = self.ledger.deleted();
                erased.retain(|other| pool.contains(other) || self.ledger.have_shared_a_place(project, *other));
                for project in erased.into_iter().chain([project]) {
                    self.ledger.give_up(project);
                    self.in_base.retain(|mark| !self.ledger.marks[*mark].allowed_in.contains(&project));
                }
            }
            Command::Uninstall => {
                self.note_export();
                // The base knows a project only by the path that it was exported under.
                if has_acted {
                    self.ledger.living().into_iter().for_each(|project| self.ledger.stop_owing(project));
                    self.ledger.allow_for_heirs();
                    self.w.add_account("work");
                }
                match ending {
                    Ending::Done => self.ledger.rules.forget_all(),
                    Ending::Killed => self.ledger.rules.may_forget_all(),
                    Ending::Refused => {}
                }
            }
            Command::Gc | Command::Adopt { .. } | Command::Move { .. } | Command::Remove(_) | Command::Forget(_) => {}
        }
    }

    /// After a kill the user runs it again, which has to finish the move.
    fn move_conversation(
        &mut self,
        from: Place,
        choice: usize,
        to: Place,
        kill_after: Option<Duration>,
    ) -> Result<Ending, Fault> {
        let owner = self.ledger.project_at(from);
        let destination = self.ledger.checkouts[to];
        let own = self.ledger.own_conversations(owner);
        let Some((conversation, moved)) = own.iter().cycle().nth(choice).cloned() else { return Ok(Ending::Refused) };
        let is_open = self.windows.iter().any(|window| id(window.conversation) == conversation);
        // The stand-in does not say which conversation it has, so any that a window may have written counts as open.
        let expected = Expected::of(is_open, !self.has_windows(owner));
        let args = ["--move", conversation, to];
        let mut ending = self.execute(&self.w.home, &args, expected, kill_after)?;
        if ending == Ending::Killed {
            let again = self.execute(&self.w.home, &args, Expected::Either, None)?;
            ending = if expected == Expected::Done { Ending::Done } else { again };
        }
        if ending == Ending::Done {
            self.ledger.rules.note_attempt(destination.project, self.ledger.parent_of(destination.project));
            for mark in moved {
                let mark = &mut self.ledger.marks[mark];
                mark.former_owners.insert(owner);
                mark.owed_to = [destination.project].into();
                mark.allowed_in = [destination.project].into();
                mark.checkout = Some(destination);
                mark.waits_for = None;
            }
        }
        Ok(ending)
    }

    fn adopt(&mut self, into: Place, row: usize, kill_after: Option<Duration>) -> Result<Ending, Fault> {
        let mut rows = self.rows(&self.w.home, &["--list", "--json"])?;
        // Adopting a whole pool would put its repositories in subfolders of the project.
        rows.retain(|row| row["root"] != json!(self.path(POOL)));
        let held = |row: &Value| marks::ids(&marks::under(row["path"].as_str().unwrap().as_ref(), &[]));
        // Ids and times differ from run to run, and a seed must always choose the same row.
        rows.sort_by_cached_key(|row| (row["root"].to_string(), row["status"].to_string(), held(row)));
        let Some(source) = rows.iter().cycle().nth(row) else { return Ok(Ending::Refused) };
        let offered = held(source);
        let project = self.ledger.project_at(into);
        let instance = self.ledger.projects[project].instance.as_ref();
        let is_anothers = instance.is_some_and(|instance| source["path"] != json!(instance));
        let expected = Expected::of(false, is_anothers && self.windows.is_empty());
        let args = ["--adopt", source["id"].as_str().unwrap()];
        let ending = self.execute(&self.path(into), &args, expected, kill_after)?;

        self.ledger.has_adopted = true;
        self.ledger.rules.may_inherit(project);
        self.ledger.rules.note_attempt(project, self.ledger.parent_of(project));
        for mark in offered {
            let mark = &mut self.ledger.marks[mark];
            mark.allowed_in.insert(project);
            mark.has_copies = true;
            let is_promised = mark.cd == Cd::Never && (mark.kind != Kind::OwnFile || source["status"] == "lost");
            if is_promised && ending == Ending::Done {
                mark.owed_to.insert(project);
            }
        }
        // Left unfinished, it would also fetch what the source is told later.
        if ending != Ending::Done {
            self.launch(into)?;
        }
        Ok(ending)
    }

    pub fn uninstall_and_return(&mut self) -> Result<(), Fault> {
        self.settle()?;
        let before = self.ledger.marks.clone();
        if self.run(Command::Uninstall, None)? == Ending::Done {
            for (mark, before) in self.ledger.marks.iter_mut().zip(before) {
                let checkout = before.checkout.filter(|it| self.ledger.checkouts.values().any(|other| other == it));
                if mark.kind == Kind::Memory {
                    mark.owed_to = before.owed_to;
                } else if let Some(checkout) = checkout {
                    mark.owed_to.insert(checkout.project);
                    mark.checkout = Some(checkout);
                }
            }
        }
        self.settle()
    }

    pub fn move_to_new_machine(&mut self, restore_first: bool) -> Result<(), Fault> {
        self.settle()?;
        if self.run(Command::Backup, None)? != Ending::Done {
            let protected = (0..self.ledger.marks.len()).filter(|mark| self.ledger.marks[*mark].is_protected);
            return self.demand(FaultKind::Failed, "no backup was written", &protected.collect::<Vec<_>>());
        }
        // A backup names, and leaves out, the base's memory of which there is no telling whose it is.
        for mark in std::mem::take(&mut self.in_base) {
            let mark = &mut self.ledger.marks[mark];
            if mark.kind == Kind::Memory && mark.owed_to.is_empty() {
                mark.is_protected = false;
            }
        }

        let old_home = self.w.home.clone();
        self.w.home = mkdir(old_home.with_added_extension("new"));
        self.w.base = self.w.home.join(".claude");
        self.w.store = self.w.base.join("claudebox");
        self.w.env.push(("HOME", OsString::from(&self.w.home)));
        self.set_up_home();
        self.ledger.rules.forget_all();
        self.ledger.projects.iter_mut().for_each(|project| project.instance = None);
        if restore_first {
            self.run(Command::Restore, None)?;
        }
        let script = format!("cp -a {0}/* . && rm -rf {0}", old_home.display());
        self.w.sh(&self.w.home, &script).ok();
        self.relink_worktrees();
        if !restore_first {
            self.run(Command::Restore, None)?;
        }
        self.settle()
    }
}
