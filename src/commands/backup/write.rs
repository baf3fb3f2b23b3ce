//! `--backup`: a copy plan for each instance, and for what each base has beyond them, into one archive.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::mixed_history::{self, MixedHistory};
use super::parts;
use crate::catalog::salvage::{Salvaged, salvage};
use crate::catalog::{self, Footprint};
use crate::claude::entries::{PLANS, PROJECTS};
use crate::commands::export::copy;
use crate::commands::setup::{self, PackedSetup};
use crate::commands::tally::Tally;
use crate::commands::worktrees;
use crate::disposal::BackupFile;
use crate::failure::Failure;
use crate::lifecycle::{Event, collect, handover};
use crate::model::Scope;
use crate::os::path::resolve;
use crate::ownership::{Locator, Projects, Whereabouts, in_base, strays};
use crate::resolve::{Owner, Project, ProjectHistory, Workspace, account};
use crate::store::{self, Instance, InstanceKey, LastSeen};
use crate::transfer::archive::{BackupPart, Output, Writer};
use crate::transfer::{ConfigDir, CopyPlan, Item, PathMap, Period, Picked, Selection, Transfer, foreign_path};
use crate::user_state::Merger;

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
    // What `/cd` has taken away is whole only in its new project, where its prompts and memory have their new paths.
    if store.confinement.is_none() {
        handover::after_closed_windows(ws, &mut tally.events)?;
    }
    let _stays_in_place = copy::hold_history(ws)?;
    let known: Vec<_> = store.current_dirs()?.iter().filter_map(|dir| Instance::load(dir).ok()).collect();
    store.search_only(&known)?;
    let bases = catalog::bases(store, ws.resolver, &known, account::all(ws.resolver, store)?);
    let dirs = known.iter().map(|instance| &*instance.dir).chain(bases.iter().map(|key| key.base.dir()));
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
        let locator = Locator::new(ws).near(cwd).among(&projects);
        let mut backup = Packer { ws, locator, projects: &projects, known: &known, writer, tally, has_history: false };
        // The bases come first. What is left out of them because an instance has it, that instance will still have.
        let holders = Holders::of(&known);
        bases.iter().try_for_each(|base| backup.base(base, &holders))?;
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
    locator: Locator<'a>,
    projects: &'a Projects,
    /// The instances that there were at the start.
    known: &'a [Instance],
    writer: Writer<'a>,
    tally: Tally,
    has_history: bool,
}

/// The instances, by what a base's history can be matched with.
struct Holders<'a> {
    by_root: HashMap<&'a Path, Vec<&'a Instance>>,
    by_conversation: HashMap<String, Vec<&'a Instance>>,
}

