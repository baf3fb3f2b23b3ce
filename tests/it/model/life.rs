//! Carries out the steps: what the user does to folders, and what Claude writes.

use std::collections::BTreeSet;
use std::time::Duration;

use super::checks::Fault;
use super::ledger::{Cd, Checkout, Kind, Ledger, Mark, ProjectId};
use super::marks::{self, MarkId};
use super::step::{Command, PARENTS, Place, ROOTS, Rule, Step, WORKTREES};
use crate::support::history::*;
use crate::support::*;

/// The entries of the base that [`Rule::Isolate`] names: one that instances copy, and one that they link.
const ISOLATED: [&str; 2] = ["agent-memory", "hooks"];

pub struct Window {
    held: Held,
    /// The project that it was opened in, and that project's root at the time.
    project: ProjectId,
    root: PathBuf,
    cwd: PathBuf,
    conversation: u32,
    /// Whose its conversation is, which `/cd` changes.
    checkout: Checkout,
    last_turn: MarkId,
}

pub struct Life {
    pub windows: Vec<Window>,
    pub w: World,
    pub ledger: Ledger,
    /// The marks that the base had after the last step.
    pub in_base: BTreeSet<MarkId>,
    /// How long the quickest launch so far took.
    pub launch_time: Duration,
    rules: BTreeSet<(Place, Rule)>,
}

impl Life {
    pub fn new() -> Self {
        let life = Self {
            windows: Vec::new(),
            w: World::new(),
            ledger: Ledger::default(),
            in_base: BTreeSet::new(),
            launch_time: Duration::from_millis(50),
            rules: BTreeSet::new(),
        };
        life.set_up_home();
        life
    }

