//! One line of `--doctor`: what was checked, how it went, and the fix.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    Advice,
    Fail,
}

#[derive(Serialize)]
pub struct Check {
    pub check: &'static str,
    pub status: Severity,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, status: Severity::Ok, detail: format!("{detail:#}"), fix: None }
    }

    pub fn advice(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Severity::Advice, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    pub fn fail(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Severity::Fail, ..Self::advice(check, detail, fix) }
    }
}

/// The findings, or `all_well` if there are none.
pub fn or_else(findings: impl IntoIterator<Item = Check>, all_well: Check) -> Vec<Check> {
    let findings: Vec<_> = findings.into_iter().collect();
    if findings.is_empty() { vec![all_well] } else { findings }
}

pub fn unparseable(check: &'static str, error: std::io::Error) -> Check {
    Check::fail(
        check,
        error,
        "correct the JSON, or delete the file: the next launch brings back your MCP servers and preferences, and Claude asks for trust again",
    )
}
