//! `--export`: history, back to its base.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::remove::live_instance;
use super::run::{DryRun, Run, SEE_LIST};

use crate::cli::context::Context;
use crate::cli::{events, ui};
use crate::failure::Failure;
use crate::launch::env::command_for;
use crate::ownership::lookup;
use crate::resolve::Choice;
use crate::store::trash::Reason;
use crate::store::{Instance, Key};
use crate::tasks::export;

#[derive(Args)]
pub struct Export {
    #[arg(value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
    /// Every instance, and the trash that a launch would bring back
    #[arg(long, conflicts_with = "path_or_id")]
    all: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Export {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<u8> {
        let (cx, dry_run) = (Context::load()?, self.dry_run.on);
        if self.all {
            for entry in cx.store.trash()?.iter().filter(|entry| entry.reason().is_ok_and(|it| it == Reason::Removed)) {
                ui::note(format_args!("left in the trash, since you removed it: claudebox --export {}", entry.id));
            }
            let tally = export::run(cx.ws(), &cx.store.current_dirs()?, dry_run);
            return events::print_tally(&cx, if dry_run { "Would copy" } else { "Copied" }, tally);
        }
        let by_id = self.path_or_id.iter().map(|word| lookup::by_id(cx.ws(), word)).next().transpose()?;
        let dir = match by_id.into_iter().flatten().next() {
            Some(dir) => dir,
            None => cx.store.instance_dir(live_instance(&cx, choice, self.path_or_id.as_deref())?),
        };
        if !dir.is_dir() {
            bail!(Failure::general("there is no instance to export").hint(SEE_LIST));
        }
        let instance = lookup::salvage(cx.ws(), &dir)?;
        for other in cx.store.find(&[Key::Root(&instance.root)]) {
            if other.id != instance.id && other.record.which.has_same_name_and_base(&instance.record.which) {
                ui::note(format_args!("this path has another instance: claudebox --export {}", other.id));
            } else if other.id != instance.id && other.record.which.has_same_base(&instance.record.which) {
                let command = command_for(other.record.which.name.as_ref());
                ui::note(format_args!("this project has another instance: {command} --export"));
            }
        }
        let base = cx.short(export::destination(cx.ws(), &instance).0.base.dir());
        if dry_run {
            Instance::load(&dir).err().into_iter().for_each(ui::warn);
            return events::print_plan(&format!("Would copy to {base}"), export::plan(cx.ws(), &instance).1);
        }
        events::print_total(&cx, &format!("Copied to {base}"), export::run(cx.ws(), &[dir], false))
    }
}
