//! Bringing along how long Claude keeps history. Without that, its first launch would sweep what has been restored.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;

use super::destination;
use super::piece::Piece;
use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{DAY, SWEEP_KEY, Settings};
use crate::commands::context::Context;
use crate::commands::keep_history::write_days;
use crate::commands::run::DryRun;
use crate::failure::ExitStatus;
use crate::os::fs;
use crate::resolve::Project;
use crate::ui::{self, count};

/// Gives each base the longest period that was chosen where its pieces came from. Returns the bases that got one, or would.
pub fn bring(cx: &Context, pieces: &[Piece], dry_run: &DryRun) -> Result<(Vec<Base>, ExitStatus)> {
    let mut longest = BTreeMap::<Base, u64>::new();
    for piece in pieces {
        let Some(days) = piece.part.sweep_days else { continue };
        let target = destination::target(cx.ws(), piece, Project::absent(&piece.root, &cx.resolver.config))?;
        longest.entry(target.key.base).and_modify(|longest| *longest = days.max(*longest)).or_insert(days);
    }
    let (mut changed, mut status) = (Vec::new(), ExitStatus::Success);
    for (base, days) in longest {
        match set(cx, &base, days, dry_run) {
            Ok(true) => changed.push(base),
            Ok(false) => {}
            Err(e) => {
                let (file, period) = (cx.short(&base.dir().join(SETTINGS)), count(days as usize, "day"));
                ui::warn(format_args!("the backup's history was kept for {period}, and that cannot be set here: {e}"));
                ui::hint(format_args!("before the next launch, put \"{SWEEP_KEY}\": {days} in {file}"));
                status = status.and(ExitStatus::failure_if(!fs::is_unusable(&e)));
            }
        }
    }
    Ok((changed, status))
}

/// Sets the period unless someone has, and returns whether it did or would. A period that is shorter than Claude's own
/// is only named, since it would delete this machine's history too.
fn set(cx: &Context, base: &Base, days: u64, dry_run: &DryRun) -> io::Result<bool> {
    let file = base.dir().join(SETTINGS);
    let (shown, period) = (cx.short(&file), count(days as usize, "day"));
    let settings = Settings::read(&file)?;
    if settings.0.contains_key(SWEEP_KEY) || ManagedPolicy::read(&[base.dir()]).setting(SWEEP_KEY).is_some() {
        return Ok(false);
    }
    if days < settings.sweep_after().as_secs() / DAY.as_secs() {
        ui::print(format!(
            "The backup's history was kept for only {period}. For the same here: claudebox --keep-history {days}\n"
        ))?;
        return Ok(false);
    }
    if !dry_run.on {
        write_days(&file, days)?;
    }
    let verb = if dry_run.on { "Would set" } else { "Set" };
    ui::print(format!(
        "{verb} {SWEEP_KEY} in {shown}, so that Claude keeps history for {period}, as it did before.\n"
    ))?;
    Ok(true)
}
