//! Transcripts in the shape of Claude's. This project's docs supply what is said, and its source what the
//! tools read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::rig::{CHECKOUT, Home, Tools, folder_name, succeed, sync, transcript_name, write};

/// Said in one conversation out of 200. A search's speed depends on how common its word's first letters are.
pub const RARE_WORDS: [&str; 4] = ["xylophonic", "terraform", "invoicing", "sessional"];
pub const COMMON_WORD: &str = "the";
/// It fills the tools' output. It is said with the rare words, and seldom otherwise.
pub const WORD_IN_TOOLS: &str = "self";
/// Of each call.
pub const OUTPUT_TOKENS: u64 = 300;
const MODEL: &str = "claude-opus-4-5";

pub struct Corpus {
    rng: fastrand::Rng,
    prose: Vec<String>,
    code: Vec<String>,
    pub conversations: usize,
    /// How often a model has been called.
    pub calls: u64,
    /// The conversations in which it is said, by number. A short one may lack it.
    pub with_common_word: BTreeSet<usize>,
}

impl Corpus {
    pub fn new() -> Self {
        let lines = |dir: &str| {
            let files = walkdir::WalkDir::new(Path::new(CHECKOUT).join(dir)).sort_by_file_name().into_iter().flatten();
            let text: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
            let has_rare_word = |line: &str| RARE_WORDS.iter().any(|word| line.to_lowercase().contains(word));
            text.lines().filter(|line| !has_rare_word(line)).map(|line| format!("{line}\n")).collect()
        };
        let rng = fastrand::Rng::with_seed(1);
        Self {
            rng,
            prose: lines("docs"),
            code: lines("src"),
            conversations: 0,
            calls: 0,
            with_common_word: BTreeSet::new(),
        }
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

    /// Conversations of 32 KiB to 16 MiB, most of them small.
    pub fn fill(&mut self, folder: &Path, cwd: &Path, mut bytes_left: usize) {
        while bytes_left > 0 {
            let bytes = (2_f64.powf(15.0 + 9.0 * self.rng.f64().powi(2)) as usize).min(bytes_left);
            let file = self.conversation(folder, cwd, bytes);
            bytes_left = bytes_left.saturating_sub(file.metadata().unwrap().len() as usize);
        }
    }

    /// One transcript of at least this size, from the last three weeks. Its window has closed.
    pub fn conversation(&mut self, folder: &Path, cwd: &Path, bytes: usize) -> PathBuf {
        self.conversations += 1;
        let name = transcript_name(self.conversations);
        let id = name.trim_end_matches(".jsonl");
        let started = SystemTime::now() - Duration::from_secs(self.rng.u64(24 * 3600..21 * 24 * 3600));
        let calls_before = self.calls;
        let mut rare = if self.conversations % 200 == 100 {
            format!("{} {WORD_IN_TOOLS}", RARE_WORDS.join(" "))
        } else {
            String::new()
        };
        let mut time = started;
        let mut parent = Value::Null;
        let mut text = String::new();
        while text.len() < bytes {
            for record in self.turn(&std::mem::take(&mut rare)) {
                time += Duration::from_millis(500);
                let around = json!({
                    "parentUuid": parent, "uuid": uuid::Uuid::from_u128(self.rng.u128(..)).to_string(),
                    "cwd": cwd, "sessionId": id, "version": "2.1.358", "gitBranch": "main", "isSidechain": false,
                    "timestamp": humantime::format_rfc3339_millis(time).to_string(), "userType": "external",
                    "entrypoint": "cli", "slug": "calm-otter",
                });
                parent = around["uuid"].clone();
                let fields = [record, around].into_iter().flat_map(|part| part.as_object().unwrap().clone());
                text += &format!("{}\n", Value::from_iter(fields));
            }
            let title = format!("Conversation#{}.", self.conversations);
            text += &format!("{}\n", json!({"type": "ai-title", "aiTitle": title, "sessionId": id}));
        }
        text += &format!("{}\n", cost_record(started, self.calls - calls_before));
        let file = write(folder.join(&name), text);
        File::open(&file).unwrap().set_modified(time).unwrap();
        file
    }

    /// A prompt, some thinking and tool calls, and an answer. Claude records each tool's output twice.
    fn turn(&mut self, extra_words: &str) -> Vec<Value> {
        let user = |content: Value| json!({"type": "user", "message": {"role": "user", "content": content}});
        let mut records = vec![user(json!(self.said(4) + extra_words))];
        for _ in 0..self.rng.usize(1..6) {
            let call = format!("toolu_{:024}", self.rng.u64(..));
            let signature = String::from_iter((0..600).map(|_| self.rng.alphanumeric()));
            let most_lines = if self.rng.u8(..10) == 0 { 1000 } else { 80 };
            let output = excerpt(&mut self.rng, &self.code, most_lines);
            let thinking = json!({"type": "thinking", "thinking": self.text(6), "signature": signature});
            let tool_use = json!({"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": "lib.rs"}});
            let mut result = user(json!([{"type": "tool_result", "tool_use_id": call, "content": output}]));
            result["toolUseResult"] = json!({"type": "text", "file": {"filePath": "lib.rs", "content": output}});
            records.extend(self.reply(vec![thinking, tool_use]));
            records.push(result);
        }
        let answer = json!({"type": "text", "text": self.said(24)});
        records.extend(self.reply(vec![answer]));
        records.push(json!({"type": "attachment", "attachment": {"type": "reminder", "content": self.text(20)}}));
        records.push(json!({"type": "system", "subtype": "turn_duration", "durationMs": 5000}));
        records
    }

    /// A line for each block, and each with the usage of them all.
    fn reply(&mut self, blocks: Vec<Value>) -> Vec<Value> {
        self.calls += 1;
        let usage = json!({
            "input_tokens": 10, "output_tokens": OUTPUT_TOKENS, "cache_read_input_tokens": 50_000,
            "cache_creation_input_tokens": 2000, "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 2000, "ephemeral_5m_input_tokens": 0},
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
        });
        let line = |block: Value| {
            let message = json!({
                "id": format!("msg_{:024}", self.calls), "type": "message", "role": "assistant", "model": MODEL,
                "content": [block], "usage": usage, "stop_reason": "end_turn",
            });
            json!({"type": "assistant", "requestId": format!("req_{:024}", self.calls), "message": message})
        };
        blocks.into_iter().map(line).collect()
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

fn cost_record(started: SystemTime, calls: u64) -> Value {
    let total = json!({
        "inputTokens": 10 * calls, "outputTokens": OUTPUT_TOKENS * calls, "cacheReadInputTokens": 50_000 * calls,
        "cacheCreationInputTokens": 2000 * calls, "costUSD": 0.05 * calls as f64,
    });
    let started = started.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as u64;
    json!({"type": "cost-state", "startTime": started, "modelUsage": {MODEL: total}})
}

/// Every transcript in a home's instances.
pub fn transcripts(home: &Home) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(home.store().join("instances")).min_depth(4).into_iter();
    let files = files.map(|file| file.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "jsonl")).collect()
}

/// The same files, where a tool that knows only `~/.claude` looks for them.
pub fn as_one_config_dir(tools: &Tools, home: &Home) -> Home {
    let plain = Home::new(tools);
    for file in transcripts(home) {
        let folder = plain.dir.join(".claude/projects").join(file.parent().unwrap().file_name().unwrap());
        fs::create_dir_all(&folder).unwrap();
        fs::hard_link(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
    plain
}

/// The least that it takes to read them, on one thread.
pub fn cat(home: &Home) -> Command {
    let mut cat = home.tool("cat", &[]);
    cat.args(transcripts(home));
    cat
}
