//! An instance's life: built, opened, moved with its project, and taken away.
//!
//! An instance's folder is its lock. A launch holds it shared until its window is on record, and
//! whatever takes an instance away holds it exclusively while it checks for windows, so the two never
//! cross. Where several locks are held, they are taken in this order: a source instance, the
//! destination, the store, Claude's own. An errand takes its source second, with a wait that times out.

mod create;
pub mod errand;
pub mod fill;
pub mod moves;
mod open;
pub mod prune;
mod retire;
pub mod status;
mod sweep;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

pub use open::{Opened, open};
pub use retire::Claim;
pub use sweep::sweep;

use crate::context::Context;
use crate::os::lock::{Access, Lock, Patience};
use crate::store::instance::{Instance, Meta};
use crate::ui;

/// Waits for as long as it takes, since another launch may be copying a long history.
fn await_lock(dir: &Path, access: Access) -> io::Result<Option<Lock>> {
    match Lock::take(dir, access, &Patience::of(Duration::from_secs(10))) {
        Err(e) if e.kind() == ErrorKind::WouldBlock => {
            ui::note(format_args!("waiting for another claudebox to finish with {}", dir.display()));
            Lock::take(dir, access, &Patience::of(Duration::MAX))
        }
        other => other,
    }
}

/// Changes an instance's record as it is now on disk.
fn amend(cx: &Context, instance: &Instance, change: impl FnOnce(&mut Meta)) -> anyhow::Result<()> {
    let _store = cx.store.lock(&cx.patience)?;
    let mut recorded = Instance::load(&instance.dir)?;
    let before = recorded.meta.clone();
    change(&mut recorded.meta);
    if recorded.meta != before {
        recorded.save_meta()?;
    }
    Ok(())
}
