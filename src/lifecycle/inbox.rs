//! The config dirs in which plain Claude works, as inboxes of a project's instance.
//!
//! Each launch compares the size and mtime of what may be the project's there with what the instance has taken before.
//! If anything differs, it copies the changes, and puts the new state on record. A first import is the same with nothing
//! taken yet. Nothing is moved or sent back: an editor's list of conversations stays whole, and the projects stay apart.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::event::Event;
use super::withheld;
use crate::catalog;
use crate::claude::entries::{MEMORY, PLANS, PROJECTS, PROMPTS, SETTINGS, TASKS};
use crate::claude::settings::{self, Settings};
use crate::claude::{self, Base, records};
use crate::model::FolderId;
use crate::os::fs::{self, Optional};
use crate::os::path::{self, resolve};
use crate::ownership::claims;
use crate::resolve::{Owner, PathMap, Target, Workspace};
use crate::store::inventory::size_and_time;
use crate::store::{Instance, Standing, Taken};
use crate::transfer::{ConfigDir, CopyPlan, Report, Selection, Transfer, memory_index};

pub struct Inbox<'a> {
    ws: Workspace<'a>,
    target: &'a Target,
    into: &'a Instance,
    from: ConfigDir,
    taken: Taken,
    /// What may be the project's there now, and the files that all projects share.
    files: Vec<(PathBuf, Metadata)>,
    has_news: bool,
}

/// Whether the target's launches catch up by themselves.
pub fn is_on(ws: Workspace, target: &Target) -> bool {
    ws.resolver.config.import && target.key.name.is_none() && target.pinned.is_none()
}

/// The base, and the config dirs under `[accounts]`.
pub fn usual(ws: Workspace, target: &Target) -> Vec<ConfigDir> {
    let mut accounts: BTreeSet<_> = ws.resolver.config.accounts.values().map(|dir| resolve(dir)).collect();
    accounts.retain(|dir| dir.is_dir() && *dir != resolve(target.base().dir()));
    let accounts = accounts.into_iter().map(|dir| ConfigDir::base(&Base::Custom(dir)));
    [ConfigDir::base_of(&target.key)].into_iter().chain(accounts).collect()
}

/// Claude trusts a plain folder if it trusts one above, which here has an instance of its own.
fn instances_above(ws: Workspace, target: &Target) -> Vec<ConfigDir> {
    let above = target.project.root.ancestors().skip(1).take_while(|_| target.project.inherits_trust());
    let instance_at = |root: &Path| {
        let mut instances = ws.store.in_slots(&target.key, root).map_while(Result::ok);
        let is_there =
            |it: &Instance| it.root == root && it.record.seen.repository().is_some_and(|it| it.is_in_place());
        instances.find_map(|id| Instance::load(&ws.store.instance_dir(id)).ok().filter(is_there))
    };
    above.filter_map(instance_at).map(|instance| ConfigDir::instance(ws.store, &instance)).collect()
}

/// The inboxes in which something has changed since the instance last looked.
pub fn with_news<'a>(ws: Workspace<'a>, target: &'a Target, into: &'a Instance) -> io::Result<Vec<Inbox<'a>>> {
    let mut inboxes = Vec::new();
    if is_on(ws, target) {
        for from in usual(ws, target).into_iter().chain(instances_above(ws, target)) {
            inboxes.push(Inbox::look(ws, target, into, from)?);
        }
    }
    inboxes.retain(|inbox| inbox.has_news);
    Ok(inboxes)
}

/// Takes all that is new, and returns whether history was among it. The caller holds the instance's lock exclusively.
pub fn catch_up(ws: Workspace, target: &Target, into: &Instance, events: &mut Vec<Event>) -> bool {
    let mut has_history = false;
    let take = |inbox: Inbox| {
        let from = inbox.dir().to_owned();
        log::debug!("inbox: something has changed in {}", from.display());
        let is_silent = inbox.taken.time.is_some();
        let plan = inbox.plan_for_news()?;
        let report = inbox.take(plan);
        has_history |= report.has_history();
        events.push(Event::Copied { copy: None, from, report, is_silent });
        Ok(())
    };
    if let Err(e) = with_news(ws, target, into).and_then(|inboxes| inboxes.into_iter().try_for_each(take)) {
        events.push(Event::warning(format_args!("cannot look for what plain Claude has added to this project: {e}")));
    }
    has_history
}

