//! The text of a part of a turn, which may be too long to copy.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use crate::claude::scan::Escaped;
use crate::claude::turns::Part;

pub struct PartText<'a>(pub &'a Part<'a>);

impl Display for PartText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let newline_before = |index: usize| if index == 0 { "" } else { "\n" };
        match self.0 {
            Part::Prompt(text) | Part::Shell(text) | Part::Output(text) | Part::Answer(text) => text.fmt(f),
            Part::Command { name, words } if words.is_empty() => name.fmt(f),
            Part::Command { name, words } => write!(f, "{name} {words}"),
            Part::Call { input, .. } => input.iter().enumerate().try_for_each(|(index, (key, value))| {
                write!(f, "{}{key}: {}", newline_before(index), Escaped(value.bytes()))
            }),
            Part::Result { texts, .. } => {
                texts.iter().enumerate().try_for_each(|(index, text)| write!(f, "{}{text}", newline_before(index)))
            }
            Part::Attached(kind) => write!(f, "[{kind}]"),
            Part::Compaction => f.write_str("Claude compacted the conversation here."),
        }
    }
}

impl Serialize for PartText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
