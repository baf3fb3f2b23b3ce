//! A row of `--usage`, as JSON and CSV have it.

use serde::Serialize;

use super::report::{CostSum, GroupKey};
use crate::ui::printable;

const COLUMNS: [&str; 9] = [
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
    /// Only a conversation has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
}

impl UsageRow {
    pub fn new(key: &GroupKey, title: Option<String>, sum: &CostSum) -> Self {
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
            title,
        }
    }
}

pub fn key_text(key: &GroupKey) -> String {
    match key {
        GroupKey::Project(path) | GroupKey::Rule(Some(path)) => path.to_string_lossy().into(),
        GroupKey::Rule(None) => "(no rule)".into(),
        GroupKey::Model(model) if model.is_empty() => "(unknown)".into(),
        GroupKey::Model(model) => model.clone(),
        GroupKey::Day(day) => day.to_string(),
        GroupKey::Month(first) => first.strftime("%Y-%m").to_string(),
        GroupKey::Conversation(id) => (*id).into(),
    }
}

/// The header is there even without a row.
pub fn csv(rows: Vec<UsageRow>, has_titles: bool) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let mut header = COLUMNS.to_vec();
    if has_titles {
        header.push("title");
    }
    writer.write_record(header)?;
    for row in rows {
        writer.serialize(UsageRow { key: cell(&row.key), title: row.title.as_deref().map(cell), ..row })?;
    }
    Ok(writer.into_inner()?)
}

/// A spreadsheet would run a cell that starts like a formula, and takes one that starts with `'` as text.
fn cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
