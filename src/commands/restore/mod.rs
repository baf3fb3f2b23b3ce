//! `--restore`: a backup, a copied store or a config dir, merged into this store.

mod apply;
mod cautions;
mod destination;
mod pieces;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueHint};

use super::context::Context;
use super::run::{DryRun, Run, Yes};
use super::setup::{SetupPlan, install};
use crate::failure::{ExitStatus, Failure};
use crate::model::Rename;
use crate::os::draft::{self, DraftFolder};
use crate::os::{fs, path};
use crate::resolve::config::Config;
use crate::resolve::{Choice, Workspace, foreign_path};
use crate::transfer::archive::{self, Manifest};
use crate::ui;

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
        if !self.setup || Config::path(&cx.resolver.env, &cx.store.home).exists() {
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
        let tally = apply::run(cx.ws(), &source, &renames, self.dry_run.on)?;
        status = status.and(tally.print(&cx, if self.dry_run.on { "Would restore" } else { "Restored" })?);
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

/// What `--restore` was given, as a folder on disk.
struct RestoreSource {
    /// The path that the user gave, or `stdin`.
    name: PathBuf,
    dir: PathBuf,
    /// A copied store or config dir has none.
    manifest: Option<Manifest>,
    _unpacked: Option<DraftFolder>,
}

impl RestoreSource {
    fn at(ws: Workspace, path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::new(path, path::resolve(path), None);
        }
        let (file, metadata) = fs::open(path).with_context(|| failure(path))?;
        ws.progress.as_one("unpacking", metadata.len(), |_| Self::unpack(ws, path, ws.progress.reading(file)))
    }

    fn unpack(ws: Workspace, name: &Path, content: impl Read) -> Result<Self> {
        let unpacked = archive::unpack(content, &ws.store.dir).with_context(|| failure(name))?;
        Self::new(name, unpacked.path().into(), Some(unpacked))
    }

    fn new(name: &Path, dir: PathBuf, unpacked: Option<DraftFolder>) -> Result<Self> {
        let (dir, manifest) = match Manifest::find(&dir).with_context(|| failure(name))? {
            Some((dir, manifest)) => (dir, Some(manifest)),
            None => (dir, None),
        };
        Ok(Self { name: name.into(), dir, manifest, _unpacked: unpacked })
    }

    fn has_setup(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.setup.is_some())
    }

    /// `None` if it holds no set-up.
    fn plan_setup(&self, ws: Workspace, given: &[Rename]) -> Result<Option<SetupPlan>> {
        let Some(setup) = self.manifest.as_ref().and_then(|manifest| manifest.setup.as_ref()) else { return Ok(None) };
        let renames = setup.homes.iter().flat_map(|home| pieces::renames(ws, home, given)).collect();
        SetupPlan::new(ws, &self.dir, setup, renames).map(Some)
    }

    /// The start of any error message about this source.
    fn failure(&self) -> String {
        failure(&self.name)
    }
}

fn failure(name: &Path) -> String {
    format!("nothing was restored from {}", name.display())
}
