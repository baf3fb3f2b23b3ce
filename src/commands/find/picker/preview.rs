//! The lower part of the picker: the exchanges around a match, wrapped and scrolled.

use console::measure_text_width;

use crate::catalog::Excerpt;
use crate::claude::turns::Speaker;
use crate::ui::printable;

#[derive(Default)]
pub struct Preview {
    excerpts: Vec<Excerpt>,
    /// The excerpts, wrapped to `width`.
    rows: Vec<PreviewRow>,
    width: usize,
    height: usize,
    /// The index of the first row on the screen.
    top: usize,
}

pub struct PreviewRow {
    /// Set in the first row of an excerpt, which starts with [`label`].
    pub speaker: Option<Speaker>,
    /// It is printable.
    pub text: String,
}

pub fn label(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::User => "you: ",
        Speaker::Claude => "claude: ",
        Speaker::Tool => "tool: ",
    }
}

impl Preview {
    pub fn of(excerpts: Vec<Excerpt>) -> Self {
        Self { excerpts, ..Self::default() }
    }

    /// The rows for a space of this size. At a new width, it scrolls to the first row that `has_word`.
    pub fn visible(&mut self, width: usize, height: usize, has_word: impl Fn(&str) -> bool) -> &[PreviewRow] {
        self.height = height;
        if width != self.width {
            self.width = width;
            self.rows.clear();
            let mut first_match = None;
            for excerpt in &self.excerpts {
                let rows = wrap(excerpt, width);
                if excerpt.has_match && first_match.is_none() {
                    first_match = Some(self.rows.len() + rows.iter().position(|row| has_word(&row.text)).unwrap_or(0));
                }
                self.rows.extend(rows);
                self.rows.push(PreviewRow { speaker: None, text: String::new() });
            }
            self.rows.pop();
            self.top = first_match.filter(|&row| row >= height * 2 / 3).map_or(0, |row| row - height / 3);
        }
        self.top = self.top.min(self.rows.len().saturating_sub(height));
        &self.rows[self.top..self.rows.len().min(self.top + height)]
    }

    /// Which rows are on the screen, unless all are.
    pub fn position(&self) -> Option<String> {
        let total = self.rows.len();
        (total > self.height).then(|| format!("lines {}-{} of {total}", self.top + 1, self.top + self.height))
    }

    pub fn scroll_lines(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by).min(self.rows.len().saturating_sub(self.height));
    }

    pub fn scroll_pages(&mut self, by: isize) {
        self.scroll_lines(by * (self.height as isize - 1).max(1));
    }
}

/// Breaks after a space where it can.
fn wrap(excerpt: &Excerpt, width: usize) -> Vec<PreviewRow> {
    let mut rows = Vec::new();
    let mut speaker = Some(excerpt.speaker);
    let mut used = label(excerpt.speaker).len();
    for line in excerpt.text.lines() {
        let mut text = String::new();
        for word in printable(line.replace('\t', "    ")).split_inclusive(' ') {
            let fits_a_row = measure_text_width(word) <= width;
            for piece in if fits_a_row { vec![word] } else { word.split_inclusive(|_| true).collect() } {
                if used > 0 && used + measure_text_width(piece.trim_end()) > width {
                    rows.push(PreviewRow { speaker: speaker.take(), text: std::mem::take(&mut text) });
                    used = 0;
                }
                text += piece;
                used += measure_text_width(piece);
            }
        }
        rows.push(PreviewRow { speaker: speaker.take(), text });
        used = 0;
    }
    rows
}
