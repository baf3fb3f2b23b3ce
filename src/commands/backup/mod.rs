//! `--backup`: all history, in one file.

mod bases;
pub mod mixed_history;
pub mod parts;
mod write;

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::Run;
use super::setup::PackedSetup;
use crate::claude::records;
use crate::disposal::{BackupFile, KeptBackup};
use crate::failure::{ExitStatus, Failure};
use crate::os::{draft, fs};
use crate::resolve::Choice;
use crate::transfer::archive::Output;
use crate::ui::{self, count};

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
    /// Replace an earlier backup even if it holds something that this one lacks
    #[arg(short, long)]
    yes: bool,
}

impl Run for Backup {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        draft::discard_at_interruption()?;
        let cx = super::run::with_history()?;
        let is_streamed = self.file.as_os_str() == "-";
        let file = if is_streamed { Path::new("stdout").into() } else { cx.given_path(&self.file)? };
        if cx.store.confinement.is_some() && self.path.is_none() && !is_streamed && fs::is_file(&file)? {
            let failure = Failure::usage(format!("{} may hold projects that this window does not see", file.display()));
            bail!(failure.hint("give a new file, or the path of the projects to back up"));
        }
        if cx.store.confinement.is_some() && self.setup {
            bail!(
                Failure::usage("--setup would include other projects' rules, which this window may not see")
                    .hint("run it in a terminal outside Claude")
            );
        }
        let place = if is_streamed { None } else { Some(BackupFile::at(&file)?) };
        let projects = cx.projects_at(self.path.as_deref())?;

        let output = if let Some(place) = &place { Output::File(place.draft()?) } else { stdout()? };
        let done = write::run(cx.ws(), output, place.as_ref(), projects, self.setup)?;
        let Some(mut archive) = done.archive else {
            done.tally.reports().for_each(events::tell_exceptions);
            let problem = if is_streamed {
                "the backup on stdout is incomplete, and --restore will refuse it".into()
            } else {
                format!("{} was not written, since it would lack what is named above", file.display())
            };
            bail!(
                Failure::general(problem)
                    .hint("make that readable, or back up only some projects: claudebox --backup FILE PATH")
            );
        };
        let size = archive.size()?;
        let kept = match (archive, place) {
            (Output::File(draft), Some(place)) if self.yes => place.replace_regardless(draft).map(|()| None)?,
            (Output::File(draft), Some(place)) => place.replace(draft)?,
            _ => None,
        };

        let print = |text: String| if is_streamed { ui::print_to_stderr(&text) } else { ui::print(text) };
        print(done.tally.table(&cx))?;
        let (total, status) = done.tally.tell(&cx);
        for file in &done.may_hold_keys {
            ui::warn(format_args!("{} may hold a key, and is in the backup as it is", cx.short(file)));
        }
        let history = if total.added.is_empty() { "no history".into() } else { events::summary(&total) };
        print(format!("Wrote {} ({}): {history}\n", cx.short(&file), ui::size(size)))?;
        print(closing_lines(done.setup.as_ref()))?;
        if let Some(kept) = kept {
            print(kept_lines(&cx, &kept))?;
        }
        Ok(status)
    }
}

fn kept_lines(cx: &Context, KeptBackup { path, only_there }: &KeptBackup) -> String {
    let conversations = only_there.iter().filter(|file| records::conversation_id(file).is_some()).count();
    let what = match (conversations, only_there.first()) {
        (0, Some(file)) => ui::printable(file),
        _ => count(conversations, "conversation"),
    };
    format!(
        "Kept the earlier backup as {}, since the new one lacks all or part of {what}.\n\
         To bring that back: claudebox --restore {}\n\
         To replace an earlier backup whatever it holds, add --yes.\n",
        cx.short(path),
        ui::quote(path)
    )
}

#[expect(clippy::disallowed_methods, reason = "the archive is streamed")]
fn stdout() -> Result<Output> {
    if ui::is_stdout_a_terminal() {
        bail!(Failure::usage("a backup is not written to a terminal").hint("pipe it somewhere, or name a file"));
    }
    let stream = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // The shell has created a redirected file by the umask, which usually lets everyone read it.
    if stream.metadata()?.is_file()
        && let Err(e) = stream.set_permissions(Permissions::from_mode(0o600))
    {
        ui::warn(format_args!("others may be able to read the file on stdout, since its mode cannot be changed: {e}"));
    }
    Ok(Output::Stdout { stream, bytes: 0 })
}

fn closing_lines(setup: Option<&PackedSetup>) -> String {
    let Some(setup) = setup else {
        return "Left out: logins, and the set-up (config, layers, settings, instructions, skills), which --setup adds.\n"
            .into();
    };
    let config = if setup.has_config { "the config and " } else { "" };
    format!(
        "Set-up: {} (with {config}{}), {}, and the names of {}.\n\
         Left out: logins, the keys in Claude's settings, and plugin caches. It may hold other secrets, so keep it private.\n",
        count(setup.files, "file"),
        count(setup.layers, "layer"),
        count(setup.servers, "MCP server"),
        count(setup.plugins, "plugin"),
    )
}
