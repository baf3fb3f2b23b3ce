//! The state of the instances, and of one project's history.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::catalog::{self, Sweep};
use crate::claude::Base;
use crate::claude::entries::Kind;
use crate::commands::doctor::setup::check_state_file;
use crate::lifecycle::copies;
use crate::os::{fs, path};
use crate::ownership::choose;
use crate::ownership::{Status, Survey};
use crate::resolve::search::Reach;
use crate::resolve::{Target, Workspace};
use crate::sharing::links::Links;
use crate::store::{Instance, Key, PendingCopy, Store, inventory};
use crate::transfer::Item;

#[derive(Default)]
pub struct StoreFindings {
    /// Each folder in `instances/`, and what it is.
    pub examined: Vec<(Instance, Result<Status>)>,
    pub foreign: Vec<anyhow::Error>,
    pub unparseable_states: Vec<io::Error>,
    pub links: Vec<LinkFinding>,
    /// The homes that the store was copied from, whose history no launch here finds.
    pub old_homes: BTreeSet<PathBuf>,
    /// For each base, its sweep and the ids of the conversations that this will soon delete.
    pub sweeps: BTreeMap<Base, (Sweep, HashSet<String>)>,
}

pub enum LinkFinding {
    /// A real file or folder stands where a link to the base belongs.
    InTheWay(OwnEntry),
    /// Set-up that the base lacks. An installer that ran inside Claude may have left it.
    OnlyHere(OwnEntry),
    Unreadable(io::Error),
}

pub struct OwnEntry {
    pub root: PathBuf,
    pub path: PathBuf,
    pub base: PathBuf,
    pub name: OsString,
}

impl StoreFindings {
    /// `here` is where the command was typed.
    pub fn of(ws: Workspace, target: &Target, here: &Path) -> Result<Self> {
        let store = ws.store;
        let survey = Survey::new(ws, Reach::Thorough, [here])?;
        let windows = store.open_windows()?;
        let mut found = Self::default();
        found.check_sweep(store, target.base(), target.base().dir());
        for surveyed in survey.instances.iter().filter(|it| !it.instance.is_in_trash()) {
            let instance = &surveyed.instance;
            let status = survey.status(surveyed, &windows);
            if status.as_ref().is_ok_and(|status| !matches!(status, Status::Foreign(_))) {
                found.old_homes.extend(unrestored_home(store, instance));
                found.unparseable_states.extend(check_state_file(&instance.state_file()).err());
                if store.is_local(instance) {
                    found.check_links(store, instance);
                    found.check_sweep(store, instance.base(), &instance.dir);
                }
            }
            found.examined.push((instance.clone(), status));
        }
        found.foreign = survey.foreign.into_iter().map(|(_, why)| why).collect();
        Ok(found)
    }

    /// How many instances have a project that is gone.
    pub fn lost(&self) -> usize {
        self.examined.iter().filter(|(_, status)| matches!(status, Ok(Status::Lost))).count()
    }

    fn check_sweep(&mut self, store: &Store, base: &Base, config_dir: &Path) {
        let (sweep, ids) = self.sweeps.entry(base.clone()).or_insert_with(|| (Sweep::of(base), HashSet::new()));
        ids.extend(sweep.threatened_in(config_dir, store.now).iter().filter_map(|it| it.id().map(String::from)));
    }

    fn check_links(&mut self, store: &Store, instance: &Instance) {
        let links = match Links::of(store, instance) {
            Ok(links) => links,
            Err(e) => return self.links.push(LinkFinding::Unreadable(e)),
        };
        let entry = |name: &OsStr| OwnEntry {
            root: instance.root.clone(),
            path: instance.dir.join(name),
            base: instance.base().dir().into(),
            name: name.into(),
        };
        for name in links.linkable() {
            let is_real = links.in_instance.get(name).is_some_and(|kind| !kind.is_symlink());
            let has_only_our_links = || {
                fs::entries(&instance.dir.join(name)).is_ok_and(|all| all.iter().all(|it| inventory::is_rule_link(it)))
            };
            if is_real && !links.is_isolated(name) && !(links.is_layered(name) && has_only_our_links()) {
                self.links.push(LinkFinding::InTheWay(entry(name)));
            }
        }
        for name in links.in_instance.keys() {
            if matches!(inventory::kind(name), Kind::Setup | Kind::Unknown)
                && !links.linkable().any(|linkable| linkable == name)
                && !name.to_str().is_some_and(|name| instance.record.rules.was_ever_isolated(name))
                && instance.dir.join(name).exists()
            {
                self.links.push(LinkFinding::OnlyHere(entry(name)));
            }
        }
    }
}

/// The other home that an instance is from, unless its project has one in this home too.
fn unrestored_home(store: &Store, instance: &Instance) -> Option<PathBuf> {
    let home = instance.record.home().filter(|_| !store.has_same_home(instance))?;
    let root = path::rebase(&instance.root, home, &path::resolve(&store.home))?;
    let has_history = !catalog::conversations_in(&instance.dir).is_empty();
    if has_history && store.find(&[Key::Root(&root)]).is_empty() { Some(home.into()) } else { None }
}

/// Each folder from which `--import` would bring conversations of this project, and how many.
pub fn not_imported(ws: Workspace, target: &Target) -> Result<Vec<(PathBuf, usize)>> {
    let instance = choose::plan(ws, target)?.wanted;
    let plans = copies::plans(ws, target, &instance, &PendingCopy::Import(None))?;
    let counts = plans.into_iter().map(|(from, plan)| (from, plan.into_forecast().count(Item::Conversation)));
    Ok(counts.filter(|&(_, count)| count > 0).collect())
}
