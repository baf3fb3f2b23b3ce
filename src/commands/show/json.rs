//! A conversation as JSON, written a turn at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::heading::Heading;
use crate::catalog::Extract;
use crate::claude::reader::Part;
use crate::claude::turns::Passage;
use crate::ui::{JsonTime, write_json};

#[derive(Serialize)]
struct JsonTurn<'a> {
    role: &'static str,
    kind: &'static str,
    time: Option<JsonTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<&'a String>,
    text: Cow<'a, str>,
}

impl<'a> JsonTurn<'a> {
    fn of(Passage { part, time, subagent, .. }: &'a Passage) -> Self {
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
            Part::Report(_) => ("tool", "teammate"),
            Part::Compaction => ("system", "compaction"),
        };
        let (tool, call) = match part {
            Part::Call { id, tool, .. } => (Some(tool), Some(id)),
            Part::Result { call, .. } => (None, Some(call)),
            _ => (None, None),
        };
        Self { role, kind, time: time.map(JsonTime), subagent: subagent.as_deref(), tool, call, text: part.to_text() }
    }
}

/// Reads each turn as it is serialised, so that a long conversation is never held whole.
struct JsonTurns<'a>(&'a Extract<'a>);

impl Serialize for JsonTurns<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut turns = serializer.serialize_seq(None)?;
        for passage in self.0.passages() {
            turns.serialize_element(&JsonTurn::of(&passage.map_err(S::Error::custom)?))?;
        }
        turns.end()
    }
}

pub fn write(out: &mut dyn Write, heading: &Heading, extract: &Extract) -> io::Result<()> {
    #[derive(Serialize)]
    struct JsonConversation<'a> {
        #[serde(flatten)]
        heading: &'a Heading,
        turns: JsonTurns<'a>,
    }
    write_json(out, &JsonConversation { heading, turns: JsonTurns(extract) })
}