impl<'a> Inbox<'a> {
    /// Opens no file of `from`.
    pub fn look(ws: Workspace<'a>, target: &'a Target, into: &'a Instance, mut from: ConfigDir) -> io::Result<Self> {
        let mut taken = Taken::of(ws.store, into, &from.dir)?;
        let has_history = from.root.is_none();
        let listing = listing_of(into, has_history.then_some(&from.dir))?;
        let has_other_listing = std::mem::replace(&mut taken.listing, listing) != listing;
        let mut files = Vec::new();
        if has_history {
            if has_other_listing {
                taken.folders = folders_in(ws, target, into, &from.dir)?;
            }
            from.task_lists = task_lists(ws, target, &from.dir)?;
            files = with_metadata(history_in(&from, &taken.folders))?;
            taken.correct_by(&files);
            files.extend(with_metadata([Ok(from.dir.join(PROMPTS))])?);
        }
        files.extend(with_metadata([Ok(from.state_file.clone())])?);

        let has_news = has_other_listing || !files.iter().all(|file| taken.is_unchanged(file));
        if has_news {
            taken.find_unchanged(&files);
        }
        Ok(Self { ws, target, into, from, taken, files, has_news })
    }

    pub fn dir(&self) -> &Path {
        &self.from.dir
    }

    pub fn plan_for_news(&self) -> io::Result<CopyPlan> {
        self.plan(ConfigDir { taken: self.taken.clone().into(), ..self.from.clone() })
    }

    /// For `--import`, which also brings back what has been removed.
    pub fn plan_for_all(&self) -> io::Result<CopyPlan> {
        self.plan(self.from.clone())
    }

    fn plan(&self, mut from: ConfigDir) -> io::Result<CopyPlan> {
        let owner = claims::owner(self.ws, &self.target.project, &self.into.record.seen)?;
        let selection = if from.root.is_some() { Selection::Settings(&owner) } else { Selection::HistoryOf(&owner) };
        let continued = withheld::mark(self.ws, self.into, &self.files, &mut from)?;
        let to = ConfigDir::instance(self.ws.store, self.into);
        let mut plan = Transfer { from, to, selection, map: PathMap::new(owner.renames()) }.plan();
        let why =
            "it has gone on since it was moved; in its new project, `claudebox --move` with its id fetches the rest";
        plan.exceptions.left.extend(continued.into_iter().map(|file| (file, why)));
        Ok(plan)
    }

    /// Applies a plan, and puts on record what was looked at. A file that has changed since is taken again.
    pub fn take(self, mut plan: CopyPlan) -> Report {
        let Self { ws, into, from, mut taken, files, .. } = self;
        taken.time = Some(ws.store.now);
        if let Some(offered) = plan.project_entries.offered.take() {
            taken.entries = offered;
        }
        let counterparts = std::mem::take(&mut plan.counterparts);
        let plans = counterparts.keys().filter(|file| file.starts_with(from.dir.join(PLANS)));
        let plans: Vec<_> = plans.filter_map(|file| Some((file.clone(), file.metadata().ok()?))).collect();
        let (known, withheld) = (plan.from.taken.clone(), std::mem::take(&mut plan.withheld_memory));
        let mut report = plan.apply(&ws.store.budget, ws.progress);
        for (file, metadata) in files.iter().chain(&plans) {
            let copy = counterparts.get(file).filter(|_| report.failures.is_empty());
            let has_arrived = copy.is_some_and(|copy| copy.file_name() == file.file_name())
                || (taken.is_estimate && has_untouched_copy(into, &from, file, metadata));
            let entry = taken.file_mut(file);
            if has_arrived {
                entry.standing = Standing::Shared;
                entry.lines = index_lines(file, metadata).or(entry.lines.take());
            } else if entry.lines.is_none() && memory_index::is_index(file) && report.failures.is_empty() {
                // The lines that are added from now on are the first that the instance gets.
                entry.standing = Standing::Mixed;
                entry.lines = index_lines(file, metadata);
            } else if entry.state != size_and_time(metadata) {
                entry.standing = Standing::Seen;
            }
            if withheld.contains(file) || known.standing_of(file) == Standing::Mixed {
                entry.standing = Standing::Mixed;
            }
            entry.note(metadata);
            if *file == from.dir.join(PROMPTS) {
                taken.prompts_file = Some(FolderId::of(metadata));
            }
        }
        taken.prune();
        if !report.is_worth_retrying {
            report.attempt(taken.save(ws.store, into));
        }
        report
    }
}

