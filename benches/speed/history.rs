//! Importing and moving much history: large transcripts, many folders, and many prompts.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::corpus::Corpus;
use crate::race::{case, race};
use crate::rig::{Home, Tools, folder_name, output, succeed, sync, transcript_name, write};

pub fn run(tools: &Tools) {
    transcripts(tools);
    folders(tools);
    prompts(tools);
}

/// Every case frees what it wrote last just before it runs, so that none finds memory colder than another.
fn first_launch(home: &Home) -> Command {
    _ = fs::remove_dir_all(home.store());
    sync();
    home.launch_in(&home.cwd)
}

fn assert_holds(home: &Home, conversations: usize) {
    let list = output(&mut home.claudebox(&["--list"]));
    assert!(list.contains(&format!("1 instance, {conversations} conversations")), "{list}");
}

fn transcripts(tools: &Tools) {
    let home = Home::new(tools);
    let folder = home.history_of(&home.cwd);
    Corpus::new().fill(&folder, &home.cwd, 1 << 30);
    let cases = vec![
        case("`cp -r` of 1 GiB", || copy(&home, &folder, "")),
        case("A first launch that imports it", || first_launch(&home)),
    ];
    race(7, cases);
    first_launch(&home);
    println!("Peak memory of the import: {:.1} MiB\n", home.peak(&[]));
}

/// Copies `folder`, and runs `then` within the same time.
fn copy(home: &Home, folder: &Path, then: &str) -> Command {
    _ = fs::remove_dir_all(home.dir.join("copy"));
    sync();
    home.tool("sh", &["-c", &format!(r#"cp -r "$0" ~/copy {then}"#), folder.to_str().unwrap()])
}

/// A rename syncs each rewritten transcript before it deletes the old one, so a synced copy is the least it can cost.
pub fn rename(tools: &Tools) {
    let mut home = Home::new(tools);
    let mut corpus = Corpus::new();
    let [here, there] = ["here", "there"].map(|name| home.dir.join(name));
    home.cwd = home.folder("here");
    succeed(&mut home.claudebox(&[]));
    corpus.fill(&home.instance().join("projects").join(folder_name(&here)), &here, 1 << 30);
    let other = Home::new(tools);
    let original = other.folder("original");
    Corpus::new().fill(&original, &here, 1 << 30);

    let move_project = || {
        let (from, to) = if here.exists() { (&here, &there) } else { (&there, &here) };
        fs::rename(from, to).unwrap();
        sync();
        to
    };
    let cases = vec![
        case("`cp -r` and `sync` of 1 GiB", || copy(&other, &original, "&& sync -f ~/copy")),
        case("The launch after a rename", || home.launch_in(move_project())),
    ];
    race(5, cases);
    home.cwd = move_project().clone();
    println!("Peak memory of that launch: {:.1} MiB", home.peak(&[]));
    let moved = home.instance().join("projects").join(folder_name(&home.cwd));
    assert_eq!(moved.read_dir().unwrap().count(), corpus.conversations);
}

/// One instance for everything under a folder, each of whose subfolders has a conversation and a memory.
fn folders(tools: &Tools) {
    let [few, many] = [2000, 8000].map(|folders| {
        let mut home = Home::new(tools);
        write(home.dir.join(".config/claudebox/config.toml"), "[[project]]\npath = '~/all'\nscope = 'path'\n");
        for number in 0..folders {
            home.cwd = home.folder(&format!("all/{number}"));
            let folder = home.history_of(&home.cwd);
            write(folder.join(transcript_name(number)), format!("{}\n", json!({"type": "user", "cwd": home.cwd})));
            write(folder.join("memory/MEMORY.md"), "A note.\n");
        }
        home
    });
    let cases = [("`scope = \"path\"`, 2,000 folders", &few), ("8,000 folders", &many)];
    race(5, cases.map(|(name, home)| case(name, || first_launch(home))).into());
    assert_holds(&many, 8000);
}

fn prompts(tools: &Tools) {
    let home = Home::new(tools);
    let mut text = String::new();
    while text.len() < 187 << 20 {
        let display = format!("{} {}", text.len(), "Make the tests pass. ".repeat(5));
        let prompt = json!({"display": display, "pastedContents": {}, "timestamp": text.len(), "project": home.cwd});
        text += &format!("{prompt}\n");
    }
    write(home.dir.join(".claude/history.jsonl"), &text);
    race(3, vec![case("A first launch that imports 187 MiB of prompts", || first_launch(&home))]);
    first_launch(&home);
    println!("Peak memory, with {} prompts: {:.1} MiB", text.lines().count(), home.peak(&[]));
    assert_eq!(home.instance().join("history.jsonl").metadata().unwrap().len(), text.len() as u64);
}
