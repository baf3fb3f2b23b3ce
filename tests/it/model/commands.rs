//! Runs claudebox, and enters in the ledger what each command may do.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::checks::{Fault, FaultKind};
use super::ledger::{Cd, Kind};
use super::life::Life;
use super::marks::{self, MarkId};
use super::step::{Command, Place};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    Refused,
    Killed,
}

impl Life {
    pub fn backup_file(&self) -> PathBuf {
        self.w.dir.join("history.tgz")
    }

    pub fn launch(&mut self, place: Place) -> Result<PathBuf, Fault> {
        self.launch_with(place, &[])
    }

    /// Launches at `place`, checks what Claude would see there, and returns the instance.
    pub fn launch_with(&mut self, place: Place, args: &[&str]) -> Result<PathBuf, Fault> {
        let instance = self.start_claude(&self.path(place), args)?;
        let project = self.ledger.project_at(place);
        let seen = self.check_instance(place, &instance)?;
        if !self.has_windows(project) {
            self.ledger.projects[project].recorded_at.clear();
        }
        self.ledger.record_root(project);
        // Whatever a project has rightly been given, it must keep.
        for mark in seen {
            let mark = &mut self.ledger.marks[mark];
            match mark.cd {
                _ if mark.waits_for.is_some() => {}
                Cd::UnderWay { to, .. } if to == place && mark.owed_to.contains(&project) => mark.cd = Cd::Arrived,
                Cd::UnderWay { .. } => {}
                Cd::Never | Cd::Arrived => {
                    mark.owed_to.insert(project);
                    mark.is_protected = true;
                }
            }
        }
        Ok(instance)
    }

    fn start_claude(&mut self, cwd: &Path, args: &[&str]) -> Result<PathBuf, Fault> {
        self.ledger.allow_for_heirs();
        let clock = Instant::now();
        let mut run = self.w.run(cwd, args);
        self.launch_time = self.launch_time.min(clock.elapsed());
        // A project that has left its account's rule has to be told once which login to use.
        if run.code == Some(2) && run.err.contains("--account") {
            run = self.w.run(cwd, ["--account", "default"].iter().chain(args));
        }
        let is_trouble = |line: &str| line.contains("warning") && !line.contains("rule");
        if run.code != Some(0) || run.err.lines().any(is_trouble) {
            return Err(FaultKind::Failed.with(format!("a launch in {}: {}", cwd.display(), run.err)));
        }
        Ok(run.call().path("CLAUDE_CONFIG_DIR"))
    }

    /// The turns that are this project's alone, in conversations of which there is one copy.
    pub fn resumable(&self, place: Place) -> Vec<(MarkId, String)> {
        let project = self.ledger.project_at(place);
        if self.ledger.is_lost(project) {
            return Vec::new();
        }
        let own = self.ledger.due(project).filter(|(_, mark)| !mark.has_copies && mark.allowed_in.len() == 1);
        own.filter_map(|(id, mark)| match &mark.kind {
            Kind::Turn { conversation } => Some((id, conversation.clone())),
            Kind::Memory | Kind::OwnFile => None,
        })
        .collect()
    }

    pub fn resume(&mut self, place: Place, choice: usize) -> Result<(), Fault> {
        self.ledger.allow_for_heirs();
        let resumable = self.resumable(place);
        let Some((mark, conversation)) = resumable.iter().cycle().nth(choice) else { return Ok(()) };
        let instance = self.start_claude(&self.w.home.clone(), &["--resume", conversation])?;
        let project = self.ledger.project_at(place);
        self.ledger.record_root(project);
        let seen = self.check_nothing_foreign(project, marks::under(&instance, &[]))?;
        self.demand(FaultKind::Missing, "after --resume", BTreeSet::from([*mark]).difference(&marks::ids(&seen)))
    }

