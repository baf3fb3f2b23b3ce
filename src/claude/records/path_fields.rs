//! The fields of a transcript that a move rewrites. The rewriter needs each one's exact bytes, and leaves a line alone
//! unless it is valid JSON, so this alone reads a transcript through serde and not through the reader.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::claude::json::parse;

/// The fields of a transcript's record that can hold paths. They borrow from the line, so that the rewriter can replace
/// one in place.
#[derive(Deserialize)]
pub struct TranscriptRecord<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    cwd: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(rename = "toolUseResult", borrow)]
    tool_result: Option<&'a RawValue>,
    #[serde(borrow)]
    snapshot: Option<&'a RawValue>,
    #[serde(borrow)]
    backup: Option<&'a RawValue>,
    #[serde(rename = "trackingPath", borrow)]
    tracking_path: Option<&'a RawValue>,
    #[serde(rename = "worktreeSession", borrow)]
    worktree: Option<&'a RawValue>,
    #[serde(rename = "relocatedCwd", borrow)]
    relocated_cwd: Option<&'a RawValue>,
}

impl<'a> TranscriptRecord<'a> {
    /// The fields that hold paths in the project which Claude uses again: to resume, to rewind, and to
    /// go back into a worktree.
    pub fn project_paths(&self) -> impl Iterator<Item = &'a RawValue> {
        let is_file_history = self.kind.is_some_and(|kind| kind.get().starts_with("\"file-history"));
        let rewind = if is_file_history { [self.snapshot, self.backup, self.tracking_path] } else { [None; 3] };
        [self.cwd, self.worktree, self.relocated_cwd].into_iter().chain(rewind).flatten()
    }

    /// The folders of the files that a rewind point found gone. A window that was open during a rename finds every file
    /// gone, and with the new folder here, a rewind would delete them all. With the old one, Claude skips them.
    pub fn folders_of_vanished_files(&self) -> Vec<&'a RawValue> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Snapshot<'a> {
            #[serde(borrow)]
            tracked_file_backups: BTreeMap<String, Backup<'a>>,
        }

        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Backup<'a> {
            backup_file_name: Option<IgnoredAny>,
            version: Option<u64>,
            #[serde(borrow)]
            real_parent_dir: Option<&'a RawValue>,
        }

        let snapshot = self.snapshot.and_then(|it| parse::<Snapshot>(it.get().as_bytes()));
        let backups = snapshot.into_iter().flat_map(|it| it.tracked_file_backups.into_values());
        let vanished = backups.filter(|it| it.backup_file_name.is_none() && it.version > Some(1));
        vanished.filter_map(|it| it.real_parent_dir).collect()
    }

    /// The fields whose text may name a path in the config dir: the system prompt names the memory folder, plan mode its
    /// plan, and a long tool result the file that holds the rest. What the user and the model said is not among them; the
    /// API checks the signature of a thinking block.
    pub fn config_dir_mentions(&self) -> impl Iterator<Item = &'a RawValue> {
        let is_tool_result = |message: &&RawValue| {
            self.kind.is_some_and(|kind| kind.get() == "\"user\"") && message.get().contains("\"tool_result\"")
        };
        [self.attachment, self.tool_result, self.message.filter(is_tool_result)].into_iter().flatten()
    }
}
