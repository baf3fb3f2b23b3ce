//! Transcripts in the shape of Claude's. This project's docs supply what is said, and its source what the
//! tools read.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::rig::{CHECKOUT, Home, Tools, folder_name, succeed, sync, transcript_name, write};

/// Said in one conversation out of 200.
pub const RARE_WORD: &str = "terraform";
pub const COMMON_WORD: &str = "the";

pub struct Corpus {
    rng: fastrand::Rng,
    prose: Vec<String>,
    code: Vec<String>,
    pub conversations: usize,
    /// The conversations in which it is said, by number. A short one may lack it.
    pub with_common_word: BTreeSet<usize>,
}

impl Corpus {
    pub fn new() -> Self {
        let lines = |dir: &str| {
            let files = walkdir::WalkDir::new(Path::new(CHECKOUT).join(dir)).sort_by_file_name().into_iter().flatten();
            let text: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
            text.lines().filter(|line| !line.contains(RARE_WORD)).map(|line| format!("{line}\n")).collect()
        };
        let rng = fastrand::Rng::with_seed(1);
        Self { rng, prose: lines("docs"), code: lines("src"), conversations: 0, with_common_word: BTreeSet::new() }
    }

    /// A home whose instances hold this many GiB, in 20 projects for each.
    pub fn home(&mut self, tools: &Tools, gibibytes: usize) -> Home {
        let mut home = Home::new(tools);
        for number in 0..20 * gibibytes {
            home.cwd = home.folder(&format!("src/project{number}"));
            succeed(&mut home.claudebox(&[]));
            self.fill(&home.instance().join("projects").join(folder_name(&home.cwd)), &home.cwd, (1 << 30) / 20);
        }
        sync();
        home
    }

    /// Conversations of 32 KiB to 16 MiB, most of them small, from the last four weeks.
    pub fn fill(&mut self, folder: &Path, cwd: &Path, mut bytes_left: usize) {
        while bytes_left > 0 {
            let bytes = (2_f64.powf(15.0 + 9.0 * self.rng.f64().powi(2)) as usize).min(bytes_left);
            let file = self.conversation(folder, cwd, bytes);
            let age = Duration::from_secs(self.rng.u64(..28 * 24 * 3600));
            File::open(&file).unwrap().set_modified(SystemTime::now() - age).unwrap();
            bytes_left = bytes_left.saturating_sub(file.metadata().unwrap().len() as usize);
        }
    }

    /// One transcript of at least this size.
    pub fn conversation(&mut self, folder: &Path, cwd: &Path, bytes: usize) -> PathBuf {
        self.conversations += 1;
        let name = transcript_name(self.conversations);
        let (id, mut text) = (name.trim_end_matches(".jsonl"), String::new());
        let mut rare = if self.conversations % 200 == 100 { RARE_WORD } else { "" };
        while text.len() < bytes {
            for record in self.turn(std::mem::take(&mut rare)) {
                let around = json!({
                    "parentUuid": format!("{:036}", text.len()), "uuid": format!("{:036x}", self.rng.u128(..)),
                    "cwd": cwd, "sessionId": id, "version": "2.1.358", "gitBranch": "main", "isSidechain": false,
                    "timestamp": "2026-01-01T00:00:00.000Z", "userType": "external", "slug": "calm-otter",
                });
                let fields = [record, around].into_iter().flat_map(|part| part.as_object().unwrap().clone());
                text += &format!("{}\n", Value::from_iter(fields));
            }
            let title = format!("Conversation#{}.", self.conversations);
            text += &format!("{}\n", json!({"type": "ai-title", "aiTitle": title, "sessionId": id}));
        }
        write(folder.join(&name), text)
    }

    /// A prompt, some thinking and tool calls, and an answer. Claude records each tool's output twice.
    fn turn(&mut self, extra_word: &str) -> Vec<Value> {
        let message = |role: &str, content: Value| json!({"type": role, "message": {"role": role, "content": content}});
        let mut records = vec![message("user", json!(self.said(4) + extra_word))];
        for _ in 0..self.rng.usize(1..6) {
            let (call, signature) = (self.rng.u64(..), String::from_iter((0..600).map(|_| self.rng.alphanumeric())));
            let most_lines = if self.rng.u8(..10) == 0 { 1000 } else { 80 };
            let output = excerpt(&mut self.rng, &self.code, most_lines);
            let thinking = json!([{"type": "thinking", "thinking": self.text(6), "signature": signature}]);
            let tool_use = json!([{"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": "lib.rs"}}]);
            let mut result = message("user", json!([{"type": "tool_result", "tool_use_id": call, "content": output}]));
            result["toolUseResult"] = json!({"type": "text", "file": {"filePath": "lib.rs", "content": output}});
            records.extend([message("assistant", thinking), message("assistant", tool_use), result]);
        }
        records.push(message("assistant", json!([{"type": "text", "text": self.said(24)}])));
        records.push(json!({"type": "attachment", "attachment": {"type": "reminder", "content": self.text(20)}}));
        records
    }

    /// What the user or Claude says, which a search looks at.
    fn said(&mut self, most_lines: usize) -> String {
        let text = self.text(most_lines);
        if text.to_lowercase().contains(COMMON_WORD) {
            self.with_common_word.insert(self.conversations);
        }
        text
    }

    fn text(&mut self, most_lines: usize) -> String {
        excerpt(&mut self.rng, &self.prose, most_lines)
    }
}

fn excerpt(rng: &mut fastrand::Rng, lines: &[String], most: usize) -> String {
    let start = rng.usize(..lines.len());
    lines[start..lines.len().min(start + rng.usize(1..=most))].concat()
}
