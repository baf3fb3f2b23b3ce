//! The sums of `--usage` as a table for people, and as JSON or CSV for programs.

use console::{style, truncate_str};
use jiff::civil::Date;
use serde::Serialize;

use super::report::{CostReport, CostSum, GroupKey, Grouping};
use crate::commands::context::Context;
use crate::ui::{Table, printable};

/// One row of any format.
pub struct CostGroup<'a> {
    pub key: &'a GroupKey<'a>,
    /// Only a conversation has one.
    pub title: Option<String>,
    pub sum: &'a CostSum<'a>,
}

const CSV_COLUMNS: [&str; 9] = [
    "key",
    "conversations",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cost_usd",
    "unpriced_tokens",
    "active_seconds",
];

/// A group as JSON and CSV have it.
#[derive(Serialize)]
pub struct UsageRow {
    key: String,
    conversations: usize,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cost_usd: f64,
    unpriced_tokens: u64,
    active_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    month: Option<String>,
}

impl UsageRow {
    pub fn of(CostGroup { key, title, sum }: &CostGroup) -> Self {
        Self {
            key: key_text(key),
            conversations: sum.conversations.len(),
            input_tokens: sum.tokens.input,
            output_tokens: sum.tokens.output,
            cache_read_tokens: sum.tokens.cache_read,
            cache_write_tokens: sum.tokens.cache_write,
            cost_usd: sum.nanodollars as f64 / 1e9,
            unpriced_tokens: sum.unpriced_tokens,
            active_seconds: sum.active_milliseconds as f64 / 1e3,
            title: title.clone(),
            month: if let GroupKey::ProjectAndMonth(_, first) = key { Some(month(*first)) } else { None },
        }
    }
}

fn key_text(key: &GroupKey) -> String {
    match key {
        GroupKey::Project(path) | GroupKey::Rule(Some(path)) | GroupKey::ProjectAndMonth(path, _) => {
            path.to_string_lossy().into()
        }
        GroupKey::Rule(None) => "(no rule)".into(),
        GroupKey::Branch(branch) if branch.is_empty() => "(no branch)".into(),
        GroupKey::Model(model) if model.is_empty() => "(unknown)".into(),
        GroupKey::Branch(name) | GroupKey::Model(name) => name.clone(),
        GroupKey::Day(day) => day.to_string(),
        GroupKey::Month(first) => month(*first),
        GroupKey::Conversation(id) => (*id).into(),
    }
}

fn month(first_day: Date) -> String {
    first_day.strftime("%Y-%m").to_string()
}

/// The header is there even without a row.
pub fn csv(grouping: Grouping, groups: &[CostGroup]) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let mut header = CSV_COLUMNS.to_vec();
    match grouping {
        Grouping::Conversation => header.push("title"),
        Grouping::ProjectAndMonth => header.push("month"),
        _ => {}
    }
    writer.write_record(header)?;
    for row in groups.iter().map(UsageRow::of) {
        writer.serialize(UsageRow { key: csv_cell(&row.key), title: row.title.as_deref().map(csv_cell), ..row })?;
    }
    Ok(writer.into_inner()?)
}

/// A spreadsheet would run a cell that starts like a formula, and takes one that starts with `'` as text.
fn csv_cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

pub fn table(cx: &Context, grouping: Grouping, groups: &[CostGroup], report: &CostReport) -> String {
    // With no price at all, bars of dollars would all be empty.
    let size = |sum: &CostSum| if report.total.nanodollars > 0 { sum.nanodollars } else { sum.tokens.total() };
    let largest = groups.iter().map(|group| size(group.sum)).max().unwrap_or(0);
    let row = |CostGroup { key, title, sum }: &CostGroup| match key {
        GroupKey::Project(path) | GroupKey::Rule(Some(path)) => cells(cx.short(path), sum, String::new()),
        GroupKey::Day(_) | GroupKey::Month(_) => cells(key_text(key), sum, bar(size(sum), largest)),
        GroupKey::Conversation(id) => {
            let title = printable(title.as_deref().unwrap_or_default());
            cells(id[..8].into(), sum, truncate_str(&title, 40, "…").into())
        }
        _ => cells(printable(key_text(key)), sum, String::new()),
    };
    let bold = |cell: String| if cell.is_empty() { cell } else { style(cell).bold().to_string() };
    let total = cells("Total".into(), &report.total, String::new()).map(bold);
    let (first, last) = match grouping {
        Grouping::Project | Grouping::ProjectAndMonth => ("PROJECT", ""),
        Grouping::Rule => ("RULE", ""),
        Grouping::Branch => ("BRANCH", ""),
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
        [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(with_commas);
    let cost = dollars(sum.nanodollars) + if sum.unpriced_tokens > 0 { "+" } else { " " };
    [name, sum.conversations.len().to_string(), input, output, read, write, active(sum.active_milliseconds), cost, last]
}

fn notes(report: &CostReport) -> String {
    let mut notes = String::from("\nThe dollars are Claude's list prices, not a bill.\n");
    if report.total.unpriced_tokens > 0 {
        notes += &format!(
            "+ {} tokens are unpriced: Claude records a price only as a window closes, and older versions never did.\n",
            with_commas(report.total.unpriced_tokens)
        );
    }
    if report.has_doubtful_prices {
        notes += "Claude did not know every model's price, so the dollars may be off.\n";
    }
    notes
}

fn bar(size: u64, largest: u64) -> String {
    const LONGEST_BAR: u128 = 20;
    let length = (u128::from(size) * LONGEST_BAR).div_ceil(largest.max(1).into());
    if length == 0 { "▏".into() } else { "█".repeat(length as usize) }
}

fn dollars(nanodollars: u64) -> String {
    match nanodollars.saturating_add(5_000_000) / 10_000_000 {
        0 if nanodollars > 0 => "<$0.01".into(),
        cents => format!("${}.{:02}", with_commas(cents / 100), cents % 100),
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

fn with_commas(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}
