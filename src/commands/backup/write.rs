//! `--backup`: a copy plan for each instance, and for what each base has beyond them, into one archive.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::parts;
use crate::catalog::{self, Footprint};
use crate::claude::entries::PROJECTS;
use crate::commands::setup::{self, PackedSetup};
use crate::commands::tally::Tally;
use crate::commands::{context, export, worktrees};
use crate::disposal::BackupFile;
use crate::failure::Failure;
use crate::lifecycle::{Event, collect};
use crate::model::Scope;
use crate::os::fs;
use crate::ownership::{Projects, Survey, Surveyed, rules};
use crate::resolve::search::Reach;
use crate::resolve::{PathMap, Workspace};
use crate::store::{self, Instance};
use crate::transfer::archive::{BackupPart, Output, Writer};
use crate::transfer::{ConfigDir, CopyPlan, Selection, Transfer};
use crate::user_state::Merger;

const OUTSIDE_WORKTREE: &str = "a worktree outside that path, and a project of its own";

pub enum BackupPlace {
    File(BackupFile),
    Stdout(File),
}

pub struct BackedUp {
    pub tally: Tally,
    pub setup: Option<PackedSetup>,
    /// `None` if something could not be read: a backup that lacks it must not take the place of one that has it.
    pub size: Option<u64>,
}

pub fn run(ws: Workspace, place: BackupPlace, mut projects: Projects, with_setup: bool) -> Result<BackedUp> {
    let store = ws.store;
    let cwd = context::cwd().ok();
    let mut tally = Tally::default();
    let wider = take_wider_project(ws, &mut projects);
    if with_setup {
        // A server that was added in a window, and an agent's memory, reach the base only with a merge.
        let mut merger = Merger::new(store);
        collect::from_windows(store, &mut merger)?;
        tally.events.extend(merger.warnings.into_iter().map(Event::Warning));
    }
    let _stays_in_place = export::hold_history(ws)?;
    let mut survey = Survey::new(ws, Reach::Nearby, cwd.as_deref().into_iter().chain(projects.path()))?;
    survey.trash_error.take().map_or(Ok(()), Err)?;
    let bases = survey.bases()?;
    let dirs = survey.current().map(|instance| &*instance.dir).chain(bases.iter().map(|key| key.base.dir()));
    let bytes = dirs.map(|dir| Footprint::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("backing up", bytes, |progress| {
        let mut replaced = None;
        let writer = match place {
            BackupPlace::File(file) => {
                let writer = Writer::new(Output::File(file.draft()?), file.dir().into(), store.now, progress);
                if file.replaces_a_backup {
                    replaced = Some(file.path);
                }
                writer
            }
            BackupPlace::Stdout(stream) => {
                Writer::new(Output::Stdout { stream, bytes: 0 }, std::env::temp_dir(), store.now, progress)
            }
        };
        let mut by_root = HashMap::<_, Vec<_>>::new();
        survey.current().for_each(|instance| by_root.entry(&*instance.root).or_default().push(instance));
        let mut backup =
            Packer { ws, survey: &survey, by_root, projects: &projects, writer, tally, has_history: false };
        // Bases go first: a base's part omits what an instance has, and that instance is packed only afterwards.
        bases.iter().try_for_each(|base| backup.base(base))?;
        backup.instances()?;
        backup.receipts()?;
        backup.name_removed_instances()?;
        let mut packed = None;
        if with_setup {
            packed = Some(setup::pack(ws, &bases, &mut backup.writer, &mut backup.tally.rest)?);
        }
        backup.finish(packed, replaced.as_deref(), wider)
    })
}

/// A subfolder stands for its repository. Under `scope = "path"` the project around it holds other repositories,
/// which the user did not ask for, so this takes it out and returns its root.
fn take_wider_project(ws: Workspace, projects: &mut Projects) -> Option<PathBuf> {
    let Projects::Under { folder, enclosing } = projects else { return None };
    enclosing.take_if(|root| root != folder && ws.resolver.project_at(folder).settings.scope() == Scope::Path)
}

pub struct Packer<'a> {
    pub ws: Workspace<'a>,
    pub survey: &'a Survey<'a>,
    pub by_root: HashMap<&'a Path, Vec<&'a Instance>>,
    pub projects: &'a Projects,
    writer: Writer<'a>,
    pub tally: Tally,
    has_history: bool,
}

