//! What is said of a conversation before its turns.

use std::io;

use serde::Serialize;

use crate::catalog::{DatedVersion, TranscriptCopy};
use crate::claude::turns::Thread;
use crate::claude::{folder, turns};
use crate::ownership::conversations::Attribution;
use crate::ui::{JsonPath, JsonTime};

#[derive(Serialize)]
pub struct Heading {
    pub id: String,
    pub title: String,
    pub root: Option<JsonPath>,
    pub cwd: Option<JsonPath>,
    pub branch: Option<String>,
    pub started: Option<JsonTime>,
    pub updated: JsonTime,
    pub interactive: bool,
    pub file: JsonPath,
    pub rewound_turns: usize,
}

impl Heading {
    pub fn of(attribution: &mut Attribution, version: &TranscriptCopy, thread: &Thread) -> io::Result<Self> {
        let file = &version.transcript.file;
        let dated = DatedVersion::of(version)?;
        Ok(Self {
            id: version.transcript.id().unwrap_or_default().into(),
            title: turns::title(file)?,
            root: attribution.root(version).map(Into::into),
            cwd: version.cwd(&mut folder::Finder::default())?.map(Into::into),
            branch: dated.branch,
            started: turns::first_turn(file)?.and_then(|first| first.time).map(JsonTime),
            updated: JsonTime(dated.updated),
            interactive: dated.is_interactive,
            file: file.into(),
            rewound_turns: thread.rewound,
        })
    }
}
