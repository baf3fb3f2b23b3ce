//! What happened along the way, for the caller to tell the user.

use std::path::PathBuf;

use crate::catalog::Sweep;
use crate::ownership::offers::Offer;
use crate::sharing::change::SharedChange;
use crate::store::PendingCopy;
use crate::transfer::Report;

pub enum Event {
    /// The instance came back from the trash.
    Restored,
    Copied {
        /// The copy on record that this is a part of, if any.
        copy: Option<PendingCopy>,
        /// The base, or the root of the instance, that it came from.
        from: PathBuf,
        report: Report,
        /// Catching up is routine, so only its trouble is told.
        is_silent: bool,
    },
    /// History has been filed under a checkout's new path.
    Followed {
        from: PathBuf,
        report: Report,
        /// The project itself was renamed, and this is the first launch since.
        is_news: bool,
        /// If not, a later launch goes on with it.
        is_finished: bool,
    },
    /// `/cd` took it to a project that has moved since, or is gone.
    NotHandedOver { conversation: String, went_to: PathBuf, stays_in: PathBuf },
    /// Conversations that `/cd` had taken to the project with this root have gone to its instance.
    HandedOver { conversations: usize, to: PathBuf },
    /// These worktrees came along with a rename, and git still has their old paths.
    WorktreesNeedRepair(Vec<PathBuf>),
    /// History that is not ours to take unasked.
    Offer(Offer),
    /// Claude is about to delete conversations of this project, and nobody has chosen for how long it keeps them.
    SweepIsNear { sweep: Sweep, conversations: usize },
    /// A change to the set-up that was made in one project now holds for all.
    Shared(SharedChange),
    /// Trouble that did not stop the operation. A [`Failure`](crate::failure::Failure) brings its hint.
    Warning(anyhow::Error),
}

impl Event {
    /// Only the trouble, of something that happened to another instance than the one being launched.
    pub fn into_warnings(self) -> Vec<Self> {
        match self {
            Self::Copied { report, .. } | Self::Followed { report, .. } => {
                report.failures.into_iter().map(Self::warning).collect()
            }
            Self::Warning(_) | Self::Shared(_) => vec![self],
            Self::Restored
            | Self::WorktreesNeedRepair(_)
            | Self::HandedOver { .. }
            | Self::NotHandedOver { .. }
            | Self::Offer(_)
            | Self::SweepIsNear { .. } => Vec::new(),
        }
    }

    pub fn warning(message: impl std::fmt::Display) -> Self {
        Self::Warning(anyhow::anyhow!("{message:#}"))
    }
}
