//! Backing up what a base has beyond the instances, as a part for each project.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::parts;
use super::write::{OUTSIDE_WORKTREE, Packer};
use crate::commands::mixed_history::MixedHistory;
use crate::commands::worktrees;
use crate::model::Period;
use crate::os::path::resolve;
use crate::ownership::claims::Tenant;
use crate::resolve::{Owner, PathMap, Project, ProjectHistory, foreign_path};
use crate::store::trash::TrashEntry;
use crate::store::{Instance, InstanceKey, Taken};
use crate::transfer::archive::BackupPart;
use crate::transfer::{ConfigDir, Picked, Selection, Transfer};

impl<'a> Packer<'a> {
    pub fn base(&mut self, base: &InstanceKey) -> Result<()> {
        let survey = self.survey;
        let whole = ConfigDir::base_of(base);
        let mixed = MixedHistory::read(&whole.dir, &whole.state_file, &mut self.tally.rest);
        // A conversation that an instance has a copy of goes with that instance, whatever its path.
        let mut by_holder = IndexMap::<&Path, (&Instance, Picked, IndexSet<&PathBuf>)>::new();
        let mut by_folder = HashMap::<&str, Vec<PathBuf>>::new();
        for (transcript, cwds) in mixed.transcripts() {
            let id = transcript.id().unwrap_or_default();
            let holder =
                survey.holders(id).filter(|it| it.record.key.name.is_none()).max_by_key(|it| it.last_launched());
            // A confined window may not see the instance to which a conversation was moved.
            if holder.is_some() || (self.ws.store.confinement.is_some() && survey.was_moved(id)?) {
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

        let roots = self.by_root.keys().map(PathBuf::from);
        for history in mixed.split(self.ws.resolver, foreign_path::stand_in, roots)? {
            let withheld: Vec<_> =
                history.folders.iter().filter_map(|name| by_folder.get(name.as_str())).flatten().cloned().collect();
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

    /// Splits what a base has under one project's paths among the projects that have had those paths. `None` is that project itself.
    fn by_tenant(&self, history: ProjectHistory) -> Result<Vec<(Option<Tenant>, ProjectHistory)>> {
        let mut shares = IndexMap::<Option<PathBuf>, (Option<Tenant>, ProjectHistory)>::new();
        for (path, _) in &history.paths {
            let tenants = if path.is_absolute() {
                self.survey.tenants(path)?
            } else {
                vec![(Tenant::Present(history.project.clone().into()), Period::default())]
            };
            for (tenant, period) in tenants {
                let (key, project) = match &tenant {
                    Tenant::Instance(instance) => (Some(instance.dir.clone()), history.project.clone()),
                    Tenant::Gone { root, was_launched } if *was_launched || period != Period::default() => {
                        (Some(root.clone()), Project::absent(root, &self.ws.resolver.config))
                    }
                    Tenant::Gone { .. } | Tenant::Present(_) => (None, history.project.clone()),
                };
                let tenant = key.is_some().then_some(tenant);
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
                self.tally.rest.left.push((project.root.clone(), OUTSIDE_WORKTREE));
            }
            return Ok(());
        }
        let owner = Owner::of_history(ws.resolver, history);
        let own = match &tenant {
            Some(Tenant::Instance(instance)) => Some(instance.as_ref()),
            Some(_) => None,
            None => self.usual_instance(project, base),
        };
        if let Some(own) = own {
            return self.add_for(own, from, Selection::HistoryOf(&owner));
        }
        let part = parts::of_project(project, base.clone(), &resolve(&ws.store.home), &from.known_as);
        let part = parts::with_stand_ins(part, history.cwds());
        let selection = Selection::HistoryOf(&owner);
        self.add(part, Transfer { from, to: ConfigDir::empty(), selection, map: PathMap::default() })
    }

    fn usual_instance(&self, project: &Project, base: &InstanceKey) -> Option<&'a Instance> {
        let is_its_own = |it: &&Instance| {
            let is_there = self.survey.project_of(it).is_some_and(|found| found.root == project.root);
            it.record.key.has_same_name_and_base(base) && (is_there || project.identity.is_none())
        };
        let at_root = self.by_root.get(project.root.as_path())?.iter().copied();
        at_root.filter(is_its_own).max_by_key(|it| it.last_launched())
    }

    /// Adds what a base has of an instance's project, and the instance lacks.
    fn add_for(&mut self, instance: &Instance, mut from: ConfigDir, selection: Selection) -> Result<()> {
        let former = PathMap::new(instance.record.seen.former_renames());
        let own = self.part_of(instance);
        let moves = former.clone().then(PathMap::new(own.moves.clone())).into_renames();
        let part = BackupPart { instance: None, known_as: from.known_as.clone(), last_launched: 0, moves, ..own };
        let is_in_backup = TrashEntry::at(&instance.dir).is_none_or(|entry| entry.may_return());
        let mut to = ConfigDir::empty();
        if is_in_backup {
            to = ConfigDir::instance(self.ws.store, instance);
            // A restore must not bring back the memory that the user has removed from the instance.
            from.taken = Taken::in_common(self.ws.store, instance, &from.dir).into();
        }
        self.add(part, Transfer { from, to: ConfigDir { has_links: false, ..to }, selection, map: former })
    }
}
