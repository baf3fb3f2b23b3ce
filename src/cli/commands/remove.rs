//! `--remove`: an instance goes to the trash, and does not come back by itself.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueHint};

use super::run::{Run, SEE_LIST};
use crate::cli::context::Context;
use crate::cli::{events, ui};
use crate::failure::Failure;
use crate::lifecycle::Claim;
use crate::model::{Id, Name};
use crate::os::draft;
use crate::ownership::{choose, lookup};
use crate::resolve::{Choice, Wanted};
use crate::store::trash::{Entry, Reason};
use crate::store::{self, Instance, NewerFormat};

#[derive(Args)]
pub struct Remove {
    #[arg(value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
}

impl Run for Remove {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let id = live_instance(&cx, choice, self.path_or_id.as_deref())?;
        let dir = cx.store.instance_dir(id);
        let missing = || Failure::general(format!("there is no instance {id}")).hint(SEE_LIST);
        let claim = Claim::unused(&cx.store, &dir)?.ok_or_else(missing)?;
        let first_id_here = match Instance::load(&dir) {
            Ok(instance) => instance.record.which.in_slot(0).id(&instance.root),
            Err(e) if e.is::<NewerFormat>() => return Err(e),
            Err(_) => id,
        };
        let project = store::recorded_root(&dir).map_or("?".into(), |root| cx.short(&root));
        draft::write(&cx.store.tombstone(first_id_here), b"")?;
        events::tell(&cx, None, claim.trash(Reason::Removed).with_context(|| format!("cannot remove {id}"))?);
        ui::print(format!(
            "Moved {project}'s instance to the trash. To get its history back: claudebox --adopt {id}\n"
        ))?;
        Ok(0)
    }
}

/// The instance that an id names, or that a launch would use at a project's path or else here.
pub fn live_instance(cx: &Context, choice: &Choice, path_or_id: Option<&Path>) -> Result<Id> {
    let Some(word) = path_or_id else { return Ok(choose::plan(cx.ws(), &cx.target(choice)?)?.wanted.id) };
    let name: Option<&Name> = if let Wanted::Named(name) = &choice.instance { Some(name) } else { None };
    if let Some(id) = word.to_str().and_then(Id::parse) {
        return if name.is_none() { Ok(id) } else { bail!(Failure::usage("give a name or an id, not both")) };
    }
    let mut found = lookup::by_path(cx.ws(), &cx.given_path(word)?)?.into_iter();
    let found =
        found.find(|instance| instance.record.which.name.as_ref() == name && Entry::at(&instance.dir).is_none());
    let unknown = || {
        Failure::usage(format!(
            "`{}` is neither an instance's id nor the path of a project that has one",
            word.display()
        ))
    };
    Ok(found.ok_or_else(|| unknown().hint(SEE_LIST))?.id)
}