    pub fn set_up_home(&self) {
        write(self.w.base_state(), r#"{"firstStartTime": "t"}"#);
        write(self.w.home.join("layer/CLAUDE.md"), "from the layer");
        for entry in ISOLATED {
            write(self.w.base.join(entry).join("reviewer/shared.md"), "for every project");
        }
        for parent in PARENTS.into_iter().chain(["trees"]) {
            self.w.folder(parent);
        }
        self.w.add_account("work");
        self.write_config();
    }

    fn write_config(&self) {
        let mut config = String::new();
        for parent in PARENTS {
            config += &format!("[[project]]\npath = '~/{parent}'\n");
            for (_, rule) in self.rules.iter().filter(|(place, _)| *place == parent) {
                config += &match rule {
                    Rule::Isolate => format!("isolate = {ISOLATED:?}\n"),
                    Rule::Account => "account = 'work'\n".into(),
                    Rule::Layer => "layer = '~/layer'\n".into(),
                };
            }
        }
        self.w.config(config);
    }

    pub fn path(&self, place: Place) -> PathBuf {
        self.w.home.join(place)
    }

    pub fn has_windows(&self, project: ProjectId) -> bool {
        let family = |project: ProjectId| self.ledger.projects[project].family;
        self.windows.iter().any(|window| family(window.project) == family(project))
    }

    pub fn allows(&self, step: Step) -> bool {
        let is_taken = |place: Place| self.ledger.checkouts.contains_key(place);
        match step {
            Step::Init(place) => !is_taken(place),
            Step::Copy { from, to } | Step::Move { from, to } | Step::AddWorktree { root: from, at: to } => {
                is_taken(from) && !is_taken(to)
            }
            Step::ReplaceByCopy(place) => is_taken(place) && self.is_at_rest(place),
            Step::Swap(a, b) => a != b && is_taken(a) && is_taken(b),
            Step::Continue(place) => is_taken(place) && !self.has_windows(self.ledger.project_at(place)),
            Step::Type(window) | Step::Close(window) => window < self.windows.len(),
            Step::Cd { window, to } => window < self.windows.len() && is_taken(to),
            Step::Resume(place, _) => is_taken(place) && !self.resumable(place).is_empty(),
            Step::Run(command) | Step::Kill(command, _) => match command {
                Command::Launch(place)
                | Command::Adopt { into: place, .. }
                | Command::Remove(place)
                | Command::Forget(place) => is_taken(place),
                Command::Restore => self.backup_file().exists(),
                Command::Gc | Command::GcNow | Command::Export | Command::Backup | Command::Uninstall => true,
            },
            Step::Delete(place)
            | Step::Talk(place)
            | Step::TalkOnAnotherAccount(place)
            | Step::Remember(place)
            | Step::Open(place)
            | Step::FindHere(place) => is_taken(place),
            Step::SwapParents | Step::ToggleRule(..) | Step::UninstallAndReturn | Step::NewMachine { .. } => true,
        }
    }

    /// Whether the project was last launched at this root, and has no window and no worktree.
    fn is_at_rest(&self, root: Place) -> bool {
        let project = self.ledger.project_at(root);
        self.ledger.projects[project].recorded_at == [root].into()
            && self.ledger.places_of(project) == [root]
            && !self.has_windows(project)
    }

    pub fn take(&mut self, step: Step) -> Result<(), Fault> {
        match step {
            Step::Init(place) => {
                self.w.repo(place);
                self.ledger.add_project(place, None);
            }
            Step::Copy { from, to } => {
                self.w.sh(&self.w.home, &format!("cp -a {from} {to} && rm -rf {to}/.git/worktrees")).ok();
                self.ledger.add_project(to, Some(self.ledger.project_at(from)));
            }
            Step::ReplaceByCopy(place) => {
                self.w.sh(&self.w.home, &format!("cp -a {place} copy && rm -rf {place} && mv copy {place}")).ok();
                self.launch(place)?;
            }
            Step::AddWorktree { root, at } => {
                self.w.worktree(&self.path(root), at);
                self.ledger.add_checkout(at, self.ledger.project_at(root));
            }
            Step::Move { from, to } => self.move_checkouts(&[(from, to)]),
            Step::Swap(a, b) => self.move_checkouts(&[(a, b), (b, a)]),
            Step::SwapParents => self.swap_parents(),
            Step::Delete(place) => self.delete(place),
            Step::ToggleRule(parent, rule) => {
                self.rules = &self.rules ^ &[(parent, rule)].into();
                self.write_config();
            }
            Step::Talk(place) => self.talk(place, &[])?,
            Step::TalkOnAnotherAccount(place) => self.talk(place, &["--account", "work"])?,
            Step::Continue(place) => self.go_on(place)?,
            Step::Remember(place) => self.remember(place)?,
            Step::Open(place) => self.open(place)?,
            Step::Type(window) => self.type_in(window),
            Step::Cd { window, to } => self.cd(window, to),
            Step::Close(window) => self.close(window),
            Step::FindHere(place) => self.check_find_here(place)?,
            Step::Resume(place, choice) => self.resume(place, choice)?,
            Step::Run(command) => _ = self.run(command, None)?,
            Step::Kill(command, percent) => _ = self.run(command, Some(self.launch_time * percent / 100))?,
            Step::UninstallAndReturn => self.uninstall_and_return()?,
            Step::NewMachine { restore_first } => self.move_to_new_machine(restore_first)?,
        }
        Ok(())
    }

    pub fn end(&mut self) -> Result<(), Fault> {
        self.settle()?;
        self.run(Command::GcNow, None)?;
        self.check_disk()?;
        self.settle()
    }

    /// Closes every window and launches everywhere, so that no move is left under way.
    pub fn settle(&mut self) -> Result<(), Fault> {
        while !self.windows.is_empty() {
            self.close(0);
        }
        let places: Vec<_> = self.ledger.checkouts.keys().copied().collect();
        places.into_iter().try_for_each(|place| self.launch(place).map(drop))
    }

    fn move_checkouts(&mut self, moves: &[(Place, Place)]) {
        let paths: Vec<_> = moves.iter().map(|(from, to)| (self.path(from), self.path(to))).collect();
        rename_at_once(&paths);
        self.note_moves(moves);
    }

    fn swap_parents(&mut self) {
        let [a, b] = PARENTS.map(|parent| self.path(parent));
        rename_at_once(&[(a.clone(), b.clone()), (b, a)]);
        let counterparts = ROOTS.into_iter().cycle().skip(ROOTS.len() / 2);
        let moves = ROOTS.into_iter().zip(counterparts).filter(|(from, _)| self.ledger.checkouts.contains_key(from));
        self.note_moves(&moves.collect::<Vec<_>>());
    }

    fn note_moves(&mut self, moves: &[(Place, Place)]) {
        let moved: Vec<_> = moves.iter().map(|(from, to)| (*to, self.ledger.vacate(from))).collect();
        for (to, checkout) in moved {
            self.ledger.put(to, checkout);
        }
        self.relink_worktrees();
    }

    /// Writes both pointers of each worktree. `git worktree repair` would follow a stale one into whichever
    /// repository has since taken that path.
    pub fn relink_worktrees(&self) {
        for (place, checkout) in self.ledger.checkouts.iter().filter(|(place, _)| WORKTREES.contains(place)) {
            let pointer = self.path(place).join(".git");
            let worktrees = self.path(self.ledger.root_of(checkout.project).unwrap()).join(".git/worktrees");
            let git_dir = worktrees.join(name(read(&pointer).trim_end().as_ref()));
            write(git_dir.join("gitdir"), format!("{}\n", pointer.display()));
            write(pointer, format!("gitdir: {}\n", git_dir.display()));
        }
    }

    fn delete(&mut self, place: Place) {
        let project = self.ledger.project_at(place);
        if WORKTREES.contains(&place) {
            self.w.git(&self.path(place), "worktree remove .");
            self.ledger.vacate(place);
            return;
        }
        for place in self.ledger.places_of(project) {
            remove(self.path(place));
            self.ledger.vacate(place);
        }
        self.ledger.stop_owing(project);
    }

    fn talk(&mut self, place: Place, args: &[&str]) -> Result<(), Fault> {
        let instance = self.launch_with(place, args)?;
        self.start_conversation(&instance, place);
        Ok(())
    }

    /// The conversation's number is that of its first mark.
    fn start_conversation(&mut self, instance: &Path, place: Place) -> MarkId {
        let number = self.ledger.marks.len() as u32;
        let mark = self.ledger.add_mark(Kind::Turn { conversation: id(number) }, self.ledger.checkouts[place]);
        talk(instance, &self.path(place), number, &[&marks::text(mark)]);
        mark
    }

    fn go_on(&mut self, place: Place) -> Result<(), Fault> {
        let instance = self.launch(place)?;
        let cwd = self.path(place);
        let is_here = |file: &PathBuf| file.starts_with(folder(&instance, &cwd));
        let Some(file) = transcripts(&instance).into_iter().filter(is_here).max_by_key(|file| marks::in_file(file))
        else {
            return Ok(());
        };
        let conversation = name(&file).trim_end_matches(".jsonl");
        let has_copies = marks::in_file(&file).into_iter().any(|mark| self.ledger.marks[mark].has_copies);
        let mark = self.ledger.add_mark(Kind::Turn { conversation: conversation.into() }, self.ledger.checkouts[place]);
        self.ledger.marks[mark].has_copies = has_copies;
        append(&file, turn(conversation, &cwd, &marks::text(mark)));
        Ok(())
    }

    fn remember(&mut self, place: Place) -> Result<(), Fault> {
        let instance = self.launch(place)?;
        let checkout = self.ledger.checkouts[place];
        let root = self.ledger.root_of(checkout.project).unwrap();
        let mark = self.ledger.add_mark(Kind::Memory, checkout);
        append(&memory(&instance, &self.path(root)), marks::text(mark) + "\n");
        if self.rules.iter().any(|(parent, rule)| *rule == Rule::Isolate && root.starts_with(parent)) {
            for entry in ISOLATED {
                let mark = self.ledger.add_mark(Kind::OwnFile, checkout);
                append(&instance.join(entry).join(format!("reviewer/{}.md", mark % 3)), marks::text(mark) + "\n");
            }
        }
        Ok(())
    }

    fn open(&mut self, place: Place) -> Result<(), Fault> {
        self.launch(place)?;
        let cwd = self.path(place);
        let held = self.w.hold(&cwd, &[]);
        let checkout = self.ledger.checkouts[place];
        let project = checkout.project;
        let root = self.path(self.ledger.root_of(project).unwrap());
        let last_turn = self.start_conversation(&held.instance, place);
        self.ledger.marks[last_turn].waits_for = Some(self.ledger.projects[project].family);
        self.windows.push(Window { held, project, root, cwd, conversation: last_turn as u32, checkout, last_turn });
        Ok(())
    }

    /// Claude writes under the paths that it started with, whatever has moved since.
    fn type_in(&mut self, window: usize) {
        let window = &mut self.windows[window];
        let mut mark = self.ledger.marks[window.last_turn].clone();
        mark.owed_to.retain(|project| *project == window.checkout.project);
        let waits_for = mark.waits_for;
        window.last_turn = self.ledger.marks.len();
        self.ledger.marks.push(mark);
        talk(&window.held.instance, &window.cwd, window.conversation, &[&marks::text(window.last_turn)]);

        // The first turn has been through all that has befallen the project since the window opened.
        let first_turn = self.ledger.marks[window.conversation as usize].clone();
        if first_turn.cd == Cd::Never {
            let note = self.ledger.marks.len();
            // A project that has adopted this one meanwhile gets nothing that is written later.
            let owed_to = &first_turn.owed_to & &[window.project].into();
            self.ledger.marks.push(Mark { kind: Kind::Memory, checkout: None, waits_for, owed_to, ..first_turn });
            write(memory(&window.held.instance, &window.root).with_file_name(format!("{note}.md")), marks::text(note));
        }
    }

    fn cd(&mut self, window: usize, to: Place) {
        let cwd = self.path(to);
        let window = &mut self.windows[window];
        let checkout = self.ledger.checkouts[to];
        let file = relocate(&window.held.instance, &window.cwd, window.conversation, &cwd);
        window.last_turn = self.ledger.add_mark(Kind::Turn { conversation: id(window.conversation) }, checkout);
        talk(&window.held.instance, &cwd, window.conversation, &[&marks::text(window.last_turn)]);
        window.checkout = checkout;
        window.cwd = cwd;
        // Only the folders' times tell which of the two was there, and a later step may change those.
        let mut others = self.ledger.projects.iter().enumerate().filter(|(id, _)| *id != checkout.project);
        let was_anothers_place = others.any(|(_, other)| other.has_left.contains(to));
        for mark in marks::in_file(&file) {
            let mark = &mut self.ledger.marks[mark];
            mark.owed_to = [checkout.project].into();
            mark.allowed_in.insert(checkout.project);
            mark.checkout = Some(checkout);
            mark.waits_for = Some(self.ledger.projects[window.project].family);
            mark.cd = Cd::UnderWay { from: window.project, to };
            let carrier = &self.ledger.projects[window.project];
            if was_anothers_place || (carrier.has_adopted && WORKTREES.contains(&to)) {
                mark.leave_owner_open();
            } else if carrier.has_left.contains(to) {
                mark.checkout = None;
            }
        }
    }

    fn close(&mut self, window: usize) {
        let project = self.windows.remove(window).project;
        if !self.has_windows(project) {
            let closed = self.ledger.projects[project].family;
            for mark in &mut self.ledger.marks {
                mark.waits_for.take_if(|family| *family == closed);
            }
        }
    }
}

/// Renames each pair, also where one's new path is another's old one.
fn rename_at_once(paths: &[(PathBuf, PathBuf)]) {
    let aside: Vec<_> = paths.iter().map(|(from, to)| (rename(from, from.with_extension("aside")), to)).collect();
    for (from, to) in aside {
        rename(from, to);
    }
}
