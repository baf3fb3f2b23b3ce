//! What happened along the way, for the caller to tell the user.

use std::path::PathBuf;

use crate::ownership::offers::Offer;
use crate::store::PendingCopy;
use crate::transfer::Report;

pub enum Event {
    /// The instance came back from the trash.
    Restored,
    Copied {
        copy: PendingCopy,
        /// The base, or the root of the instance, that it came from.
        from: PathBuf,
        report: Report,
        /// If not, a later launch goes on with it.
        is_finished: bool,
    },
    /// History that is not ours to take unasked.
    Offer(Offer),
    /// Trouble that did not stop the operation. A [`Failure`](crate::failure::Failure) brings its hint.
    Warning(anyhow::Error),
}

impl Event {
    pub fn warning(message: impl std::fmt::Display) -> Self {
        Self::Warning(anyhow::anyhow!("{message:#}"))
    }
}
