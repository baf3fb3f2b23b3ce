//! One finding.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::claude::state::StateFile;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Advice,
    Fail,
}

#[derive(Serialize)]
pub struct Check {
    pub check: &'static str,
    pub status: Outcome,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, status: Outcome::Ok, detail: format!("{detail:#}"), fix: None }
    }

    pub fn advice(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Outcome::Advice, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    pub fn fail(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Outcome::Fail, ..Self::advice(check, detail, fix) }
    }
}

/// The findings, or `all_well` if there are none.
pub fn or_else(findings: impl IntoIterator<Item = Check>, all_well: Check) -> Vec<Check> {
    let findings: Vec<_> = findings.into_iter().collect();
    if findings.is_empty() { vec![all_well] } else { findings }
}

pub fn unparseable(check: &'static str, state_file: &Path) -> Option<Check> {
    let error = StateFile::read(state_file).and_then(|file| file.parse().map(drop)).err()?;
    Some(Check::fail(check, error, "mend it, or delete it and claudebox will rebuild its user-wide part"))
}
