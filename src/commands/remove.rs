//! `--remove`: an instance goes to the trash, and does not come back by itself.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, ValueHint};

use super::events;
use super::run::{PATH_OR_INSTANCE, Run};
use crate::catalog::salvage::salvage;
use crate::failure::ExitStatus;
use crate::lifecycle::{Hold, discard};
use crate::ownership::ids::Ids;
use crate::resolve::Choice;
use crate::store::trash::Reason;
use crate::ui;

#[derive(Args)]
pub struct Remove {
    /// A project's folder, or an instance's id from --list
    #[arg(value_name = PATH_OR_INSTANCE, value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
}

impl Run for Remove {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let dir = cx.instance_meant(choice, self.path_or_id.as_deref())?;
        let hold = Hold::unused(&cx.store, &dir)?;
        let hold = hold.with_context(|| format!("{} has just been moved; run this again", dir.display()))?;
        let instance = salvage(&cx.store, &cx.resolver, &dir)?.instance;
        let place = if instance.is_in_trash() { dir.clone() } else { cx.store.place_in_trash(&dir) };
        let happened = discard::trash(cx.ws(), hold, Reason::Removed);
        events::tell(&cx, None, happened.with_context(|| format!("cannot remove {}", instance.id))?);
        let project = cx.short(&instance.root);
        let named = instance.record.key.name.map(|name| format!(" {name}")).unwrap_or_default();
        let id = Ids::of(&cx.store).of_dir(&place);
        ui::print(format!(
            "Moved {project}'s instance{named} to the trash. To get its history back: claudebox --adopt {id}\n"
        ))?;
        Ok(ExitStatus::Success)
    }
}
