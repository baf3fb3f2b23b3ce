//! `--backup`: all history, in one file.

mod bases;
pub mod parts;
mod write;

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::Run;
use crate::claude::records;
use crate::disposal::{BackupFile, KeptBackup};
use crate::failure::{ExitStatus, Failure};
use crate::os::{draft, fs};
use crate::resolve::Choice;
use crate::ui::{self, count};

const LEFT_OUT: &str =
    "Left out: logins, and the set-up (config, layers, settings, instructions, skills), which --setup adds.";
const LEFT_OUT_OF_SETUP: &str = "Left out: logins, the keys in Claude's settings, and plugin caches. It may hold other secrets, so keep it private.";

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
        let file = if self.file.as_os_str() == "-" { None } else { Some(cx.given_path(&self.file)?) };
        if cx.store.confinement.is_some() {
            self.check_in_confined_window(file.as_deref())?;
        }
        let place = file.as_deref().map(BackupFile::at).transpose()?;
        let projects = cx.projects_at(self.path.as_deref())?;
        let mut draft = place.as_ref().map(BackupFile::draft).transpose()?;
        let output: &mut dyn Write = if let Some(draft) = &mut draft { draft } else { &mut stdout()? };
        let (tally, setup) = write::run(&cx, output, place.as_ref(), projects, self.setup)?;
        if tally.has_failed() {
            tally.reports().for_each(events::tell_exceptions);
            let failure = Failure::general(match file {
                Some(file) => format!("{} was not written, since it would lack what is named above", file.display()),
                None => "the backup on stdout is incomplete, and --restore will refuse it".into(),
            });
            bail!(failure.hint("make that readable, or back up only some projects: claudebox --backup FILE PATH"));
        }

        let mut written = String::from("stdout");
        let mut kept = None;
        if let (Some(file), Some(place), Some(draft)) = (&file, place, draft) {
            written = format!("{} ({})", cx.short(file), ui::size(fs_err::metadata(draft.path())?.len()));
            if self.yes {
                place.replace_regardless(draft)?;
            } else {
                kept = place.replace(draft)?;
            }
        }
        let print = |text: String| if file.is_some() { ui::print(text) } else { ui::print_to_stderr(&text) };
        print(tally.table(&cx))?;
        let (total, status) = tally.tell(&cx);
        let history = if total.added.is_empty() { "no history".into() } else { events::summary(&total) };
        print(format!("Wrote {written}: {history}\n"))?;
        print(match setup {
            Some(summary) => format!("Set-up: {summary}.\n{LEFT_OUT_OF_SETUP}\n"),
            None => format!("{LEFT_OUT}\n"),
        })?;
        if let Some(kept) = kept {
            print(kept_lines(&cx, &kept))?;
        }
        Ok(status)
    }
}

impl Backup {
    fn check_in_confined_window(&self, file: Option<&Path>) -> Result<()> {
        if let Some(file) = file
            && self.path.is_none()
            && fs::is_file(file)?
        {
            let failure = Failure::usage(format!("{} may hold projects that this window does not see", file.display()));
            bail!(failure.hint("give a new file, or the path of the projects to back up"));
        }
        if self.setup {
            let failure = Failure::usage("--setup would include other projects' rules, which this window may not see");
            bail!(failure.hint("run it in a terminal outside Claude"));
        }
        Ok(())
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
fn stdout() -> Result<fs_err::File> {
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
    Ok(fs_err::File::from_parts(stream, "stdout"))
}