impl<'a> Holders<'a> {
    fn of(instances: &'a [Instance]) -> Self {
        let mut holders = Self { by_root: HashMap::new(), by_conversation: HashMap::new() };
        for instance in instances {
            holders.by_root.entry(&instance.root).or_default().push(instance);
            // What cannot be listed is reported when the instance's turn comes.
            for transcript in catalog::conversations_in(&instance.dir).into_iter().flatten() {
                holders.by_conversation.entry(transcript.id().unwrap_or_default().into()).or_default().push(instance);
            }
        }
        holders
    }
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
        let ws = self.ws;
        let is_elsewhere = store::recorded_root(dir).is_ok_and(|root| !self.projects.include(&root));
        let Salvaged { instance, damage } = match salvage(ws.store, ws.resolver, dir) {
            Err(_) if is_elsewhere => return Ok(()),
            salvaged => salvaged?,
        };
        if !dir.exists() {
            return Ok(());
        }
        let is_wanted = self.locator.is_among(self.projects, &instance)?;
        let mut from = ConfigDir::instance(ws.store, &instance);
        // If this instance is wanted, its own plan reports what cannot be read.
        for strays in strays::find(&mut self.locator, &instance).unwrap_or_default().strays {
            let picked = Picked {
                transcripts: strays.transcripts.into_keys().collect(),
                memories: strays.memories,
                settings_of: None,
            };
            let selection = Selection::Only(&picked);
            let plan =
                Transfer { from: from.clone(), to: ConfigDir::empty(), selection, map: PathMap::default() }.plan();
            // Another conversation may name the same plan.
            from.withheld.extend(plan.counterparts.keys().filter(|it| !it.starts_with(dir.join(PLANS))).cloned());
            if self.projects.include(&strays.target.project.root) {
                let part = parts::of_project(
                    &strays.target.project,
                    strays.target.key,
                    &resolve(&ws.store.home),
                    &from.known_as,
                );
                self.add(BackupPart { instance: Some(instance.id), moves: strays.renames, ..part }, plan)?;
            }
        }
        if !is_wanted {
            if let Some(root) = worktrees::outside(&mut self.locator, self.projects, self.known, &instance) {
                self.name_worktree(root);
            }
            return Ok(());
        }
        self.tally.damaged.extend(damage);
        let part = self.up_to_date(parts::of_instance(ws.store, &instance), &instance);
        self.add(
            part,
            Transfer { from, to: ConfigDir::empty(), selection: Selection::AllOwn, map: PathMap::default() }.plan(),
        )
    }

    /// Since its last launch, the project may have moved, or have got its first commit.
    fn up_to_date(&mut self, part: BackupPart, instance: &Instance) -> BackupPart {
        let store = self.ws.store;
        let seen = &instance.record.seen;
        match self
            .locator
            .whereabouts(instance)
            .ok()
            .and_then(Whereabouts::project)
            .filter(|_| store.is_local(instance))
        {
            Some(project) => {
                let moves = PathMap::since(&instance.root, seen, project).into_renames();
                let now = LastSeen { checkouts: project.find_checkouts(seen), ..project.seen(&store.home, Some(seen)) };
                parts::seen_as(BackupPart { moves, ..part }, now)
            }
            None => part,
        }
    }

    fn base(&mut self, base: &InstanceKey, holders: &Holders) -> Result<()> {
        let whole = ConfigDir::base_of(base);
        let mixed = MixedHistory::read(&whole.dir, &whole.state_file, &mut self.tally.rest);
        let roots: Vec<_> = holders.by_root.keys().map(PathBuf::from).collect();
        for history in mixed.survey.split(self.ws.resolver, foreign_path::stand_in, &roots) {
            if self.projects.include(&history.project.root) {
                self.project_in_base(&history, mixed.source_for(&history, &whole), base, holders)?;
            } else if worktrees::is_outside(self.projects, &history.project) {
                self.name_worktree(history.project.root);
            }
        }
        if self.projects.include(Path::new("/")) {
            mixed.name_unclaimed(&mut self.tally.rest);
        }
        Ok(())
    }

    fn project_in_base(
        &mut self,
        history: &ProjectHistory,
        mut from: ConfigDir,
        base: &InstanceKey,
        holders: &Holders,
    ) -> Result<()> {
        let ws = self.ws;
        let project = &history.project;
        let is_gone = project.identity.is_none();
        let is_on_base = |it: &&Instance| it.record.key.has_same_name_and_base(base);
        let here: Vec<_> =
            holders.by_root.get(&*project.root).into_iter().flatten().copied().filter(is_on_base).collect();
        let own = here.iter().filter(|it| is_gone || self.locator.relate_to(project, it).is_proved());
        let own = own.copied().max_by_key(|instance| instance.last_launched());

        let owner = Owner::of_history(ws.resolver, history);
        from.withheld = in_base::moved_on(ws.store, &from.dir, &owner, own)?;
        let lacking_in = |instance: Option<&Instance>, period, map| {
            let to = instance.map_or_else(ConfigDir::empty, |it| ConfigDir::instance(ws.store, it));
            let to = ConfigDir { has_links: false, ..to };
            let from = ConfigDir { period, ..from.clone() };
            let mut plan = Transfer { from, to, selection: Selection::HistoryOf(&owner), map }.plan();
            // The survey has named these once.
            plan.exceptions.failures.retain(|failure| failure.kind() != ErrorKind::InvalidData);
            plan
        };
        // What a project that has left this path did not take along. The base has the originals of the rest.
        let left_behind = |period| {
            let mut plan = lacking_in(own.filter(|_| is_gone), period, PathMap::default());
            let conversations = plan.copies.iter().filter(|copy| copy.item == Item::Conversation);
            let holding =
                conversations.filter_map(|copy| holders.by_conversation.get(copy.from.file_stem()?.to_str()?));
            let others =
                holding.flatten().copied().filter(is_on_base).filter(|it| own.is_none_or(|own| own.dir != it.dir));
            if let Some(moved_on) = others.max_by_key(|instance| instance.last_launched()) {
                let map = PathMap::between(&project.root, &ws.resolver.project_at(&moved_on.root), Vec::new());
                plan.narrow_to(&lacking_in(Some(moved_on), period, map));
            }
            if plan.copies.is_empty() && plan.prompts.is_none() {
                plan.project_entries.clear();
            }
            plan
        };
        let key = base.in_slot(own.map_or(0, |own| own.record.key.slot));
        let part_of =
            |project: &Project| parts::of_project(project, key.clone(), &resolve(&ws.store.home), &from.known_as);
        let placed = |part| parts::with_stand_ins(part, mixed_history::moves_to_stand_ins(&history.paths));
        if is_gone {
            let part = match own {
                Some(own) => {
                    let part = BackupPart { rules: own.rules_to_pass_on(), ..part_of(project) };
                    self.up_to_date(parts::seen_as(part, own.record.seen.clone()), own)
                }
                None => part_of(project),
            };
            return self.add(placed(part), left_behind(Period::Any));
        }
        let others_until = in_base::others_until(&mut self.locator, project, base)?;
        if let Some(time) = others_until.filter(|_| self.projects.path() != Some(&project.root)) {
            let predecessor = Project::absent(&project.root, &ws.resolver.config);
            self.add(placed(part_of(&predecessor)), left_behind(Period::Until(time)))?;
        }
        let period = others_until.map_or(Period::Any, Period::After);
        self.add(placed(part_of(project)), lacking_in(own, period, PathMap::default()))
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
