//! Errors that have an exit code or a hint of their own.

use std::fmt::{self, Display};

#[derive(Debug)]
pub struct Failure {
    pub code: u8,
    message: String,
    pub hint: Option<String>,
}

impl Failure {
    pub const GENERAL: u8 = 1;
    /// A bad command line, config or environment.
    pub const USAGE: u8 = 2;
    pub const NOT_RUNNABLE: u8 = 126;
    pub const NOT_FOUND: u8 = 127;

    pub fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: format!("{message:#}"), hint: None }
    }

    pub fn general(message: impl Display) -> Self {
        Self::new(Self::GENERAL, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Self::USAGE, message)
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
