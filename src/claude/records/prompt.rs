//! The prompt history, `history.jsonl`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::claude::json::string;

/// A line of the prompt history.
#[derive(Deserialize)]
pub struct Prompt<'a> {
    #[serde(borrow)]
    pub project: &'a RawValue,
    #[serde(default)]
    pub timestamp: f64,
    #[serde(borrow, rename = "sessionId")]
    conversation: Option<&'a RawValue>,
    #[serde(default, rename = "pastedContents")]
    pastes: BTreeMap<String, Paste>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Paste {
    Cached {
        #[serde(rename = "contentHash")]
        hash: String,
    },
    Inline(IgnoredAny),
}

impl Prompt<'_> {
    pub fn cwd(&self) -> Option<PathBuf> {
        string(self.project).map(Into::into)
    }

    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis((self.timestamp as u64).min(1 << 48))
    }

    pub fn conversation(&self) -> Option<String> {
        string(self.conversation?)
    }

    /// The files of the paste cache that this prompt needs.
    pub fn paste_files(&self) -> impl Iterator<Item = String> {
        self.pastes.values().filter_map(|paste| match paste {
            Paste::Cached { hash } => Some(format!("{hash}.txt")),
            Paste::Inline(_) => None,
        })
    }
}
