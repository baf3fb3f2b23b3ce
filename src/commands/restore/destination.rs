//! The instance that a piece of a backup goes into. All of it goes into the store, and none into a base.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::piece::Piece;
use crate::claude::Base;
use crate::commands::setup;
use crate::lifecycle::prepare::{self, Opened};
use crate::lifecycle::{Event, create};
use crate::model::Scope;
use crate::os::fs;
use crate::ownership::choose::{self, Preparation};
use crate::ownership::{Sighting, Survey, Whereabouts};
use crate::resolve::{BaseSource, PathMap, Project, Target, Workspace};
use crate::store::{Instance, InstanceKey, Key};

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Destination {
    /// Whichever instance a launch in the project would get.
    Project { target: Target, plan: Preparation },
    /// The project is not here, or another is at its path. The instance may not exist yet.
    Waiting(Instance),
}

impl Destination {
    /// A piece goes to a project only on proof. Its map is extended by the moves since the backup.
    pub fn of(survey: &Survey, piece: &mut Piece) -> Result<Self> {
        let ws = survey.ws;
        let project = match survey.locate(piece.sighting())? {
            Whereabouts::Found(project) => {
                piece.map = piece.map.clone().then(PathMap::since(&piece.root, &piece.seen, &project));
                Some(project)
            }
            // The project has another scope here.
            Whereabouts::Absorbed(project) => {
                let was_a_folder = piece.seen.lineage.is_none() && project.settings.scope() == Scope::Path;
                Some(project).filter(|project| was_a_folder || piece.sighting().is_succeeded_by(project))
            }
            Whereabouts::Displaced | Whereabouts::Gone => None,
        };
        if let Some(project) = project {
            let target = target(ws, piece, project)?;
            let plan = choose::plan(ws, &target)?;
            return Ok(Self::Project { target, plan });
        }
        let target = target(ws, piece, Project::absent(&piece.root, &ws.resolver.config))?;
        let mut here = ws.store.find(&[Key::Root(&piece.root)]);
        here.retain(|other| other.record.key.has_same_name_and_base(&target.key));
        for other in &here {
            let sighting = Sighting::of(ws.store, other);
            let is_its_own =
                piece.sighting().agrees_with(sighting) || (piece.seen.goes_by_path && other.record.seen.is_waiting);
            if is_its_own && survey.locate(sighting)?.project().is_none() {
                let moves = PathMap::new(piece.seen.moved_checkouts(&other.record.seen));
                piece.map = piece.map.clone().then(moves);
                return Ok(Self::Waiting(other.clone()));
            }
        }
        let mut new = choose::new_instance(ws, &target)?;
        new.record.seen = piece.seen.clone();
        Ok(Self::Waiting(new))
    }

    /// The instance may be in the trash, or not exist yet.
    pub fn instance(&self) -> &Instance {
        match self {
            Self::Project { plan, .. } => plan.recorded.as_ref().unwrap_or(&plan.wanted),
            Self::Waiting(instance) => instance,
        }
    }

    pub fn open(self, ws: Workspace, piece: &Piece, events: &mut Vec<Event>) -> Result<Opened> {
        let wanted = match self {
            Self::Project { target, plan } => return prepare::open_to_change(ws, &target, plan, events),
            Self::Waiting(wanted) => wanted,
        };
        if !fs::exists(&wanted.dir)? && create::create_waiting(ws, &wanted)? {
            // Of several that wait at one root, a launch takes the latest.
            wanted.set_last_launched(UNIX_EPOCH + Duration::from_secs(piece.part.last_launched.into()))?;
        }
        let mut opened = prepare::open_absent(ws, &wanted)?;
        if !opened.instance.record.seen.is_waiting && !fs::is_dir(&opened.instance.root)? {
            opened.instance.record.seen.is_waiting = true;
            opened.instance.save_record()?;
        }
        Ok(opened)
    }

    pub fn project(&self, ws: Workspace) -> Project {
        match self {
            Self::Project { target, .. } => target.project.clone(),
            Self::Waiting(instance) => Project::absent(&instance.root, &ws.resolver.config),
        }
    }
}

/// The piece keeps a custom base, and so its login, if that can be a base here and no rule says otherwise.
pub fn target(ws: Workspace, piece: &Piece, project: Project) -> io::Result<Target> {
    let InstanceKey { name, temp, spelling, .. } = &piece.part.key;
    let usual = Target::usual(ws.resolver, ws.store, project).named(name.clone(), *temp);
    let dir = match piece.custom_base() {
        Some(dir) if usual.base_source != BaseSource::Rule && setup::may_be_a_base(ws.store, &dir)? => dir,
        _ => return Ok(usual),
    };
    let base = Base::custom(&dir);
    let spelling = piece.map.apply(spelling);
    let spelling = if Base::custom(&spelling) == base { spelling } else { base.dir().into() };
    Ok(usual.like(&InstanceKey { base, spelling, ..usual.key.clone() }))
}
