//! `--backup`: all history, in one file.

mod bases;
pub mod mixed_history;
pub mod parts;
mod write;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::events;
use super::run::Run;
use super::setup::PackedSetup;
use crate::disposal::BackupFile;
use crate::failure::{ExitStatus, Failure};
use crate::os::draft;
use crate::resolve::Choice;
use crate::ui::{self, count};
use write::BackupPlace;

#[derive(Args)]
pub struct Backup {
    /// The file to write, or - for stdout
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// Only the projects at or under this folder
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// Also the config, the layers, and your settings, instructions, skills, hooks and servers
    #[arg(long)]
    setup: bool,
}

impl Run for Backup {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        draft::discard_at_interruption()?;
        let cx = super::run::with_history()?;
        let is_streamed = self.file.as_os_str() == "-";
        let file = if is_streamed { Path::new("stdout").into() } else { cx.given_path(&self.file)? };
        if cx.store.confinement.is_some() && self.path.is_none() && !is_streamed && file.is_file() {
            let failure = Failure::usage(format!("{} may hold projects that this window does not see", file.display()));
            bail!(failure.hint("give a new file, or the path of the projects to back up"));
        }
        if cx.store.confinement.is_some() && self.setup {
            bail!(Failure::usage("the set-up has other projects' rules and layers").hint("run it outside Claude"));
        }
        let place = if is_streamed { stdout()? } else { BackupPlace::File(BackupFile::at(&file)?) };
        let projects = cx.projects_at(self.path.as_deref())?;

        let done = write::run(cx.ws(), place, projects, self.setup)?;
        let Some(size) = done.size else {
            done.tally.reports().for_each(events::tell_exceptions);
            let problem = if is_streamed {
                "what went to stdout is no whole backup, and --restore will refuse it".into()
            } else {
                format!("{} was not written, since it would not be whole", file.display())
            };
            bail!(Failure::general(problem).hint("mend that, or back up other projects by their path"));
        };

        let print = |text: String| if is_streamed { ui::print_to_stderr(&text) } else { ui::print(text) };
        print(done.tally.table(&cx))?;
        let (total, status) = done.tally.tell(&cx);
        let history = if total.added.is_empty() { "no history".into() } else { events::summary(&total) };
        print(format!("Wrote {} ({}): {history}\n", cx.short(&file), ui::size(size)))?;
        print(closing_lines(done.setup.as_ref()))?;
        Ok(status)
    }
}

#[expect(clippy::disallowed_methods, reason = "the archive is streamed")]
fn stdout() -> Result<BackupPlace> {
    if ui::is_stdout_a_terminal() {
        bail!(Failure::usage("a backup is not written to a terminal").hint("pipe it somewhere, or name a file"));
    }
    Ok(BackupPlace::Stdout(io::stdout().as_fd().try_clone_to_owned()?.into()))
}

fn closing_lines(setup: Option<&PackedSetup>) -> String {
    let Some(setup) = setup else {
        return "Left out: logins, and the set-up (config, layers, settings, instructions, skills), which --setup adds.\n"
            .into();
    };
    let config = if setup.has_config { "the config and " } else { "" };
    format!(
        "Set-up: {} (with {config}{}), {}, and the names of {}.\n\
         Left out: logins, API keys and plugin caches. Settings may hold other secrets, so keep it private.\n",
        count(setup.files, "file"),
        count(setup.layers, "layer"),
        count(setup.servers, "MCP server"),
        count(setup.plugins, "plugin"),
    )
}
