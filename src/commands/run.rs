//! The trait that every command implements, and the flags and values that several take.

use std::io::IsTerminal;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use clap::Args;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use super::context::Context;
use super::events;
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::handover;
use crate::resolve::Choice;
use crate::ui;

/// A command is its clap arguments, and a row in `cli/modes.rs`.
pub trait Run: Args {
    /// `choice` has the `--account` and `--instance` that came before the command, where its row allows them.
    fn run(self, choice: &Choice) -> Result<ExitStatus>;
}

/// The context for a command that reads or changes history. What `/cd` has taken to another project goes there first.
pub fn with_history() -> Result<Context> {
    let cx = Context::load()?;
    catch_up(&cx);
    Ok(cx)
}

pub fn catch_up(cx: &Context) {
    if cx.store.confinement.is_none() {
        let mut happened = Vec::new();
        // A command that needs the windows says so if they cannot be listed.
        _ = handover::catch_up(cx.ws(), &mut happened);
        events::tell(cx, None, happened);
    }
}

#[derive(Args)]
pub struct JsonFlag {
    /// Print one JSON document
    #[arg(long = "json", id = "json")]
    pub on: bool,
}

#[derive(Args)]
pub struct DryRun {
    /// Say what would happen, and change nothing
    #[arg(long = "dry-run", id = "dry_run")]
    pub on: bool,
}

#[derive(Args)]
pub struct Yes {
    /// Do not ask
    #[arg(short = 'y', long = "yes", id = "yes")]
    pub on: bool,
}

impl Yes {
    /// Asks, unless the flag has answered already. Without a terminal there is nobody to ask.
    pub fn confirm(&self, question: &str) -> Result<bool> {
        if !self.on && !std::io::stdin().is_terminal() {
            let failure = Failure::usage("nothing was changed, since there is no terminal to ask on");
            bail!(failure.hint("to go ahead, add --yes"));
        }
        Ok(self.on || ui::ask(question)?)
    }
}

/// A point in the past, given as an age such as `2w` or as a day such as `2026-03-31`.
#[derive(Clone, Copy)]
pub enum Since {
    Age(Duration),
    Day(Date),
}

impl Since {
    /// A day starts at local midnight. No point is earlier than 1970.
    pub fn time(self, now: SystemTime) -> SystemTime {
        let time = match self {
            Self::Age(age) => now.checked_sub(age),
            Self::Day(day) => {
                let midnight = TimeZone::system().to_timestamp(day.to_datetime(Time::MIN));
                midnight.unwrap_or(Timestamp::MAX).try_into().ok()
            }
        };
        time.unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH)
    }
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_date(text).map_or_else(|| parse_age(text).map(Self::Age), |day| Ok(Self::Day(day)))
    }
}

/// Refuses `6m`: whoever means months by it would prune all that is six minutes old.
fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let mut spelled_out = Vec::new();
    for word in text.as_bytes().chunk_by(|a, b| a.is_ascii_alphabetic() == b.is_ascii_alphabetic()) {
        spelled_out.extend_from_slice(match word {
            b"m" => return Err("`m` could be minutes or months; write `min` or `mo`"),
            b"mo" => b"months",
            other => other,
        });
    }
    humantime::parse_duration(&String::from_utf8_lossy(&spelled_out))
        .map_err(|_| "expected an age such as 90d, 6mo or 2y, or a day such as 2026-03-31")
}

/// Refuses a year of two digits, which would be taken for one of the first century.
pub fn parse_date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1000)
}

/// The name of a value that is a project's path or an instance's id, by which completion knows it too.
pub const PATH_OR_INSTANCE: &str = "PATH|INSTANCE_ID";
