//! A conversation as one JSON object, written a turn at a time.

use std::io::{self, Write};

use serde::Serialize;

use super::heading::Heading;
use super::text::PartText;
use crate::catalog::Extract;
use crate::claude::scan::Escaped;
use crate::claude::turns::{Part, Passage};
use crate::ui::JsonTime;

#[derive(Serialize)]
struct JsonTurn<'a> {
    role: &'static str,
    kind: &'static str,
    time: Option<JsonTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<Escaped<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<Escaped<'a>>,
    text: PartText<'a>,
}

pub fn write(out: &mut dyn Write, heading: &Heading, extract: &Extract) -> io::Result<()> {
    let fields = serde_json::to_string_pretty(heading)?;
    write!(out, "{},\n  \"turns\": [", fields.trim_end_matches(['}', '\n']))?;
    let mut separator = "";
    extract.read(|passage| {
        write!(out, "{}\n    ", std::mem::replace(&mut separator, ","))?;
        Ok(serde_json::to_writer(&mut *out, &turn(&passage))?)
    })?;
    writeln!(out, "\n  ]\n}}")
}

fn turn<'a>(Passage { part, time, subagent }: &'a Passage) -> JsonTurn<'a> {
    let (role, kind) = match part {
        Part::Prompt(_) => ("user", "text"),
        Part::Command { .. } => ("user", "command"),
        Part::Shell(_) => ("user", "shell"),
        Part::Attached(_) => ("user", "attachment"),
        Part::Answer(_) => ("assistant", "text"),
        Part::Call { .. } => ("assistant", "call"),
        Part::Result { is_error: false, .. } => ("tool", "result"),
        Part::Result { is_error: true, .. } => ("tool", "error"),
        Part::Output(_) => ("tool", "output"),
        Part::Compaction => ("system", "compaction"),
    };
    let (tool, call) = match *part {
        Part::Call { id, tool, .. } => (Some(tool), Some(id)),
        Part::Result { call, .. } => (None, Some(call)),
        _ => (None, None),
    };
    let time = time.map(JsonTime);
    JsonTurn { role, kind, time, subagent: *subagent, tool, call, text: PartText(part) }
}
