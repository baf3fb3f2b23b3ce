//! `--backup`: all history, in one file.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::run::Run;
use crate::cli::context::{self, Context};
use crate::cli::{events, ui};
use crate::failure::Failure;
use crate::resolve::Choice;
use crate::tasks::backup;

#[derive(Args)]
pub struct Backup {
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// Only the projects at or under this folder
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
}

impl Run for Backup {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let file = cx.given_path(&self.file)?;
        if cx.store.confinement.is_some() && self.path.is_none() && file.is_file() {
            let failure = Failure::usage(format!("{} may hold projects that this window does not see", file.display()));
            bail!(failure.hint("give a new file, or the path of the projects to back up"));
        }
        let projects = cx.projects_at(self.path.as_deref())?;
        let (tally, size) = backup::run(cx.ws(), &file, &projects, context::cwd().ok().as_deref())?;
        let Some(size) = size else {
            tally.reports().for_each(events::tell_exceptions);
            let failure = Failure::general(format!("{} was not written, since it would not be whole", file.display()));
            bail!(failure.hint("mend that, or back up other projects by their path"));
        };
        events::print_tally(&cx, &format!("Wrote {} ({})", cx.short(&file), ui::size(size)), tally)
    }
}
