//! `--backup` and `--restore` of 1 GiB, beside `tar`, and `--backup` of many projects.

use std::fs;
use std::io::{self, BufReader, BufWriter};
use std::process::Stdio;

use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};
use serde_json::json;

use crate::corpus::Corpus;
use crate::race::{case, race};
use crate::rig::{Home, Tools, output, sync, transcript_name, write};
use crate::scale::populate;

/// With this as its first argument, the benchmark is a gzip filter built on claudebox's own compressor.
pub const FILTER: &str = "--gzip-filter";

pub fn filter(decompress: bool) {
    let mut output = BufWriter::with_capacity(1 << 17, io::stdout().lock());
    let input = BufReader::with_capacity(1 << 17, io::stdin().lock());
    if decompress {
        io::copy(&mut GzDecoder::new(input), &mut output).unwrap();
    } else {
        io::copy(&mut GzEncoder::new(input, Compression::new(2)), &mut output).unwrap();
    }
}

pub fn run(tools: &Tools) {
    let mut corpus = Corpus::new();
    let home = corpus.home(tools, 1);
    let other = Home::new(tools);
    let in_home = |name: &str| home.dir.join(name).into_os_string().into_string().unwrap();
    let [store, ours, theirs, unpacked] = [".claude/claudebox", "ours.tgz", "theirs.tgz", "unpacked"].map(in_home);
    let filter = format!("{} {FILTER}", std::env::current_exe().unwrap().display());

    let pack = || home.tool("tar", &["-I", &filter, "-cf", &theirs, "-C", &store, "instances"]);
    race(3, vec![case("`tar -c`", pack), case("`--backup`", || home.claudebox(&["--backup", &ours]))]);

    let unpack = || {
        _ = fs::remove_dir_all(&unpacked);
        home.folder("unpacked");
        sync();
        home.tool("tar", &["-I", &filter, "-xf", &theirs, "-C", &unpacked])
    };
    let empty_other = || {
        _ = fs::remove_dir_all(other.store());
        sync();
    };
    let restore = || {
        empty_other();
        let mut restore = other.claudebox(&["--restore", &ours]);
        restore.stderr(Stdio::null());
        restore
    };
    race(5, vec![case("`tar -x`", unpack), case("`--restore` under another home", restore)]);
    assert!(output(&mut other.claudebox(&["--list"])).contains(&format!(" {} conversations", corpus.conversations)));

    empty_other();
    let backup_peak = home.peak(&["--backup", &ours]);
    let restore_peak = other.peak(&["--restore", &ours]);
    println!("Peak memory: {backup_peak:.1} MiB for the backup, {restore_peak:.1} MiB for the restore");
    println!("The backup's size: {} MiB", fs::metadata(&ours).unwrap().len() >> 20);
}

/// Ten times the projects should take ten times as long.
pub fn many_projects(tools: &Tools) {
    let few = home_with_projects(tools, 1_000);
    let many = home_with_projects(tools, 10_000);
    let file = |home: &Home| home.dir.join("backup.tgz");
    let back_up = |home: &Home| {
        _ = fs::remove_file(file(home));
        sync();
        home.claudebox(&["--backup", file(home).to_str().unwrap()])
    };
    race(5, vec![case("`--backup` of 1,000 projects", || back_up(&few)), case("Of 10,000", || back_up(&many))]);
    assert!(output(&mut back_up(&many)).contains("15000 conversations"));
    println!("Peak memory: {:.1} MiB", many.peak(&["--backup", file(&many).to_str().unwrap()]));
}

/// Half of them have an instance, and one in five of those has lost its folder. The other half are deleted, and
/// only the base knows them. It has a conversation, a prompt, a plan and an entry for each of all.
fn home_with_projects(tools: &Tools, projects: usize) -> Home {
    let home = Home::new(tools);
    populate(&home, 0..projects / 2);
    let mut prompts = String::new();
    let mut entries = json!({});
    for number in 0..projects {
        let project = home.dir.join(format!("many/{number}"));
        let turn = json!({"cwd": project, "slug": format!("plan-{number}")});
        write(home.history_of(&project).join(transcript_name(projects + number)), format!("{turn}\n"));
        write(home.dir.join(format!(".claude/plans/plan-{number}.md")), "A plan.");
        prompts += &format!("{}\n", json!({"display": "A prompt.", "timestamp": number, "project": project}));
        entries[project.to_str().unwrap()] = json!({"hasTrustDialogAccepted": true});
        if number < projects / 10 {
            fs::remove_dir(project).unwrap();
        }
    }
    write(home.dir.join(".claude/history.jsonl"), prompts);
    write(home.dir.join(".claude.json"), json!({"projects": entries}).to_string());
    home
}