impl Packer<'_> {
    /// A launch may bring an instance back from the trash meanwhile, so the listing is repeated until it has no news.
    fn instances(&mut self) -> Result<()> {
        let mut seen = HashSet::new();
        loop {
            let mut dirs = self.ws.store.current_dirs()?;
            dirs.retain(|dir| seen.insert(dir.clone()));
            if dirs.is_empty() {
                return Ok(());
            }
            dirs.iter().try_for_each(|dir| self.instance(dir))?;
        }
    }

    /// What the instances that `--gc` has deleted cost. A restore gives that to the project's usual instance.
    fn receipts(&mut self) -> Result<()> {
        for holder in self.ws.store.receipt_holders() {
            let holder = holder?;
            if self.survey.is_among(self.projects, &holder)? {
                let from = ConfigDir::instance(self.ws.store, &holder);
                let (to, map) = (ConfigDir::empty(), PathMap::default());
                let part = BackupPart { instance: None, last_launched: 0, ..self.part_of(&holder) };
                self.add(part, Transfer { from, to, selection: Selection::AllOwn, map }.plan())?;
            }
        }
        Ok(())
    }

    fn name_removed_instances(&mut self) -> Result<()> {
        for entry in self.ws.store.trash()?.into_iter().filter(|entry| !entry.may_return() && !entry.has_moved()) {
            let is_wanted = store::recorded_root(&entry.dir).map_or(true, |root| self.projects.include(&root));
            if is_wanted && !catalog::conversations_in(&entry.dir).is_empty() {
                self.tally.rest.left.push((entry.dir, "--remove put it in the trash"));
            }
        }
        Ok(())
    }

    pub fn name_worktree(&mut self, root: PathBuf) {
        if !self.tally.rest.left.iter().any(|(named, _)| *named == root) {
            self.tally.rest.left.push((root, OUTSIDE_WORKTREE));
        }
    }

    fn instance(&mut self, dir: &Path) -> Result<()> {
        let Workspace { store, resolver, .. } = self.ws;
        let is_elsewhere = store::recorded_root(dir).is_ok_and(|root| !self.projects.include(&root));
        let Surveyed { instance, damage, .. } = match Surveyed::at(store, resolver, dir) {
            Err(_) if is_elsewhere => return Ok(()),
            surveyed => surveyed?,
        };
        if !fs::is_dir(dir)? {
            return Ok(());
        }
        if !self.survey.is_among(self.projects, &instance)? {
            if let Some(root) = worktrees::outside(self.survey, self.projects, &instance) {
                self.name_worktree(root);
            }
            return Ok(());
        }
        self.tally.damaged.extend(damage);
        let from = ConfigDir::instance(store, &instance);
        let plan =
            Transfer { from, to: ConfigDir::empty(), selection: Selection::AllOwn, map: PathMap::default() }.plan();
        self.add(self.part_of(&instance), plan)
    }

    /// Since its last launch, the project may have moved, or have got its first commit or other rules.
    pub fn part_of(&self, instance: &Instance) -> BackupPart {
        let store = self.ws.store;
        let mut part =
            BackupPart { given: rules::to_pass_on(self.ws, instance), ..parts::of_instance(store, instance) };
        if !store.is_local(instance) {
            return part;
        }
        let Some(project) = self.survey.project_of(instance) else { return part };
        part.moves = PathMap::of_instance(instance, Some(&project)).into_renames();
        part.given.extend(project.settings.given(&project.natural_root));
        part.given.dedup();
        parts::seen_as(part, project.seen(&store.home, Some(&instance.record.seen)))
    }

    pub fn add(&mut self, part: BackupPart, mut plan: CopyPlan) -> Result<()> {
        let root = PathMap::new(part.moves.clone()).apply(&part.root);
        let name = part.key.name.clone();
        self.has_history |= !plan.copies.is_empty() || plan.prompts.is_some();
        if !plan.is_empty() {
            self.writer.add(part, &mut plan)?;
        }
        let mut report = plan.into_forecast();
        report.diverged.clear();
        if report.added.is_empty() {
            self.tally.rest.absorb(report);
        } else {
            self.tally.line(root, name).report.absorb(report);
        }
        Ok(())
    }

    /// `replaced` is the earlier backup that this is to replace, and `wider` the project that was not taken in.
    fn finish(self, setup: Option<PackedSetup>, replaced: Option<&Path>, wider: Option<PathBuf>) -> Result<BackedUp> {
        let Self { writer, mut tally, projects, has_history, .. } = self;
        // A file that cannot be parsed holds no history, and would stand in the way of every backup.
        for report in tally.projects.values_mut().map(|line| &mut line.report).chain([&mut tally.rest]) {
            let unparseable = report.failures.extract_if(.., |failure| failure.kind() == ErrorKind::InvalidData);
            tally.events.extend(unparseable.map(|e| Event::warning(format_args!("left out {e}"))));
        }
        if tally.has_failed() {
            return Ok(BackedUp { tally, setup, size: None });
        }
        if tally.projects.is_empty()
            && let Some(path) = projects.path()
        {
            let failure = Failure::general(format!("no project at or under {} has any history", path.display()));
            bail!(failure.hint(match wider {
                Some(root) => format!("it is a part of the project {}, which is backed up only whole", root.display()),
                None => "nothing was written; `claudebox --list` shows the projects".into(),
            }));
        }
        if let Some(root) = wider {
            tally.rest.left.push((root, "the project around that path, which is backed up only whole"));
        }
        if !has_history && let Some(file) = replaced {
            let failure =
                Failure::general(format!("there is no history to back up, so {} stays as it is", file.display()));
            bail!(failure.hint("to bring in the history that it holds: claudebox --restore FILE"));
        }
        Ok(BackedUp { tally, setup, size: Some(writer.finish()?) })
    }
}
