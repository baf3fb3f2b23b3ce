//! The one look of every listing.

use std::fmt::{self, Display};

use console::{Alignment, measure_text_width, pad_str, strip_ansi_codes, style};
use itertools::Itertools;

pub struct Table<const COLUMNS: usize> {
    alignments: [Alignment; COLUMNS],
    /// The headings, then the rows.
    lines: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// A heading that starts with `>` aligns its column to the right. A column with only `-` or nothing in its rows
    /// is left out.
    pub fn new(headings: [&str; COLUMNS], rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Self {
        let alignment = |heading: &str| if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
        let title = |heading: &str| style(heading.trim_start_matches('>')).bold().to_string();
        Self { alignments: headings.map(alignment), lines: [headings.map(title)].into_iter().chain(rows).collect() }
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| self.lines.iter().map(|line| measure_text_width(&line[column])).max();
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
        let rows = &self.lines[1..];
        let is_empty = |column: usize| rows.iter().all(|row| matches!(&*strip_ansi_codes(&row[column]), "" | "-"));
        let shown = (0..COLUMNS).filter(|&column| rows.is_empty() || !is_empty(column)).collect_vec();
        for line in &self.lines {
            let mut cells = shown.iter().map(|&i| pad_str(&line[i], widths[i], self.alignments[i], None));
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}
