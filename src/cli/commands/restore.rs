//! `--restore`: a backup, a copied store or a config dir, merged into this store.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::run::{DryRun, Run};
use crate::cli::context::Context;
use crate::cli::events;
use crate::failure::Failure;
use crate::model::Rename;
use crate::os::path;
use crate::resolve::Choice;
use crate::tasks::restore;

#[derive(Args)]
pub struct Restore {
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// What was at or under OLD is now at NEW. May be repeated
    #[arg(long, value_name = "OLD=NEW", value_hint = ValueHint::Other)]
    map: Vec<OsString>,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Restore {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let renames = self.map.iter().map(|pair| rename(&cx, pair)).collect::<Result<Vec<_>>>()?;
        let tally = restore::run(cx.ws(), &cx.given_path(&self.file)?, &renames, self.dry_run.on)?;
        events::print_tally(&cx, if self.dry_run.on { "Would restore" } else { "Restored" }, tally)
    }
}

/// A path may hold `=` too, so one before `/` or `~` is preferred.
fn rename(cx: &Context, pair: &OsString) -> Result<Rename> {
    let bytes = pair.as_encoded_bytes();
    let at = [&b"=/"[..], b"=~", b"="].iter().find_map(|sign| memchr::memmem::find(bytes, sign));
    let (old, new) = at.map_or((&[][..], &[][..]), |at| (&bytes[..at], &bytes[at + 1..]));
    let from = path::tidy(&path::expand(&path::from_bytes(old.into()), &cx.store.home));
    if !from.is_absolute() || new.is_empty() {
        bail!(Failure::usage(format!("--map takes OLD=NEW with an absolute OLD, not `{}`", pair.display())));
    }
    Ok(Rename { from, to: path::resolve(&cx.given_path(&path::from_bytes(new.into()))?) })
}
