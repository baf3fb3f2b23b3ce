//! `--backup`: a copy plan for each instance, and for what each base has beyond them, into one archive.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

use super::mixed_history::{self, MixedHistory};
use super::parts;
use crate::catalog::{self, Footprint};
use crate::commands::export::copy;
use crate::commands::setup::{self, PackedSetup};
use crate::commands::tally::Tally;
use crate::commands::worktrees;
use crate::disposal::BackupFile;
use crate::failure::Failure;
use crate::os::path::resolve;
use crate::transfer::archive::{BackupPart, Output, Writer};
use crate::user_state::Merger;

use crate::claude::entries::PROJECTS;
use crate::lifecycle::{Event, collect};
use crate::model::{Period, Scope};
use crate::os::fs;
use crate::ownership::claims::Tenant;
use crate::ownership::{Projects, Survey, Surveyed, rules};
use crate::resolve::search::Reach;
use crate::resolve::{Owner, PathMap, Project, ProjectHistory, Workspace, foreign_path};
use crate::store::trash::TrashEntry;
use crate::store::{self, Instance, InstanceKey};
use crate::transfer::{ConfigDir, CopyPlan, Picked, Selection, Transfer};

const OUTSIDE_WORKTREE: &str = "a worktree outside that path, and a project of its own";

pub struct BackupRequest {
    pub place: BackupPlace,
    pub projects: Projects,
    pub with_setup: bool,
}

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

