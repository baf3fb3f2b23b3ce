//! `--backup`: a copy plan for each instance, and for what each base has beyond them, into one archive.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;

use super::tally::Tally;
use crate::catalog;
use crate::catalog::{Survey, Usage};
use crate::claude::entries::PROJECTS;
use crate::lifecycle::{Event, copies, locks};
use crate::os::lock::Access;
use crate::os::path::resolve;
use crate::ownership::lookup;
use crate::resolve::{Fit, Owner, Share, Workspace};
use crate::store::{Instance, Store, Which};
use crate::transfer::archive::{Part, Writer};
use crate::transfer::{ConfigDir, CopyPlan, Item, PathMap, Selection, Transfer};

/// Backs up the projects whose roots `is_wanted` picks. Returns the file's size, unless something could
/// not be read: a backup that lacks it must not take the place of one that has it.
pub fn run(ws: Workspace, file: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<(Tally, Option<u64>)> {
    let store = ws.store;
    let bases = catalog::bases(store, ws.resolver, &store.instances()?);
    let dirs = store.current_dirs()?.into_iter().chain(bases.iter().map(|which| which.base.dir().into()));
    let bytes = dirs.map(|dir| Usage::of(&dir.join(PROJECTS)).bytes).sum();
    ws.progress.as_one("backing up", bytes, |progress| {
        let (writer, tally) = (Writer::new(file, store.now, progress)?, Tally::default());
        let mut backup = Backup { ws, is_wanted, writer, tally, instances: Vec::new() };
        // `--gc` or a launch may move an instance meanwhile, so the listing is repeated until it has no news.
        let mut seen = HashSet::new();
        while let dirs = Vec::from_iter(store.current_dirs()?.into_iter().filter(|dir| seen.insert(dir.clone())))
            && !dirs.is_empty()
        {
            dirs.iter().try_for_each(|dir| backup.instance(dir))?;
        }
        bases.iter().try_for_each(|base| backup.base(base))?;
        let Backup { writer, mut tally, .. } = backup;
        // A file that makes no sense holds no history, and would stand in the way of every backup.
        for report in tally.projects.values_mut().map(|line| &mut line.report).chain([&mut tally.rest]) {
            let senseless = report.failures.extract_if(.., |failure| failure.kind() == ErrorKind::InvalidData);
            tally.events.extend(senseless.map(|e| Event::warning(format_args!("left out {e}"))));
        }
        let size = (!tally.has_failed()).then(|| writer.finish()).transpose()?;
        Ok((tally, size))
    })
}

struct Backup<'a> {
    ws: Workspace<'a>,
    is_wanted: &'a dyn Fn(&Path) -> bool,
    writer: Writer<'a>,
    tally: Tally,
    instances: Vec<Instance>,
}

