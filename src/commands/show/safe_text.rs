//! Passing text on with its control characters escaped, while noting its code fences.

use std::io::{self, Write};

use crate::ui::printable;

/// Tabs and line ends pass as they are. Each write must be whole UTF-8.
pub struct SafeText<'o> {
    out: &'o mut dyn Write,
    /// The start of the line that is being written, which is enough to tell a fence.
    line: String,
    fences: Fences,
}

#[derive(Default)]
pub struct Fences {
    /// The fence of the code block that is open, with its indent.
    pub open: Option<String>,
    /// The indent of the list item on whose first line that fence is. A line with less ends the item, and the block.
    item_indent: usize,
    /// The most backticks that start a line.
    pub longest: usize,
}

impl<'o> SafeText<'o> {
    const KEPT_OF_A_LINE: usize = 1024;

    pub fn new(out: &'o mut dyn Write) -> Self {
        Self { out, line: String::new(), fences: Fences::default() }
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.fences.note(&self.line);
        self.line.clear();
        writeln!(self.out)
    }

    /// Ends the last line.
    pub fn finish(mut self) -> io::Result<Fences> {
        if !self.line.is_empty() {
            self.end_line()?;
        }
        Ok(self.fences)
    }
}

impl Write for SafeText<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in String::from_utf8_lossy(bytes).split_inclusive('\n') {
            let text = piece.strip_suffix("\r\n").or(piece.strip_suffix('\n')).unwrap_or(piece);
            let cells: Vec<_> = text.split('\t').map(printable).collect();
            self.out.write_all(cells.join("\t").as_bytes())?;
            self.line += &text[..text.floor_char_boundary(Self::KEPT_OF_A_LINE.saturating_sub(self.line.len()))];
            if piece.ends_with('\n') {
                self.end_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Fences {
    fn note(&mut self, line: &str) {
        let mut rest = line.trim_start_matches(' ');
        if !rest.is_empty() && line.len() - rest.len() < self.item_indent {
            self.close();
        }
        let mut item_indent = self.item_indent;
        if self.open.is_none()
            && line.len() - rest.len() <= 3
            && let Some(content) = after_list_marker(rest)
        {
            rest = content;
            item_indent = line.len() - rest.len();
        }
        let Some(mark) = rest.chars().next().filter(|mark| matches!(mark, '`' | '~')) else { return };
        let after = rest.trim_start_matches(mark);
        let fence = &rest[..rest.len() - after.len()];
        if mark == '`' {
            self.longest = self.longest.max(fence.len());
        }
        // With more of an indent it is code, or further down a list item, which ends its code blocks itself.
        let indent = line.len() - rest.len();
        let is_a_fence = fence.len() >= 3 && indent <= item_indent + 3;
        match &self.open {
            Some(open) if is_a_fence && fence.starts_with(open.trim_start()) && after.trim().is_empty() => self.close(),
            None if is_a_fence && !after.contains('`') => {
                self.open = Some(" ".repeat(indent) + fence);
                self.item_indent = item_indent;
            }
            _ => {}
        }
    }

    fn close(&mut self) {
        self.open = None;
        self.item_indent = 0;
    }
}

fn after_list_marker(line: &str) -> Option<&str> {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_digits.len() < line.len();
    let after = if is_numbered { after_digits.strip_prefix(['.', ')']) } else { line.strip_prefix(['-', '*', '+']) };
    Some(after?.strip_prefix(' ')?.trim_start_matches(' '))
}
