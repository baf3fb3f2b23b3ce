//! `--export`: history, back to its base.

pub mod copy;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::{DryRun, PATH_OR_INSTANCE, Run};
use crate::failure::ExitStatus;
use crate::launch::env::command_for;
use crate::ownership::ids::Ids;
use crate::ownership::{Projects, Surveyed};
use crate::resolve::Choice;
use crate::resolve::search::Reach;
use crate::store::trash::Reason;
use crate::store::{Instance, Key};
use crate::ui;
use copy::Pass;

#[derive(Args)]
pub struct Export {
    /// A project's folder, or an instance's id from --list
    #[arg(value_name = PATH_OR_INSTANCE, value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
    /// Every instance, and those that --gc has put in the trash
    #[arg(long, conflicts_with = "path_or_id")]
    all: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Export {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let named = self.path_or_id.as_deref().map(|path| cx.given_path(path)).transpose()?;
        let survey = cx.survey(Reach::Thorough, &named.map_or(Projects::All, Projects::At))?;
        if self.all {
            let ids = Ids::of(&cx.store);
            for entry in cx.store.trash()?.iter().filter(|entry| entry.reason().is_ok_and(|it| it == Reason::Removed)) {
                ui::note(format_args!(
                    "left in the trash, since you removed it: claudebox --export {}",
                    ids.of_dir(&entry.dir)
                ));
            }
            let (pass, heading) = if self.dry_run.on { (Pass::DryRun, "Would copy") } else { (Pass::Copy, "Copied") };
            return events::print_tally(&cx, heading, copy::run(&survey, &cx.store.current_dirs()?, pass)?);
        }
        let dir = cx.instance_meant(choice, self.path_or_id.as_deref())?;
        let Surveyed { instance, damage, .. } = survey.at(&dir)?;
        name_the_others(&cx, instance);
        let (base, transfer) = copy::transfer(&survey, instance);
        let base = cx.short(base.dir());
        if self.dry_run.on {
            damage.iter().for_each(ui::warn);
            return events::print_plan(&format!("Would copy to {base}"), transfer.plan());
        }
        events::print_total(&cx, &format!("Copied to {base}"), copy::run(&survey, &[dir], Pass::Copy)?)
    }
}

fn name_the_others(cx: &Context, instance: &Instance) {
    for other in cx.store.find(&[Key::Root(&instance.root)]).iter().filter(|other| other.id != instance.id) {
        if other.record.key.has_same_name_and_base(&instance.record.key) {
            ui::note(format_args!("this path has another instance: claudebox --export {}", other.id));
        } else if other.record.key.has_same_base(&instance.record.key) {
            let command = command_for(other.record.key.name.as_ref());
            ui::note(format_args!("this project has another instance: {command} --export"));
        }
    }
}
