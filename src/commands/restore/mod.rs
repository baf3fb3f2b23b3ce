//! `--restore`: a backup, a copied store or a config dir, merged into this store.

mod apply;
mod cautions;
mod copied;
mod destination;
mod piece;
mod retention;
mod source;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueHint};

use super::context::Context;
use super::run::{DryRun, Run, Yes};
use super::setup::install;
use super::tally::Tally;
use crate::failure::{ExitStatus, Failure};
use crate::model::Rename;
use crate::os::{draft, fs, path};
use crate::resolve::config::Config;
use crate::resolve::{Choice, foreign_path};
use crate::ui;
use piece::Piece;
use source::RestoreSource;

#[derive(Args)]
pub struct Restore {
    /// The file or folder to read, or - for stdin
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// What was at or under OLD, which may be a Windows path, is now at NEW. May be repeated
    #[arg(long, value_name = "OLD=NEW", value_hint = ValueHint::Other)]
    map: Vec<OsString>,
    /// Also add the config, layers and set-up that this machine lacks; lists them and asks first
    #[arg(long)]
    setup: bool,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    yes: Yes,
}

impl Run for Restore {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        draft::discard_at_interruption()?;
        let mut cx = Context::without_config()?;
        // CLAUDEBOX_CONFIG may name the very file that is to be restored.
        if !self.setup || fs::exists(&Config::path(&cx.resolver.env, &cx.store.home))? {
            cx.load_config()?;
        }
        let renames = self.map.iter().map(|pair| rename(&cx, pair)).collect::<Result<Vec<_>>>()?;
        let source = self.open(&cx)?;

        let mut setup = None;
        if self.setup {
            setup = source.plan_setup(cx.ws(), &renames).with_context(|| source.failure())?;
        }
        let mut status = ExitStatus::Success;
        match &mut setup {
            Some(plan) => status = install::carry_out(&mut cx, plan, &self.dry_run, &self.yes)?,
            None if self.setup => {
                ui::warn("only a backup that was made with --setup has a set-up, so this restores only the history");
            }
            None => {}
        }
        super::run::catch_up(&cx);
        let mut tally = Tally::default();
        let pieces = source.pieces(cx.ws(), &renames, &mut tally).with_context(|| source.failure())?;
        check_relative_renames(&renames, &pieces)?;
        // The period comes first, so that no restore that is cut short leaves history to the sweep.
        let (with_new_period, status_of_periods) = retention::bring(&cx, &pieces, &self.dry_run)?;
        let mut tally = apply::run(cx.ws(), pieces, tally, self.dry_run.on)?;
        tally.threatened.retain(|base, _| !(self.dry_run.on && with_new_period.contains(base)));
        let heading = if self.dry_run.on { "Would restore" } else { "Restored" };
        status = status.and(status_of_periods).and(tally.print(&cx, heading)?);
        match &setup {
            Some(plan) => install::print_next_steps(&cx, plan, &self.file)?,
            None if source.has_setup() => ui::print("Left out: the set-up that it holds, which --setup adds.\n")?,
            None => {}
        }
        Ok(status)
    }
}

impl Restore {
    fn open(&self, cx: &Context) -> Result<RestoreSource> {
        if self.file.as_os_str() != "-" {
            return RestoreSource::at(cx.ws(), &cx.given_path(&self.file)?);
        }
        if io::stdin().is_terminal() {
            bail!(Failure::usage("a backup is not read from a terminal").hint("pipe it in, or name a file"));
        }
        RestoreSource::unpack(cx.ws(), Path::new("stdin"), io::stdin().lock())
    }
}

/// A path may hold `=` too, so one before `/` or `~` is preferred.
fn rename(cx: &Context, pair: &OsString) -> Result<Rename> {
    let bytes = pair.as_encoded_bytes();
    let at = [&b"=/"[..], b"=~", b"="].iter().find_map(|sign| memchr::memmem::find(bytes, sign));
    let Some(at) = at.filter(|&at| at > 0 && at + 1 < bytes.len()) else {
        bail!(Failure::usage(format!("--map takes OLD=NEW, not `{}`", pair.display())));
    };
    let old = path::tidy(&path::expand(&path::from_bytes(bytes[..at].into()), &cx.store.home));
    let new = cx.given_path(&path::from_bytes(bytes[at + 1..].into()))?;
    Ok(Rename { from: foreign_path::stand_in(&old), to: path::resolve(&new) })
}

/// A relative OLD is most likely a slip, unless the history has such a path.
fn check_relative_renames(renames: &[Rename], pieces: &[Piece]) -> Result<()> {
    for Rename { from, .. } in renames {
        if let Ok(old) = from.strip_prefix(foreign_path::UNPLACED)
            && !pieces.iter().any(|piece| piece.was_under(from))
        {
            let message =
                format!("--map takes OLD=NEW with an absolute OLD, and no history is under `{}`", old.display());
            bail!(Failure::usage(message).hint("a Windows path needs single quotes around it"));
        }
    }
    Ok(())
}
