//! Writing a transcript as Claude Code does: a chain of lines, each with its time.

use jiff::{SignedDuration, Timestamp};

use crate::support::history::*;
use crate::support::*;

pub struct Recorder {
    pub file: PathBuf,
    cwd: PathBuf,
    number: u32,
    /// The uuid of the line that the next one follows. Setting it rewinds.
    pub last: Value,
    now: Timestamp,
    lines: u32,
}

impl Recorder {
    pub fn new(config_dir: &Path, cwd: &Path, number: u32) -> Self {
        let file = transcript(config_dir, cwd, number);
        Self {
            file,
            cwd: cwd.into(),
            number,
            last: Value::Null,
            now: "2026-03-10T12:00:00Z".parse().unwrap(),
            lines: 0,
        }
    }

    /// A conversation that starts with this one's messages, but not with its cost records.
    pub fn fork(&self, config_dir: &Path, cwd: &Path, number: u32) -> Self {
        let fork = Self { last: self.last.clone(), now: self.now, ..Self::new(config_dir, cwd, number) };
        for line in read(&self.file).lines().filter(|line| !line.contains("cost-state")) {
            let mut record: Value = serde_json::from_str(line).unwrap();
            record["sessionId"] = json!(id(number));
            record["cwd"] = json!(cwd);
            fork.note(record);
        }
        fork
    }

    pub fn subagent(&self, name: &str) -> Self {
        let file = self.file.with_extension("").join(format!("subagents/agent-{name}.jsonl"));
        Self { file, cwd: self.cwd.clone(), last: Value::Null, lines: self.lines + 1000, ..*self }
    }

    pub fn at(&mut self, time: &str) -> &mut Self {
        self.now = time.parse().unwrap();
        self
    }

    /// In milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.now.as_millisecond()
    }

    /// A record that is no part of the chain.
    pub fn note(&self, record: Value) {
        append(&self.file, format!("{record}\n"));
    }

    /// The record's own fields win.
    pub fn add(&mut self, record: Value) -> &mut Self {
        self.lines += 1;
        self.now += SignedDuration::from_secs(10);
        let mut line = json!({
            "parentUuid": self.last, "uuid": format!("line-{}-{}", self.number, self.lines), "cwd": self.cwd,
            "sessionId": id(self.number), "timestamp": self.now.to_string(), "gitBranch": "main", "entrypoint": "cli",
            "isSidechain": name(&self.file).starts_with("agent-"),
        });
        line.as_object_mut().unwrap().extend(record.as_object().unwrap().clone());
        self.last = line["uuid"].clone();
        self.note(line);
        self
    }

    pub fn user(&mut self, content: impl Into<Value>) -> &mut Self {
        self.add(json!({"type": "user", "message": {"role": "user", "content": content.into()}}))
    }

    pub fn command(&mut self, name: &str, words: &str) -> &mut Self {
        self.user(format!("<command-name>{name}</command-name>\n  <command-args>{words}</command-args>"))
    }

    pub fn claude(&mut self, text: &str) -> &mut Self {
        self.block(&format!("msg-{}-{}", self.number, self.lines), json!({"type": "text", "text": text}))
    }

    pub fn block(&mut self, reply: &str, block: Value) -> &mut Self {
        self.add(json!({"type": "assistant", "message": {"id": reply, "role": "assistant", "content": [block]}}))
    }

    pub fn call(&mut self, reply: &str, call: &str, command: &str) -> &mut Self {
        self.block(reply, json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}))
    }

    pub fn result(&mut self, call: &str, text: &str) -> &mut Self {
        self.user(json!([{"type": "tool_result", "tool_use_id": call, "content": text}]))
    }

    /// A prompt, and a reply from `opus` that reports this many input tokens.
    pub fn spend(&mut self, tokens: u64) -> &mut Self {
        let name = format!("{}-{}", self.number, self.lines);
        let message = json!({"id": format!("msg-{name}"), "model": "opus", "usage": {"input_tokens": tokens}});
        self.user("go on").add(json!({"type": "assistant", "requestId": format!("req-{name}"), "message": message}))
    }

    /// The record of a closing window. Each model has these input tokens, at a cent each.
    pub fn close(&mut self, started: i64, totals: &[(&str, u64)]) -> &mut Self {
        let model = |&(name, tokens): &(&str, u64)| {
            (name.to_owned(), json!({"inputTokens": tokens, "costUSD": tokens as f64 / 100.0}))
        };
        self.note(json!({"type": "cost-state", "startTime": started, "modelUsage": Value::from_iter(totals.iter().map(model))}));
        self
    }
}