impl Backup<'_> {
    fn instance(&mut self, dir: &Path) -> Result<()> {
        if crate::store::recorded_root(dir).is_ok_and(|root| !(self.is_wanted)(&root)) {
            return Ok(());
        }
        let Some(_lock) = locks::wait_for(dir, Access::Shared, self.ws.progress)? else { return Ok(()) };
        let instance = lookup::salvage(self.ws, dir)?;
        if (self.is_wanted)(&instance.root) {
            let plan = copies::export(self.ws, &instance, ConfigDir::empty(), PathMap::default());
            self.add(part_of_instance(self.ws.store, &instance), plan)?;
            self.instances.push(instance);
        }
        Ok(())
    }

    fn base(&mut self, base: &Which) -> Result<()> {
        let (ws, from) = (self.ws, ConfigDir::base_of(base));
        let mut survey = Survey::of(&from.dir, &from.state_file);
        let roots: Vec<_> = self.instances.iter().map(|instance| instance.root.clone()).collect();
        let mut shares = survey.split(ws.resolver, Path::to_path_buf, &roots);
        shares.retain(|share| (self.is_wanted)(&share.project.root));
        for share in &shares {
            let is_its_own = |it: &&Instance| {
                it.root == share.project.root
                    && it.record.which.has_same_name_and_base(base)
                    && (!it.root.exists() || share.project.fit(&it.record.seen) != Fit::Unrelated)
            };
            let own = self.instances.iter().filter(is_its_own).max_by_key(|instance| instance.last_launched());
            let to = own.map_or_else(ConfigDir::empty, |own| ConfigDir::instance(ws.store, own));
            let selection = Selection::HistoryOf(&Owner::of_share(ws.resolver, share));
            let lacking_in = |to, map| {
                Transfer { from: from.clone(), to: ConfigDir { has_links: false, ..to }, selection, map }.plan()
            };
            let mut plan = lacking_in(to, PathMap::default());
            if own.is_none()
                && let Some(heir) = self.heir(share, base, &plan)
            {
                let map = PathMap::between(&share.project.root, &ws.resolver.project_at(&heir.root), Vec::new());
                plan.narrow_to(&lacking_in(ConfigDir::instance(ws.store, heir), map));
            }
            // The survey has named these once.
            plan.exceptions.failures.retain(|failure| failure.kind() != ErrorKind::InvalidData);
            if !share.project.root.exists() && plan.copies.is_empty() && plan.prompts.is_none() {
                plan.project_entries.clear();
            }
            let slot = own.map_or(0, |own| own.record.which.slot);
            self.add(
                part_of_base(share, base.in_slot(slot), resolve(&ws.store.home), plan.from.known_as.clone()),
                plan,
            )?;
        }
        let rest = &mut self.tally.rest;
        if (self.is_wanted)(Path::new("/")) {
            rest.left.extend(survey.unclaimed_memory().map(|memory| (memory, "there is no telling whose it is")));
        }
        rest.failures.append(&mut survey.errors);
        Ok(())
    }

    /// A base keeps the originals of a project that has since moved, under its old path. This is the
    /// instance that they went on in.
    fn heir(&self, share: &Share, base: &Which, plan: &CopyPlan) -> Option<&Instance> {
        let conversations = plan.copies.iter().filter(|copy| copy.item == Item::Conversation);
        let ids: Vec<_> = conversations.filter_map(|copy| copy.from.file_stem()?.to_str()).collect();
        let has_one = |instance: &&Instance| ids.iter().any(|id| !catalog::with_id(&instance.dir, id).is_empty());
        let candidates = self.instances.iter().filter(|instance| instance.record.which.has_same_name_and_base(base));
        if share.project.root.exists() { None } else { candidates.filter(has_one).max_by_key(|it| it.last_launched()) }
    }

    fn add(&mut self, part: Part, plan: CopyPlan) -> Result<()> {
        let (root, name) = (part.root.clone(), part.which.name.clone());
        if !plan.is_empty() {
            self.writer.add(part, &plan)?;
        }
        let mut report = plan.into_forecast();
        report.diverged.clear();
        let is_worth_a_line = report.has_history() || report.count(Item::ProjectSetting) > 0;
        if is_worth_a_line { &mut self.tally.line(root, name).report } else { &mut self.tally.rest }.absorb(report);
        Ok(())
    }
}

pub fn part_of_instance(store: &Store, instance: &Instance) -> Part {
    let home = instance.record.home().unwrap_or(&store.home);
    let launched = instance.last_launched().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Part {
        folder: PathBuf::new(),
        instance: Some(instance.id),
        root: instance.root.clone(),
        home: if instance.root.starts_with(home) { home.into() } else { resolve(home) },
        known_as: ConfigDir::instance(store, instance).known_as,
        which: instance.record.which.clone(),
        lineage: instance.record.seen.lineage.clone(),
        last_launched: launched.unwrap_or_default().as_secs() as u32,
    }
}

pub fn part_of_base(share: &Share, which: Which, home: PathBuf, known_as: PathBuf) -> Part {
    let (root, lineage) = (share.project.root.clone(), share.project.lineage());
    Part { folder: PathBuf::new(), instance: None, root, home, known_as, which, lineage, last_launched: 0 }
}