pub fn run(ws: Workspace, request: BackupRequest, cwd: Option<&Path>) -> Result<BackedUp> {
    let store = ws.store;
    let BackupRequest { place, mut projects, with_setup } = request;
    let mut tally = Tally::default();
    let wider = take_wider_project(ws, &mut projects);
    if with_setup {
        // A server that was added in a window, and an agent's memory, reach the base only with a merge.
        let mut merger = Merger::new(store);
        collect::from_windows(store, &mut merger)?;
        tally.events.extend(merger.warnings.into_iter().map(Event::Warning));
    }
    let _stays_in_place = copy::hold_history(ws)?;
    let mut survey = Survey::new(ws, Reach::Nearby, cwd.into_iter().chain(projects.path()))?;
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
        // The bases come first. What is left out of them because an instance has it, that instance will still have.
        bases.iter().try_for_each(|base| backup.base(base))?;
        backup.instances()?;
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

struct Packer<'a> {
    ws: Workspace<'a>,
    survey: &'a Survey<'a>,
    by_root: HashMap<&'a Path, Vec<&'a Instance>>,
    projects: &'a Projects,

    writer: Writer<'a>,
    tally: Tally,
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

    fn name_removed_instances(&mut self) -> Result<()> {
        for entry in self.ws.store.trash()?.into_iter().filter(|entry| !entry.may_return() && !entry.has_moved()) {
            let is_wanted = store::recorded_root(&entry.dir).map_or(true, |root| self.projects.include(&root));
            if is_wanted && !catalog::conversations_in(&entry.dir).is_empty() {
                self.tally.rest.left.push((entry.dir, "--remove put it in the trash"));
            }
        }
        Ok(())
    }

    fn name_worktree(&mut self, root: PathBuf) {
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
    fn part_of(&self, instance: &Instance) -> BackupPart {
        let store = self.ws.store;
        let mut part =
            BackupPart { given: rules::to_pass_on(self.ws, instance), ..parts::of_instance(store, instance) };
        let Some(project) = self.survey.project_of(instance).filter(|_| store.is_local(instance)) else { return part };
        part.moves = PathMap::of_instance(instance, Some(&project)).into_renames();
        part.given.extend(project.settings.given(&project.natural_root));
        part.given.dedup();
        parts::seen_as(part, project.seen(&store.home, Some(&instance.record.seen)))
    }

    fn base(&mut self, base: &InstanceKey) -> Result<()> {
        let survey = self.survey;
        let whole = ConfigDir::base_of(base);
        let mixed = MixedHistory::read(&whole.dir, &whole.state_file, &mut self.tally.rest);
        // An original is its holder's, whatever its path.
        let mut by_holder = IndexMap::<&Path, (&Instance, Picked, IndexSet<&PathBuf>)>::new();
        let mut by_folder = HashMap::<&str, Vec<PathBuf>>::new();
        for (transcript, cwds) in mixed.contents.folders.iter().flat_map(|folder| &folder.transcripts) {
            let holders = survey.holders(transcript.id().unwrap_or_default()).filter(|it| it.record.key.name.is_none());
            let moved_to = transcript.id().map(|id| survey.was_moved(id)).transpose()?.unwrap_or(false);
            let holder = holders.max_by_key(|holder| holder.last_launched());
            if holder.is_some() || (moved_to && self.ws.store.confinement.is_some()) {
                by_folder.entry(transcript.folder_name()).or_default().push(transcript.file.clone());
            }
            if let Some(holder) = holder {
                let (_, picked, paths) =
                    by_holder.entry(&holder.dir).or_insert((holder, Picked::default(), IndexSet::new()));
                picked.transcripts.push(transcript.file.clone());
                paths.extend(cwds);
            }
        }
        for (holder, picked, paths) in by_holder.into_values() {
            if survey.is_among(self.projects, holder)? {
                self.add_for(holder, mixed.source_for(paths, &whole), Selection::Only(&picked))?;
            }
        }

        let roots: Vec<_> = self.by_root.keys().map(PathBuf::from).collect();
        for history in mixed.contents.split(self.ws.resolver, foreign_path::stand_in, &roots) {
            let withheld: Vec<_> =
                history.folders.iter().filter_map(|name| by_folder.get(&**name)).flatten().cloned().collect();
            for (tenant, history) in self.by_tenant(history)? {
                let from = ConfigDir { withheld: withheld.clone(), ..mixed.source_for(history.cwds(), &whole) };
                self.project_in_base(&history, tenant, from, base)?;
            }
        }
        if self.projects.include(Path::new("/")) {
            mixed.name_unclaimed(&mut self.tally.rest);
        }
        Ok(())
    }

    /// Splits what a base has under one project's paths among those who have had them. `None` is that project itself.
    fn by_tenant(&self, history: ProjectHistory) -> Result<Vec<(Option<Tenant>, ProjectHistory)>> {
        let mut shares = IndexMap::<Option<PathBuf>, (Option<Tenant>, ProjectHistory)>::new();
        for (path, _) in &history.paths {
            let tenants = if path.is_absolute() { self.survey.tenants(path)? } else { Vec::new() };
            let tenants = tenants.into_iter().map(|(tenant, period)| (Some(tenant), period));
            for (tenant, period) in tenants.chain(path.is_relative().then(Default::default)) {
                let (key, tenant) = match tenant {
                    Some(Tenant::Instance(instance)) => (Some(instance.dir.clone()), Some(Tenant::Instance(instance))),
                    Some(Tenant::Gone { root, was_launched }) if was_launched || period != Period::default() => {
                        (Some(root.clone()), Some(Tenant::Gone { root, was_launched }))
                    }
                    _ => (None, None),
                };
                let project = match &tenant {
                    Some(Tenant::Gone { root, .. }) => Project::absent(root, &self.ws.resolver.config),
                    _ => history.project.clone(),
                };
                let empty = ProjectHistory { project, paths: Vec::new(), folders: history.folders.clone() };
                shares.entry(key).or_insert((tenant, empty)).1.paths.push((path.clone(), period));
            }
        }
        Ok(shares.into_values().collect())
    }

    fn project_in_base(
        &mut self,
        history: &ProjectHistory,
        tenant: Option<Tenant>,
        from: ConfigDir,
        base: &InstanceKey,
    ) -> Result<()> {
        let ws = self.ws;
        let project = &history.project;
        let is_wanted = match &tenant {
            Some(tenant) => self.survey.is_tenant_among(self.projects, tenant)?,
            None => self.projects.include(&project.root),
        };
        if !is_wanted {
            if tenant.is_none() && worktrees::is_outside(self.projects, project) {
                self.name_worktree(project.root.clone());
            }
            return Ok(());
        }
        let owner = Owner::of_history(ws.resolver, history);
        let is_own = |it: &&Instance| {
            let is_there = self.survey.project_of(it).is_some_and(|found| found.root == project.root);
            it.record.key.has_same_name_and_base(base) && (is_there || project.identity.is_none())
        };
        let own = match &tenant {
            Some(Tenant::Instance(instance)) => Some(&**instance),
            Some(_) => None,
            None => self
                .by_root
                .get(&*project.root)
                .into_iter()
                .flatten()
                .copied()
                .filter(is_own)
                .max_by_key(|it| it.last_launched()),
        };
        if let Some(own) = own {
            return self.add_for(own, from, Selection::HistoryOf(&owner));
        }
        let part = parts::of_project(project, base.clone(), &resolve(&ws.store.home), &from.known_as);
        let part = parts::with_stand_ins(part, mixed_history::moves_to_stand_ins(history.cwds()));
        let mut plan =
            Transfer { from, to: ConfigDir::empty(), selection: Selection::HistoryOf(&owner), map: PathMap::default() }
                .plan();
        // The listing of the base has named these once.
        plan.exceptions.failures.retain(|failure| failure.kind() != ErrorKind::InvalidData);
        self.add(part, plan)
    }

    /// Adds what a base has of an instance's project, and the instance lacks.
    fn add_for(&mut self, instance: &Instance, from: ConfigDir, selection: Selection) -> Result<()> {
        let former = PathMap::new(instance.record.seen.former_renames());
        let own = self.part_of(instance);
        let moves = former.clone().then(PathMap::new(own.moves.clone())).into_renames();
        let part = BackupPart { instance: None, known_as: from.known_as.clone(), last_launched: 0, moves, ..own };
        let is_in_backup = TrashEntry::at(&instance.dir).is_none_or(|entry| entry.may_return());
        let to = if is_in_backup { ConfigDir::instance(self.ws.store, instance) } else { ConfigDir::empty() };
        let mut plan = Transfer { from, to: ConfigDir { has_links: false, ..to }, selection, map: former }.plan();
        // The listing of the base has named these once.
        plan.exceptions.failures.retain(|failure| failure.kind() != ErrorKind::InvalidData);
        self.add(part, plan)
    }

    fn add(&mut self, part: BackupPart, mut plan: CopyPlan) -> Result<()> {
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
        // A file that makes no sense holds no history, and would stand in the way of every backup.
        for report in tally.projects.values_mut().map(|line| &mut line.report).chain([&mut tally.rest]) {
            let senseless = report.failures.extract_if(.., |failure| failure.kind() == ErrorKind::InvalidData);
            tally.events.extend(senseless.map(|e| Event::warning(format_args!("left out {e}"))));
        }
        if tally.has_failed() {
            return Ok(BackedUp { tally, setup, size: None });
        }
        if let Some(path) = projects.path().filter(|_| tally.projects.is_empty()) {
            let failure = Failure::general(format!("no project at or under {} has any history", path.display()));
            bail!(failure.hint(match wider {
                Some(root) => format!("it is a part of the project {}, which is backed up only whole", root.display()),
                None => "nothing was written; `claudebox --list` shows the projects".into(),
            }));
        }
        if let Some(root) = wider {
            tally.rest.left.push((root, "the project around that path, which is backed up only whole"));
        }
        if let Some(file) = replaced.filter(|_| !has_history) {
            let failure =
                Failure::general(format!("there is no history to back up, so {} stays as it is", file.display()));
            bail!(failure.hint("to bring in the history that it holds: claudebox --restore FILE"));
        }
        Ok(BackedUp { tally, setup, size: Some(writer.finish()?) })
    }
}
