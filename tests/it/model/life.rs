//! Carries out the steps: what the user does to folders, and what Claude writes.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::checks::Fault;
use super::launches::Launched;
use super::ledger::{Cd, Checkout, Kind, Ledger, Mark, ProjectId};
use super::marks::{self, MarkId};
use super::rules::ISOLATED;
use super::step::{Command, Key, PARENTS, POOL, Place, ROOTS, Step, WORKTREES, parent};
use crate::support::history::*;
use crate::support::*;

pub struct Window {
    held: Held,
    /// The project that it was opened in, and that project's root at the time.
    pub project: ProjectId,
    root: PathBuf,
    cwd: PathBuf,
    pub conversation: u32,
    /// Whose its conversation is, which `/cd` changes.
    pub checkout: Checkout,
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
}

impl Life {
    pub fn new() -> Self {
        let life = Self {
            windows: Vec::new(),
            w: World::new(),
            ledger: Ledger::default(),
            in_base: BTreeSet::new(),
            launch_time: Duration::from_millis(50),
        };
        life.set_up_home();
        life
    }

    pub fn set_up_home(&self) {
        write(self.w.base_state(), r#"{"firstStartTime": "t", "primaryApiKey": "default-key"}"#);
        write(self.w.home.join("layer/CLAUDE.md"), "from the layer");
        for entry in ISOLATED {
            write(self.w.base.join(entry).join("reviewer/shared.md"), "for every project");
        }
        for parent in PARENTS.into_iter().chain([POOL, "trees"]) {
            self.w.folder(parent);
        }
        self.w.add_account("work");
        self.write_config();
    }

    fn write_config(&self) {
        self.w.config(self.ledger.rules.config());
    }

    pub fn path(&self, place: Place) -> PathBuf {
        self.w.home.join(place)
    }

    /// Whether a window may be open in the project's instance, which a copy can have taken over.
    pub fn has_windows(&self, project: ProjectId) -> bool {
        let family = |project: ProjectId| self.ledger.projects[project].family;
        let pool = self.ledger.pool_of(project);
        self.windows.iter().any(|window| pool.iter().any(|sharer| family(window.project) == family(*sharer)))
    }

    pub fn allows(&self, step: Step) -> bool {
        let is_taken = |place: Place| self.ledger.checkouts.contains_key(place);
        let keeps_its_scope = |from: Place, to: Place| (parent(from) == POOL) == (parent(to) == POOL);
        match step {
            Step::Init(place) => !is_taken(place),
            Step::Move { from, to } => is_taken(from) && !is_taken(to) && keeps_its_scope(from, to),
            Step::MoveParent(from, to) => from != to && self.holds_projects(from),
            Step::Copy { from, to } | Step::AddWorktree { root: from, at: to } => is_taken(from) && !is_taken(to),
            Step::ReplaceByCopy(place) => is_taken(place) && self.is_at_rest(place),
            Step::Swap(a, b) => a != b && is_taken(a) && is_taken(b) && keeps_its_scope(a, b),
            Step::Continue(place) => is_taken(place) && !self.has_windows(self.ledger.project_at(place)),
            Step::Type(window) | Step::Close(window) => window < self.windows.len(),
            Step::Cd { window, to } => {
                is_taken(to) && self.windows.get(window).is_some_and(|it| it.cwd != self.path(to))
            }
            Step::Resume(place, _) => is_taken(place) && !self.resumable(place).is_empty(),
            Step::Run(command) | Step::Kill(command, _) => match command {
                Command::Adopt { into, .. } => is_taken(into) && parent(into) != POOL,
                Command::Launch(place) | Command::Remove(place) | Command::Forget(place) => is_taken(place),
                Command::Move { from, to, .. } => {
                    is_taken(from)
                        && is_taken(to)
                        && self.ledger.project_at(from) != self.ledger.project_at(to)
                        && !self.ledger.own_conversations(self.ledger.project_at(from)).is_empty()
                }
                Command::Restore => self.backup_file().exists(),
                Command::Gc | Command::GcNow | Command::Export | Command::Backup | Command::Uninstall => true,
            },
            Step::Delete(place)
            | Step::Talk(place)
            | Step::TalkOnAnotherAccount(place)
            | Step::Remember(place)
            | Step::Open(place)
            | Step::FindHere(place) => is_taken(place),
            Step::ToggleKey(..) | Step::UninstallAndReturn | Step::NewMachine { .. } => true,
        }
    }

    fn holds_projects(&self, folder: Place) -> bool {
        self.ledger.checkouts.keys().any(|place| parent(place) == folder)
    }

    /// Whether the project was last launched at this root, and has no window and no worktree.
    fn is_at_rest(&self, root: Place) -> bool {
        let project = self.ledger.project_at(root);
        self.ledger.projects[project].launched_at == Some(root)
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
                self.w.folder(parent(to));
                self.w.sh(&self.w.home, &format!("cp -a {from} {to} && rm -rf {to}/.git/worktrees")).ok();
                self.ledger.add_project(to, Some(self.ledger.project_at(from)));
            }
            Step::ReplaceByCopy(place) => {
                self.w.sh(&self.w.home, &format!("cp -a {place} copy && rm -rf {place} && mv copy {place}")).ok();
                self.ledger.rules.may_forget(self.ledger.project_at(place));
                self.launch(place)?;
            }
            Step::AddWorktree { root, at } => {
                self.w.worktree(&self.path(root), at);
                self.ledger.add_checkout(at, self.ledger.project_at(root));
            }
            Step::Move { from, to } => self.move_checkouts(&[(from, to)]),
            Step::Swap(a, b) => self.move_checkouts(&[(a, b), (b, a)]),
            Step::MoveParent(from, to) => self.move_parent(from, to),
            Step::Delete(place) => self.delete(place),
            Step::ToggleKey(rule, key) => {
                self.ledger.rules.toggle(rule, key);
                self.write_config();
            }
            Step::Talk(place) => self.talk(place, None)?,
            Step::TalkOnAnotherAccount(place) => {
                // The launch before it settles any question of a rule that the project has left.
                self.launch(place)?;
                self.talk(place, Some("work"))?;
            }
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

    fn move_parent(&mut self, from: Place, to: Place) {
        let [old, new] = [from, to].map(|folder| self.w.folder(folder));
        if self.holds_projects(to) {
            rename_at_once(&[(old.clone(), new.clone()), (new, old)]);
        } else {
            remove(&new);
            self.ledger.rules.delete_folder(to);
            rename(old, new);
        }
        self.ledger.rules.swap_folders(from, to);
        let roots_in = |folder: Place| ROOTS.into_iter().filter(move |root| parent(root) == folder);
        let moves = roots_in(from).zip(roots_in(to)).chain(roots_in(to).zip(roots_in(from)));
        let moves: Vec<_> = moves.filter(|(root, _)| self.ledger.checkouts.contains_key(root)).collect();
        self.note_moves(&moves);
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

    fn talk(&mut self, place: Place, account: Option<&str>) -> Result<(), Fault> {
        let instance = self.launch_as(place, account)?.instance;
        self.start_conversation(&instance, place);
        Ok(())
    }

    /// The conversation's number is that of its first mark.
    fn start_conversation(&mut self, instance: &Path, place: Place) -> MarkId {
        let number = self.ledger.marks.len() as u32;
        let mark = self.ledger.add_mark(Kind::Turn { conversation: id(number) }, self.ledger.checkouts[place]);
        // The stand-in does not say which conversation it has, so any that is newer than a window may be its own.
        let project = self.ledger.project_at(place);
        self.ledger.marks[mark].waits_for = self.has_windows(project).then_some(project);
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let first_line = json!({"type": "queue-operation", "timestamp": now, "sessionId": id(number)});
        append(&transcript(instance, &self.path(place), number), format!("{first_line}\n"));
        talk(instance, &self.path(place), number, &[&marks::text(mark)]);
        mark
    }

    fn go_on(&mut self, place: Place) -> Result<(), Fault> {
        let instance = self.launch(place)?.instance;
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
        let Launched { instance, rules } = self.launch(place)?;
        let checkout = self.ledger.checkouts[place];
        let root = self.ledger.root_of(checkout.project).unwrap();
        let mark = self.ledger.add_mark(Kind::Memory, checkout);
        append(&memory(&instance, &self.path(root)), marks::text(mark) + "\n");
        if self.ledger.rules.give(&rules, Key::Isolate) {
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
        self.ledger.marks[last_turn].waits_for = Some(project);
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
        let left = std::mem::replace(&mut window.checkout, checkout).project;
        window.cwd = cwd;
        for mark in marks::in_file(&file) {
            let mark = &mut self.ledger.marks[mark];
            // A project that the window only passed through never had it.
            if !mark.has_copies {
                mark.allowed_in.remove(&left);
            }
            mark.allowed_in.extend([window.project, checkout.project]);
            mark.owed_to = [checkout.project].into();
            mark.checkout = Some(checkout);
            mark.waits_for = Some(window.project);
            mark.cd = Cd::UnderWay { from: window.project, to };
        }
    }

    fn close(&mut self, window: usize) {
        self.windows.remove(window);
        let at_rest: Vec<_> = (0..self.ledger.projects.len()).filter(|project| !self.has_windows(*project)).collect();
        for mark in &mut self.ledger.marks {
            mark.waits_for.take_if(|project| at_rest.contains(project));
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
