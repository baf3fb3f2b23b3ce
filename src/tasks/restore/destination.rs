//! The instance that a piece of a backup goes into. All of it goes into the store, and none into a base.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::source::Piece;
use crate::claude::Base;
use crate::lifecycle::prepare::Opened;
use crate::lifecycle::{Event, create, locks, prepare};
use crate::model::Lineage;
use crate::os::lock::Access;
use crate::ownership::choose;
use crate::ownership::choose::Preparation;
use crate::resolve::{BaseSource, Project, Target, Workspace};
use crate::store::trash::Entry;
use crate::store::{Instance, Key, Which};

pub enum Destination {
    /// Whichever instance a launch in the project would get.
    Project(Box<(Target, Preparation)>),
    /// The project is not here, or another is at its path. The instance may not exist yet.
    Waiting(Box<Instance>),
}

impl Destination {
    /// A piece is taken for the project at its root unless their remotes differ, since a repository without
    /// one is often made afresh. One that another project had superseded there has to prove it.
    pub fn of(ws: Workspace, piece: &Piece, is_superseded: bool) -> Result<Self> {
        let lineage = piece.part.lineage.as_ref();
        let is_the_project = |project: &Project| match is_superseded {
            true => lineage.is_some_and(|then| project.descends_from(then)),
            false => !project.conflicts_with(lineage),
        };
        if let Some(project) = piece.root.is_dir().then(|| ws.resolver.project_at(&piece.root)).filter(is_the_project) {
            let target = target(ws, piece, project);
            let plan = choose::plan(ws, &target)?;
            return Ok(Self::Project((target, plan).into()));
        }
        let target = target(ws, piece, Project::absent(&piece.root, &ws.resolver.config));
        let mut here = ws.store.find(&[Key::Root(&piece.root)]);
        here.retain(|other| other.record.which.has_same_name_and_base(&target.which));
        let commit = |lineage: Option<&Lineage>| lineage.map(|lineage| lineage.commit.clone());
        let fitting = || here.iter().filter(|other| !Lineage::conflict(lineage, other.record.seen.lineage.as_ref()));
        let very_same = fitting().find(|other| commit(other.record.seen.lineage.as_ref()) == commit(lineage));
        let likely =
            || fitting().filter(|_| !is_superseded && !piece.root.is_dir()).max_by_key(|it| it.last_launched());
        let instance = very_same.or_else(likely).cloned().unwrap_or_else(|| {
            let mut new = choose::new_instance(ws, &target, &here, &[]);
            (new.record.seen.lineage, new.record.seen.is_waiting) = (lineage.cloned(), true);
            new
        });
        Ok(Self::Waiting(instance.into()))
    }

    /// As it is now, which may be in the trash or nowhere.
    pub fn instance(&self) -> &Instance {
        match self {
            Self::Project(found) => found.1.recorded.as_ref().unwrap_or(&found.1.wanted),
            Self::Waiting(instance) => instance,
        }
    }

    pub fn open(self, ws: Workspace, piece: &Piece, events: &mut Vec<Event>) -> Result<Opened> {
        let wanted = match self {
            Self::Project(found) => return prepare::open(ws, &found.0, found.1, events),
            Self::Waiting(wanted) => wanted,
        };
        if !wanted.dir.exists() && create::create_waiting(ws, &wanted)? {
            // Of several that wait at one root, a launch takes the latest.
            wanted.set_last_launched(UNIX_EPOCH + Duration::from_secs(piece.part.last_launched.into()))?;
        }
        let lock = locks::wait_for(&wanted.dir, Access::Exclusive, ws.progress)?;
        let lock = lock.with_context(|| format!("{} has just been moved; run this again", wanted.dir.display()))?;
        Entry::at(&wanted.dir).map_or(Ok(()), |entry| ws.store.restore(&entry))?;
        let mut instance = Instance::load(&ws.store.instance_dir(wanted.id))?;
        if !instance.record.seen.is_waiting && instance.is_root_gone()? {
            instance.record.seen.is_waiting = true;
            instance.save_record()?;
        }
        Ok(Opened { was_changed: instance.dir != wanted.dir, instance, lock })
    }
}

/// The piece keeps a custom base if that is a config dir here too, and no rule says otherwise.
fn target(ws: Workspace, piece: &Piece, project: Project) -> Target {
    let Which { name, temp, base, spelling, .. } = &piece.part.which;
    let usual = Target::usual(ws.resolver, ws.store, project).named(name.clone(), *temp);
    let (Base::Custom(dir), false) = (base, usual.base_source == BaseSource::Rule) else { return usual };
    let (base, spelling) = (Base::custom(&piece.map.apply(dir)), piece.map.apply(spelling));
    let is_a_base = base.dir().is_absolute() && base.state_file().is_file() && !ws.store.holds_base(base.dir());
    let spelling = if Base::custom(&spelling) == base { spelling } else { base.dir().into() };
    if is_a_base { usual.like(&Which { base, spelling, ..usual.which.clone() }) } else { usual }
}
