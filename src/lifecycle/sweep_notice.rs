//! Telling a person, at a launch, that Claude is about to delete conversations of this project.

use std::io;
use std::time::{Duration, SystemTime};

use super::event::Event;
use crate::catalog::{Sweep, SweepSources};
use crate::claude::entries::PROJECTS;
use crate::claude::settings::DAY;
use crate::os::{draft, fs};
use crate::store::Instance;

/// In `.claudebox/`. Its mtime is the last look at the conversations' ages.
const CHECKED: &str = "sweep-checked";
/// In `.claudebox/`. Its mtime is the last notice.
const NOTED: &str = "sweep-noted";

/// Looks once a day, and after a copy into the instance. A notice covers the week ahead, so none follows within it.
pub fn check(instance: &Instance, was_changed: bool, now: SystemTime) -> io::Result<Option<Event>> {
    let happened_within = |mark: &str, period: Duration| {
        let time = instance.our_file(mark).metadata().and_then(|it| it.modified());
        time.is_ok_and(|time| fs::time_between(time, now) < period)
    };
    let is_routine = !was_changed && happened_within(CHECKED, DAY);
    if is_routine || happened_within(NOTED, Sweep::NOTICE) || !instance.dir.join(PROJECTS).exists() {
        return Ok(None);
    }
    draft::write(&instance.our_file(CHECKED), b"")?;
    // Settings that cannot be read may well have the key.
    if !matches!(SweepSources::of(instance).chosen(&[&instance.root], &instance.record.rules.layers), Ok(None)) {
        return Ok(None);
    }
    let sweep = Sweep::of(instance.base());
    let conversations = sweep.threatened_in(&instance.dir, now).len();
    if conversations == 0 {
        return Ok(None);
    }
    draft::write(&instance.our_file(NOTED), b"")?;
    Ok(Some(Event::SweepIsNear { sweep, conversations }))
}
