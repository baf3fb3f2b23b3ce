//! The stretch of time that `--usage` covers.

use std::ops::Range;
use std::time::SystemTime;

use clap::{Args, ValueHint};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::commands::run::{Since, parse_date};

#[derive(Args)]
pub struct DateRange {
    /// Only this month, such as 2026-03, or `this` or `last`
    #[arg(long, value_name = "MONTH", value_parser = month, value_hint = ValueHint::Other)]
    month: Option<Date>,
    /// From this long ago, such as 2w, or from the start of this day
    #[arg(long, value_name = "AGE|DATE", value_hint = ValueHint::Other)]
    since: Option<Since>,
    /// To the end of this day, such as 2026-03-31, or to this long ago
    #[arg(long, value_name = "AGE|DATE", value_hint = ValueHint::Other)]
    until: Option<Since>,
}

impl DateRange {
    /// What all the flags allow. An open end is [`Timestamp::MIN`] or [`Timestamp::MAX`].
    pub fn range(&self, now: SystemTime, zone: &TimeZone) -> Range<Timestamp> {
        let start_of = |day: Date| zone.to_timestamp(day.to_datetime(Time::MIN)).unwrap_or(Timestamp::MAX);
        let end_of = |day: Date| day.tomorrow().map_or(Timestamp::MAX, start_of);
        let point = |since: Since| Timestamp::try_from(since.time(now)).unwrap_or(Timestamp::MAX);
        let until = self.until.map(|until| if let Since::Day(day) = until { end_of(day) } else { point(until) });
        let starts = [self.month.map(start_of), self.since.map(point)].into_iter().flatten();
        let ends = [self.month.map(Date::last_of_month).map(end_of), until].into_iter().flatten();
        starts.max().unwrap_or(Timestamp::MIN)..ends.min().unwrap_or(Timestamp::MAX)
    }
}

fn month(text: &str) -> Result<Date, &'static str> {
    let this_month = TimeZone::system().to_datetime(Timestamp::now()).date().first_of_month();
    let first_day = match text {
        "this" => Some(this_month),
        "last" => this_month.yesterday().ok().map(Date::first_of_month),
        _ => parse_date(&format!("{text}-01")),
    };
    first_day.ok_or("expected a month such as 2026-03, or `this` or `last`")
}
