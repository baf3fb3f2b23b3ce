//! History in the shapes that Claude Code writes.

use std::fs::OpenOptions;
use std::io::Write;

use super::*;

pub fn id(number: u32) -> String {
    format!("{number:08}-0000-4000-8000-000000000000")
}

pub fn folder(config_dir: &Path, cwd: &Path) -> PathBuf {
    config_dir.join("projects").join(cwd.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

pub fn transcript(config_dir: &Path, cwd: &Path, number: u32) -> PathBuf {
    folder(config_dir, cwd).join(id(number) + ".jsonl")
}

pub fn append(file: &Path, bytes: impl AsRef<[u8]>) {
    mkdir(file.parent().unwrap());
    OpenOptions::new().create(true).append(true).open(file).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Starts or continues a conversation, with one record for each turn.
pub fn talk(config_dir: &Path, cwd: &Path, number: u32, turns: &[&str]) -> PathBuf {
    let file = transcript(config_dir, cwd, number);
    if !file.exists() {
        append(&file, format!("{}\n", json!({"type": "queue-operation", "sessionId": id(number)})));
    }
    for text in turns {
        append(&file, turn(&id(number), cwd, text));
    }
    file
}

/// A transcript's line for something that the user said.
pub fn turn(conversation: &str, cwd: &Path, text: &str) -> String {
    let message = json!({"role": "user", "content": text});
    format!("{}\n", json!({"type": "user", "uuid": text, "message": message, "cwd": cwd, "sessionId": conversation}))
}

/// What Claude's `/cd` does to a conversation. Returns its new file.
pub fn relocate(config_dir: &Path, from: &Path, number: u32, to: &Path) -> PathBuf {
    let file = transcript(config_dir, from, number);
    append(&file, format!("{}\n", json!({"type": "relocated", "sessionId": id(number), "relocatedCwd": to})));
    rename(file, transcript(config_dir, to, number))
}

pub fn memory(config_dir: &Path, key: &Path) -> PathBuf {
    folder(config_dir, key).join("memory/MEMORY.md")
}

pub fn prompt(config_dir: &Path, cwd: &Path, time: u64, text: &str) {
    let line = json!({"display": text, "pastedContents": {}, "timestamp": time, "project": cwd});
    append(&config_dir.join("history.jsonl"), format!("{line}\n"));
}

pub fn prompts(config_dir: &Path) -> Vec<String> {
    let text = |line: &str| serde_json::from_str::<Value>(line).unwrap()["display"].as_str().unwrap().into();
    read(config_dir.join("history.jsonl")).lines().map(text).collect()
}

pub fn transcripts(config_dir: &Path) -> Vec<PathBuf> {
    let files = entries(config_dir.join("projects")).into_iter().flat_map(entries);
    files.filter(|file| name(file).ends_with(".jsonl")).collect()
}

/// The numbers of the conversations in a config dir.
pub fn numbers(config_dir: &Path) -> Vec<u32> {
    let mut numbers: Vec<_> = transcripts(config_dir).iter().map(|file| name(file)[..8].parse().unwrap()).collect();
    numbers.sort();
    numbers
}

/// The history in a config dir, less the store.
pub fn history_in(config_dir: &Path) -> Vec<(PathBuf, Vec<u8>, std::time::SystemTime)> {
    let names = ["projects", "history.jsonl", "file-history", "tasks", "plans", "paste-cache"];
    let files = names.into_iter().flat_map(|name| contents(&config_dir.join(name)));
    files.map(|(path, (bytes, time))| (path.strip_prefix(config_dir).unwrap().into(), bytes, time)).collect()
}

fn project_settings() -> Value {
    json!({"hasTrustDialogAccepted": true, "mcpServers": {"local": {}}})
}

/// Gives the project at `cwd` a conversation, a prompt, memory, trust and a local server.
pub fn live_in(w: &World, cwd: &Path, key: &Path) -> PathBuf {
    let instance = w.launch(cwd);
    talk(&instance, cwd, 1, &["hello"]);
    prompt(&instance, cwd, 1, "hello");
    write(memory(&instance, key), "known");
    write(state(&instance), json!({"projects": {key.to_str().unwrap(): project_settings()}}).to_string());
    instance
}

#[track_caller]
pub fn assert_arrived(instance: &Path, cwd: &Path, key: &Path) {
    assert!(read(transcript(instance, cwd, 1)).contains(&format!("\"cwd\":{}", json!(cwd))));
    assert!(read(instance.join("history.jsonl")).contains(&json!(cwd).to_string()));
    assert_eq!(read(memory(instance, key)), "known");
    assert_eq!(read_json(state(instance))["projects"][key.to_str().unwrap()], project_settings());
}

/// Records `pid` as a session of Claude's.
pub fn claude_session(instance: &Path, pid: u32, kind: &str) -> PathBuf {
    write(instance.join(format!("sessions/{pid}.json")), json!({"pid": pid, "kind": kind}).to_string())
}

/// The rows of `--find --json`.
pub fn found(w: &World, cwd: &Path, args: &[&str]) -> Vec<Value> {
    let run = w.run(cwd, ["--find", "--json"].iter().chain(args));
    serde_json::from_str(&run.out).unwrap()
}
