//! Bringing along how long Claude keeps history. Without that, its first launch would sweep what has been restored.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use anyhow::Result;

use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{DAY, SWEEP_KEY, Settings};
use crate::commands::context::Context;
use crate::commands::keep_history::write_days;
use crate::failure::ExitStatus;
use crate::os::fs;
use crate::ui::{self, count};

/// For each base that a restore has history for, the longest period that was chosen where that came from.
pub type Periods = BTreeMap<Base, u64>;

/// Sets the period unless someone has, and returns whether it did or would. A period that is shorter than Claude's own
/// is only named, since it would delete this machine's history too.
pub fn set(cx: &Context, base: &Base, days: u64, dry_run: bool, status: &mut ExitStatus) -> Result<bool> {
    let file = base.dir().join(SETTINGS);
    let (shown, period) = (cx.short(&file), count(days as usize, "day"));
    let mut warn = |e: std::io::Error| {
        ui::warn(format_args!("the backup's history was kept for {period}, and that cannot be set here: {e}"));
        ui::hint(format_args!("before the next launch, put \"{SWEEP_KEY}\": {days} in {shown}"));
        *status = status.and(ExitStatus::failure_if(!fs::is_denied(&e) && e.kind() != ErrorKind::InvalidData));
        Ok(false)
    };
    let settings = match Settings::read(&file) {
        Ok(settings) => settings,
        Err(e) => return warn(e),
    };
    if settings.0.contains_key(SWEEP_KEY) || ManagedPolicy::read(&[base.dir()]).setting(SWEEP_KEY).is_some() {
        return Ok(false);
    }
    if days < settings.sweep_after().as_secs() / DAY.as_secs() {
        ui::print(format!(
            "The backup's history was kept for only {period}. For the same here: claudebox --keep-history {days}\n"
        ))?;
        return Ok(false);
    }
    if !dry_run && let Err(e) = write_days(&file, days) {
        return warn(e);
    }
    let verb = if dry_run { "Would set" } else { "Set" };
    ui::print(format!(
        "{verb} {SWEEP_KEY} in {shown}, so that Claude keeps history for {period}, as it did before.\n"
    ))?;
    Ok(true)
}
