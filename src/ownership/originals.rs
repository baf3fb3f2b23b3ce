//! Whose the history in a base is. An original belongs to whoever holds its conversation now, and all else to the
//! project that had its path when it was begun.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use super::claims::{self, Tenant};
use super::projects::Projects;
use super::survey::{Survey, Surveyed};
use crate::catalog;
use crate::model::{FolderId, Id, Identity, Period};
use crate::os::path::resolve;
use crate::resolve::Owner;
use crate::store::trash::TrashEntry;
use crate::store::{Instance, receipts};

impl Survey<'_> {
    /// The current instances that have this conversation. Once Claude has swept it from all, those that have its receipt.
    pub fn holders(&self, conversation: &str) -> impl Iterator<Item = &Instance> {
        let by_conversation = self.originals.holders.get_or_init(|| {
            let (mut by_transcript, mut by_receipt) = (Vec::new(), Vec::new());
            for (at, Surveyed { instance, .. }) in self.instances.iter().enumerate().filter(|(_, it)| it.is_current) {
                // Whoever reads the instance reports what cannot be listed.
                let transcripts = catalog::folders_by_conversation(&instance.dir).unwrap_or_default();
                by_transcript.extend(transcripts.into_keys().map(|id| (id, at)));
                if receipts::is_billed(&instance.dir) {
                    by_receipt.extend(receipts::ids_in(&instance.dir).into_iter().flatten().map(|id| (id, at)));
                }
            }
            let mut all = by_receipt.into_iter().into_group_map();
            all.extend(by_transcript.into_iter().into_group_map());
            all
        });
        by_conversation.get(conversation).into_iter().flatten().map(|&at| &self.instances[at].instance)
    }

    /// Whether `--move` or `/cd` has given it to a project, so that its path no longer says whose it is.
    pub fn was_moved(&self, conversation: &str) -> io::Result<bool> {
        Ok(self.moved()?.contains_key(conversation))
    }

    fn moved(&self) -> io::Result<&HashMap<String, Id>> {
        match self.originals.moved.get() {
            Some(known) => Ok(known),
            None => self.ws.store.moved_conversations().map(|moved| self.originals.moved.get_or_init(|| moved)),
        }
    }

    /// Whose a conversation is that no instance holds. It was begun in `cwd`, at that time.
    pub fn tenant(&self, conversation: &str, cwd: &Path, begun: SystemTime) -> io::Result<Tenant> {
        let unknown = || Tenant::Gone { root: cwd.into(), was_launched: true };
        if let Some(holder) = self.moved()?.get(conversation) {
            let holder = self.current().find(|instance| instance.id == *holder);
            return Ok(holder.map_or_else(unknown, |instance| Tenant::Instance(instance.clone().into())));
        }
        let tenant = self.tenants(cwd)?.into_iter().find(|(_, period)| period.includes(begun));
        Ok(tenant.map_or_else(unknown, |(tenant, _)| tenant))
    }

    /// Those who have had `cwd`, the earliest first.
    pub fn tenants(&self, cwd: &Path) -> io::Result<Vec<(Tenant, Period)>> {
        if let Some(known) = self.originals.tenants.borrow().get(cwd) {
            return Ok(known.clone());
        }
        let tenants = self.look_up_tenants(cwd)?;
        self.originals.tenants.borrow_mut().insert(cwd.into(), tenants.clone());
        Ok(tenants)
    }

    fn look_up_tenants(&self, cwd: &Path) -> io::Result<Vec<(Tenant, Period)>> {
        let ws = self.ws;
        let real = resolve(cwd);
        let dirs = || real.ancestors().filter(|dir| dir.is_absolute());
        let around = dirs().find(|dir| dir.is_dir()).map(|dir| ws.resolver.project_at(dir));
        let present = around.filter(|project| real.is_dir() || Owner::new(ws.resolver, project).owns(&real));
        // A claim further up than the project that is there now is that of another project around it.
        let is_within = |dir: &&Path| {
            !dir.exists() || present.as_ref().is_some_and(|it| dir.starts_with(it.top()) || dir.starts_with(&it.root))
        };
        for dir in dirs().take_while(is_within) {
            let claim = ws.store.claim(dir)?;
            if claim.tenures.is_empty() {
                continue;
            }
            let folder_there = Identity::of(dir).map(|it| it.id);
            let tenant = |folder: Option<FolderId>| match (&present, folder.and_then(|it| self.instance_with(it))) {
                (Some(project), _) if folder.is_some() && folder == folder_there => {
                    Tenant::Present(project.clone().into())
                }
                (_, Some(instance)) => Tenant::Instance(instance.clone().into()),
                (_, None) => Tenant::Gone { root: dir.into(), was_launched: folder.is_some() },
            };
            let periods = claims::as_of_now(ws, dir, claim, &[])?.periods();
            return Ok(periods.into_iter().map(|(folder, period)| (tenant(folder), period)).collect());
        }
        let gone = || Tenant::Gone { root: real.clone(), was_launched: false };
        Ok(vec![(present.map_or_else(gone, |project| Tenant::Present(project.into())), Period::default())])
    }

    /// One that another has taken over from owns nothing.
    fn instance_with(&self, folder: FolderId) -> Option<&Instance> {
        let owners =
            self.with_folder(folder).filter(|it| !TrashEntry::at(&it.instance.dir).is_some_and(|it| it.has_moved()));
        let rank = |it: &&Surveyed| (it.is_current, it.instance.record.key.name.is_none(), it.instance.last_launched());
        Some(&owners.max_by_key(rank)?.instance)
    }

    pub fn root_of(&self, tenant: &Tenant) -> PathBuf {
        match tenant {
            Tenant::Instance(instance) => self.root_now(instance),
            Tenant::Present(project) => project.root.clone(),
            Tenant::Gone { root, .. } => root.clone(),
        }
    }

    /// Whether the tenant is one of these projects. A path means the project that is there now.
    pub fn is_tenant_among(&self, projects: &Projects, tenant: &Tenant) -> io::Result<bool> {
        Ok(match tenant {
            Tenant::Instance(instance) => self.is_among(projects, instance)?,
            Tenant::Present(project) => projects.include(&project.root),
            // Its instance may be one that is hidden from this window.
            Tenant::Gone { was_launched: true, .. } if self.ws.store.confinement.is_some() => false,
            Tenant::Gone { root, .. } => projects.include(root) && !(projects.name_only(root) && root.exists()),
        })
    }
}