    pub fn run(&mut self, command: Command, kill_after: Option<Duration>) -> Result<Ending, Fault> {
        self.ledger.has_restored |= command == Command::Restore;
        self.ledger.allow_for_heirs();
        let home = self.w.home.clone();
        let file = self.backup_file();
        let file = file.to_str().unwrap();
        let run = |cwd: &Path, args: &[&str]| self.execute(cwd, args, kill_after);
        let ending = match command {
            Command::Launch(place) => run(&self.path(place), &[])?,
            Command::Gc => run(&home, &["--gc"])?,
            Command::GcNow => run(&home, &["--gc", "--now"])?,
            Command::Export => run(&home, &["--export", "--all"])?,
            Command::Backup => run(&home, &["--backup", file])?,
            Command::Restore => run(&home, &["--restore", file])?,
            Command::Remove(place) => run(&self.path(place), &["--remove"])?,
            Command::Forget(place) => run(&home, &["--forget", place, "--yes"])?,
            Command::Uninstall => run(&home, &["--uninstall", "--yes"])?,
            Command::Adopt { into, row } => return self.adopt(into, row, kill_after),
        };
        self.account_for(command, ending);
        Ok(ending)
    }

    fn execute(&self, cwd: &Path, args: &[&str], kill_after: Option<Duration>) -> Result<Ending, Fault> {
        let mut child = self.w.command(cwd, args).env("THEN", "").start();
        if let Some(delay) = kill_after {
            std::thread::sleep(delay);
            child.kill().unwrap();
        }
        let run = Run::of(child);
        match run.code {
            Some(0) => Ok(Ending::Done),
            Some(1 | 2) => Ok(Ending::Refused),
            None if kill_after.is_some() => {
                self.w.expire_locks();
                Ok(Ending::Killed)
            }
            _ => Err(FaultKind::Failed.with(format!("{args:?}: {run}"))),
        }
    }

    fn account_for(&mut self, command: Command, ending: Ending) {
        let has_acted = ending != Ending::Refused;
        match command {
            Command::Launch(place) => self.ledger.record_root(self.ledger.project_at(place)),
            Command::GcNow => self.ledger.lost().into_iter().for_each(|project| self.ledger.give_up(project)),
            Command::Export => self.note_export(),
            Command::Backup => self.ledger.marks.iter_mut().for_each(|mark| mark.has_copies = true),
            Command::Restore => self.ledger.living().into_iter().for_each(|project| self.ledger.record_root(project)),
            Command::Remove(place) if has_acted => self.ledger.give_up(self.ledger.project_at(place)),
            Command::Forget(place) if has_acted => {
                let project = self.ledger.project_at(place);
                for other in self.ledger.lost() {
                    if self.ledger.have_shared_a_place(project, other) {
                        self.ledger.give_up(other);
                    }
                }
                self.ledger.give_up(project);
                self.in_base.retain(|mark| !self.ledger.marks[*mark].allowed_in.contains(&project));
            }
            Command::Uninstall => {
                self.note_export();
                // The base knows a project only by the path that it was exported under.
                if has_acted {
                    self.ledger.living().into_iter().for_each(|project| self.ledger.stop_owing(project));
                    self.w.add_account("work");
                }
            }
            Command::Gc | Command::Adopt { .. } | Command::Remove(_) | Command::Forget(_) => {}
        }
    }

    fn adopt(&mut self, into: Place, row: usize, kill_after: Option<Duration>) -> Result<Ending, Fault> {
        let mut rows = self.rows(&self.w.home, &["--list", "--json"])?;
        let held = |row: &Value| marks::ids(&marks::under(row["path"].as_str().unwrap().as_ref(), &[]));
        // Ids and times differ from run to run, and a seed must always choose the same row.
        rows.sort_by_cached_key(|row| (row["root"].to_string(), row["status"].to_string(), held(row)));
        let Some(source) = rows.iter().cycle().nth(row) else { return Ok(Ending::Refused) };
        let offered = held(source);
        let ending = self.execute(&self.path(into), &["--adopt", source["id"].as_str().unwrap()], kill_after)?;

        let project = self.ledger.project_at(into);
        self.ledger.record_root(project);
        self.ledger.note_adoption(project);
        // The source goes to the trash if its project cannot be found.
        for lost in self.ledger.lost() {
            if lost != project && offered.iter().any(|mark| self.ledger.marks[*mark].owed_to.contains(&lost)) {
                self.ledger.stop_owing(lost);
            }
        }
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
        if restore_first {
            self.run(Command::Restore, None)?;
        }
        let script = format!("cp -a {0}/code {0}/clients {0}/trees . && rm -rf {0}", old_home.display());
        self.w.sh(&self.w.home, &script).ok();
        self.relink_worktrees();
        if !restore_first {
            self.run(Command::Restore, None)?;
        }
        self.settle()
    }
}