/// Whether an import that is not on record, as one by an earlier release, has brought this version of the file.
fn has_untouched_copy(instance: &Instance, inbox: &ConfigDir, file: &Path, metadata: &Metadata) -> bool {
    let copy = path::rebase(file, &inbox.dir, &instance.dir).and_then(|copy| copy.metadata().ok());
    copy.is_some_and(|copy| size_and_time(&copy) == size_and_time(metadata))
}

/// The digests of a memory index, unless it has changed since it had this metadata.
pub(super) fn index_lines(file: &Path, metadata: &Metadata) -> Option<Vec<u64>> {
    let text = memory_index::is_index(file).then(|| memory_index::read(file).ok())??;
    (size_and_time(&file.metadata().ok()?) == size_and_time(metadata)).then(|| memory_index::digests(&text))
}

/// A number that changes with the project's paths, and whenever the config dir gains or loses a folder in `projects/`.
fn listing_of(instance: &Instance, config_dir: Option<&PathBuf>) -> io::Result<u64> {
    let seen = &instance.record.seen;
    let mut hasher = DefaultHasher::new();
    (&instance.root, instance.record.rules.scope as u8, seen.former_paths.len(), seen.lineage.is_some())
        .hash(&mut hasher);
    seen.checkouts.iter().chain(&seen.main_checkout).for_each(|checkout| checkout.path.hash(&mut hasher));
    config_dir.map(|dir| fs::stamp_at(&dir.join(PROJECTS))).transpose()?.hash(&mut hasher);
    Ok(hasher.finish())
}

/// The names in `projects/` that may stand for a path which the project has, or has had.
fn folders_in(ws: Workspace, target: &Target, into: &Instance, config_dir: &Path) -> io::Result<Vec<String>> {
    let former = into.record.seen.former_paths.iter().map(|former| &*former.rename.from);
    let owner = Owner::new(ws.resolver, &target.project).once_at(former);
    Ok(catalog::folders_of(config_dir, &owner)?.iter().map(|folder| path::name(folder).into()).collect())
}

/// The folders themselves, their transcripts and memory, and the named task lists.
fn history_in(config_dir: &ConfigDir, folders: &[String]) -> Vec<io::Result<PathBuf>> {
    let tree = |top: &Path| fs::walk(top).map_ok(walkdir::DirEntry::into_path);
    let mut paths: Vec<_> = config_dir.task_lists.iter().flat_map(|list| tree(list)).collect();
    for folder in folders.iter().map(|name| config_dir.dir.join(PROJECTS).join(name)) {
        paths.extend([fs::entries(&folder)].into_iter().flatten_ok().filter_ok(|file| records::is_transcript(file)));
        paths.extend(tree(&folder.join(MEMORY)));
        paths.push(Ok(folder));
    }
    paths
}

/// Leaves out what is missing. It also leaves out what the user may not read, as after `sudo claude`: that lasts, so it
/// must not hold up the rest, and the plan names it.
fn with_metadata(paths: impl IntoIterator<Item = io::Result<PathBuf>>) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let stat = |path: PathBuf| Ok(fs_err::metadata(&path).optional()?.map(|metadata| (path, metadata)));
    let found = paths.into_iter().map(|path| path.and_then(stat));
    found.filter(|found| !found.as_ref().is_err_and(fs::is_denied)).flatten_ok().collect()
}

/// A named task list says nothing of its project, so a project gets only those that its own launches name.
fn task_lists(ws: Workspace, target: &Target, config_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let tasks = config_dir.join(TASKS);
    if !fs::is_dir(&tasks)? {
        return Ok(Vec::new());
    }
    let project = &target.project;
    let files = settings::IN_PROJECT.iter().map(|file| project.top().join(file));
    let settings = files.chain([target.base().dir().join(SETTINGS)]).filter_map(|file| Settings::read(&file).ok());
    let mut names: BTreeSet<String> = settings.filter_map(|it| it.variable(claude::TASK_LIST)).collect();
    names.extend(ws.resolver.env.get(claude::TASK_LIST).map(|name| name.to_string_lossy().into()));
    names.extend(project.settings.variable(claude::TASK_LIST).map(String::from));
    let as_claude_files_it = |name: &String| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    Ok(names.iter().filter(|name| !name.is_empty()).map(|name| tasks.join(as_claude_files_it(name))).collect())
}
