//! `--usage` for people.

use console::{style, truncate_str};

use super::report::{CostReport, CostSum, GroupKey, Grouping};
use super::row::key_text;
use crate::commands::context::Context;
use crate::ui::{Table, printable};

const LONGEST_BAR: u128 = 20;

/// A group's key, its title if it is a conversation, and its sum.
pub type CostGroup<'a> = (&'a GroupKey<'a>, Option<String>, &'a CostSum<'a>);

pub fn render(cx: &Context, grouping: Grouping, groups: &[CostGroup], report: &CostReport) -> String {
    // With no price at all, bars of dollars would all be empty.
    let size = |sum: &CostSum| if report.total.nanodollars > 0 { sum.nanodollars } else { sum.tokens.total() };
    let largest = groups.iter().map(|(.., sum)| size(sum)).max().unwrap_or(0);
    let row = |(key, title, sum): &CostGroup| match key {
        GroupKey::Project(path) | GroupKey::Rule(Some(path)) => cells(cx.short(path), sum, String::new()),
        GroupKey::Day(_) | GroupKey::Month(_) => cells(key_text(key), sum, bar(size(sum), largest)),
        GroupKey::Conversation(id) => {
            let title = printable(title.as_deref().unwrap_or_default());
            cells(id[..8].into(), sum, truncate_str(&title, 40, "…").into())
        }
        GroupKey::Rule(None) | GroupKey::Model(_) => cells(printable(key_text(key)), sum, String::new()),
    };
    let bold = |cell: String| if cell.is_empty() { cell } else { style(cell).bold().to_string() };
    let total = cells("Total".into(), &report.total, String::new()).map(bold);
    let (first, last) = match grouping {
        Grouping::Project => ("PROJECT", ""),
        Grouping::Rule => ("RULE", ""),
        Grouping::Model => ("MODEL", ""),
        Grouping::Day => ("DAY", ""),
        Grouping::Month => ("MONTH", ""),
        Grouping::Conversation => ("ID", "TITLE"),
    };
    let headings =
        [first, ">CONVERSATIONS", ">INPUT", ">OUTPUT", ">CACHE READ", ">CACHE WRITE", ">ACTIVE", ">COST", last];
    Table::new(headings, groups.iter().map(row).chain([total])).to_string() + &notes(report)
}

fn cells(name: String, sum: &CostSum, last: String) -> [String; 9] {
    let tokens = sum.tokens;
    let [input, output, read, write] =
        [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(grouped);
    let cost = dollars(sum.nanodollars) + if sum.unpriced_tokens > 0 { "+" } else { " " };
    [name, sum.conversations.len().to_string(), input, output, read, write, active(sum.active_milliseconds), cost, last]
}

fn notes(report: &CostReport) -> String {
    let mut notes = String::from("\nThe dollars are Claude's list prices, not a bill.\n");
    if report.total.unpriced_tokens > 0 {
        notes += &format!(
            "+ {} tokens are unpriced: Claude records a price only as a window closes, and older versions never did.\n",
            grouped(report.total.unpriced_tokens)
        );
    }
    if report.has_doubtful_prices {
        notes += "Claude did not know every model's price, so the dollars may be off.\n";
    }
    notes
}

fn bar(size: u64, largest: u64) -> String {
    let length = (u128::from(size) * LONGEST_BAR).div_ceil(largest.max(1).into());
    if length == 0 { "▏".into() } else { "█".repeat(length as usize) }
}

fn dollars(nanodollars: u64) -> String {
    match nanodollars.saturating_add(5_000_000) / 10_000_000 {
        0 if nanodollars > 0 => "<$0.01".into(),
        cents => format!("${}.{:02}", grouped(cents / 100), cents % 100),
    }
}

fn active(milliseconds: u64) -> String {
    match milliseconds.div_ceil(1000) {
        0 => "-".into(),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// With a comma between thousands.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
