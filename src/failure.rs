//! How a run ends: its exit status, and errors that have a status or a hint of their own.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitStatus {
    Success = 0,
    Failure = 1,
    /// A bad command line, config or environment.
    Usage = 2,
    NotRunnable = 126,
    NotFound = 127,
}

impl ExitStatus {
    pub fn failure_if(has_failed: bool) -> Self {
        if has_failed { Self::Failure } else { Self::Success }
    }

    /// The status of two steps together, which is that of the first to fail.
    #[must_use]
    pub fn and(self, next: Self) -> Self {
        if self == Self::Success { next } else { self }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub status: ExitStatus,
    message: String,
    pub hint: Option<String>,
}

impl Failure {
    pub fn new(status: ExitStatus, message: impl Display) -> Self {
        Self { status, message: format!("{message:#}"), hint: None }
    }

    pub fn general(message: impl Display) -> Self {
        Self::new(ExitStatus::Failure, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(ExitStatus::Usage, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
