//! `--backup`: a copy plan for each instance, and for what each base has beyond them, into one archive.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::parts;
use crate::catalog::{self, Footprint};
use crate::claude::entries::PROJECTS;
use crate::commands::context::Context;
use crate::commands::tally::Tally;
use crate::commands::{export, setup, worktrees};
use crate::disposal::BackupFile;
use crate::failure::Failure;
use crate::lifecycle::{Event, collect};
use crate::model::Scope;
use crate::os::fs;
use crate::ownership::{Projects, Survey, Surveyed, rules};
use crate::resolve::search::Reach;
use crate::resolve::{PathMap, Workspace};
use crate::store::{self, Instance};
use crate::transfer::archive::{BackupPart, Writer};
use crate::transfer::{ConfigDir, Item, Selection, Transfer};
use crate::ui;
use crate::user_state::Merger;

pub const OUTSIDE_WORKTREE: &str = "a worktree outside that path, and a project of its own; back it up by its own path";

/// `file` is the one that `output` is a draft of. Returns the tally, and a summary of the set-up. If the tally has a
/// failure, the archive gets no manifest: a backup that lacks something must not pass for whole.
pub fn run(
    cx: &Context,
    output: &mut dyn Write,
    file: Option<&BackupFile>,
    mut projects: Projects,
    with_setup: bool,
) -> Result<(Tally, Option<String>)> {
    let (ws, store) = (cx.ws(), &cx.store);
    let mut tally = Tally::default();
    let wider = take_wider_project(ws, &mut projects);
    if with_setup {
        // A server that was added in a window, and an agent's memory, reach the base only with a merge.
        let mut merger = Merger::new(store);
        collect::from_windows(store, &mut merger)?;
        tally.events.extend(merger.warnings.into_iter().map(Event::Warning));
    }
    let _stays_in_place = export::hold_history(ws)?;
    let mut survey = cx.survey(Reach::Nearby, &projects)?;
    survey.trash_error.take().map_or(Ok(()), Err)?;
    let bases = survey.bases()?;
    let dirs = survey.current().map(|instance| &*instance.dir).chain(bases.iter().map(|key| key.base.dir()));
    let bytes = dirs.map(|dir| Footprint::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("backing up", bytes, |progress| {
        let spool_dir = file.map_or_else(std::env::temp_dir, |file| file.dir().into());
        let writer = Writer::new(output, spool_dir, store.now, progress);
        let mut backup = Packer {
            ws,
            survey: &survey,
            by_root: survey.current().into_group_map_by(|instance| &*instance.root),
            projects: &projects,
            writer,
            tally,
            memory_elsewhere: BTreeSet::new(),
            superseded: HashMap::new(),
        };
        // Bases go first: a base's part omits what an instance has, and that instance is packed only afterwards.
        bases.iter().try_for_each(|base| backup.base(base))?;
        backup.instances()?;
        backup.receipts()?;
        backup.name_removed_instances()?;
        let mut packed = None;
        if with_setup {
            packed = Some(setup::pack(ws, &bases, &mut backup.writer, &mut backup.tally.rest)?);
        }
        backup.name_memory_elsewhere();
        Ok((backup.finish(file.filter(|file| file.has_an_earlier_backup()), wider)?, packed))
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
    memory_elsewhere: BTreeSet<PathBuf>,
    /// For each instance, its memory files of which a base's part has a later version, with their stamps at that time.
    superseded: HashMap<PathBuf, Vec<(PathBuf, u64)>>,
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
                self.add_whole(BackupPart { instance: None, last_launched: 0, ..self.part_of(&holder) }, &holder)?;
            }
        }
        Ok(())
    }

    fn name_removed_instances(&mut self) -> Result<()> {
        for entry in self.ws.store.trash()?.into_iter().filter(|entry| !entry.may_return() && !entry.has_moved()) {
            let is_wanted = store::recorded_root(&entry.dir).map_or(true, |root| self.projects.include(&root));
            if is_wanted && !catalog::conversations_in(&entry.dir).is_empty() {
                self.tally.rest.left.push((entry.dir, "--remove put it in the trash; to back it up, --adopt it first"));
            }
        }
        Ok(())
    }

    fn name_memory_elsewhere(&mut self) {
        let packed: Vec<_> = self.writer.setup.iter().flat_map(|setup| &setup.folders).collect();
        for dir in std::mem::take(&mut self.memory_elsewhere) {
            let inside = packed.iter().filter_map(|folder| dir.strip_prefix(&folder.path).ok()?.iter().next());
            if !inside.into_iter().any(setup::is_setup_entry) {
                self.tally.rest.left.push((dir, "autoMemoryDirectory has Claude keep memory there; copy it by hand"));
            }
        }
    }

    fn instance(&mut self, dir: &Path) -> Result<()> {
        let Workspace { store, resolver, .. } = self.ws;
        let is_elsewhere = store::recorded_root(dir).is_ok_and(|root| !self.projects.include(&root));
        let surveyed = match Surveyed::at(store, resolver, dir) {
            Err(_) if is_elsewhere => return Ok(()),
            surveyed => surveyed?,
        };
        // It has gone to the trash meanwhile, where the next listing finds it.
        if !fs::is_dir(dir)? {
            return Ok(());
        }
        if !is_elsewhere && let Some(e) = surveyed.denial() {
            bail!(e);
        }
        let Surveyed { instance, damage, .. } = surveyed;
        if !self.survey.is_among(self.projects, &instance)? {
            let worktree = worktrees::outside(self.survey, self.projects, &instance);
            self.tally.rest.left.extend(worktree.map(|root| (root, OUTSIDE_WORKTREE)));
            return Ok(());
        }
        self.tally.damaged.extend(damage);
        self.add_whole(self.part_of(&instance), &instance)
    }

    fn add_whole(&mut self, part: BackupPart, instance: &Instance) -> Result<()> {
        let (mut from, to) = (ConfigDir::instance(self.ws.store, instance), ConfigDir::empty());
        // A restore is to give Claude the version that the next launch would have.
        let superseded = self.superseded.remove(&instance.dir).unwrap_or_default().into_iter();
        from.withheld.extend(superseded.filter(|(file, stamp)| fs::stamp_at(file).ok() == Some(*stamp)).map(|it| it.0));
        self.add(part, Transfer { from, to, selection: Selection::AllOwn, map: PathMap::default() })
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

    pub fn add(&mut self, mut part: BackupPart, transfer: Transfer) -> Result<()> {
        let root = PathMap::new(part.moves.clone()).apply(&part.root);
        let name = part.key.name.clone();
        let mut plan = transfer.plan();
        let memory = plan.copies.iter().filter(|copy| copy.item == Item::MemoryFile);
        let replaced = memory.filter_map(|copy| Some((copy.to.clone(), fs::stamp(copy.replaces.as_ref()?))));
        self.superseded.entry(plan.to.dir.clone()).or_default().extend(replaced);
        let checkouts = part.seen.iter().flat_map(|seen| &seen.checkouts).map(|checkout| &*checkout.path);
        let config_dirs = [part.key.base.dir(), &plan.from.dir];
        let elsewhere = catalog::memory_elsewhere(self.ws.resolver, checkouts.chain([&*root]), config_dirs)?;
        self.memory_elsewhere.extend(elsewhere);
        if !plan.is_empty() {
            part.sweep_days = parts::sweep_days(part.key.base.dir())?;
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
    fn finish(self, replaced: Option<&BackupFile>, wider: Option<PathBuf>) -> Result<Tally> {
        let Self { ws, writer, mut tally, projects, .. } = self;
        // A file that cannot be parsed holds no history, and would stand in the way of every backup.
        let reports = tally.projects.values_mut().map(|line| &mut line.report).chain([&mut tally.rest]);
        let unparseable = reports.flat_map(|it| it.failures.extract_if(.., |e| e.kind() == ErrorKind::InvalidData));
        tally.events.extend(unparseable.map(|e| format!("left out {e}")).unique().map(Event::warning));
        if tally.has_failed() {
            return Ok(tally);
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
        let why = "the project around that path, which is backed up only whole, by its own path";
        tally.rest.left.extend(wider.map(|root| (root, why)));
        let has_history = tally.reports().flat_map(|it| it.added.keys()).any(|item| *item != Item::ProjectSetting);
        if !has_history && let Some(file) = replaced {
            let failure =
                Failure::general(format!("there is no history to back up, so {} stays as it is", file.path.display()));
            bail!(failure.hint("to bring in the history that it holds: claudebox --restore FILE"));
        }
        for file in writer.may_hold_keys.iter().map(|file| ui::short(file, &ws.store.home)) {
            tally.events.push(Event::warning(format_args!("{file} may hold a key, and is in the backup as it is")));
        }
        writer.finish()?;
        Ok(tally)
    }
}
