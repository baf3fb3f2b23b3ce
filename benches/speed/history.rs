//! Importing and moving 1 GiB of transcripts.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::{Home, Tools, case, find, race, succeed, write};

/// 256 transcripts of 4 MiB. Lines run from 400 bytes to 60 KB, and are full of escapes as code is.
fn fill(home: &Home, cwd: &Path) -> PathBuf {
    let name = cwd.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let folder = home.dir.join(".claude/projects").join(name);
    let (mut rng, mut text) = (fastrand::Rng::with_seed(1), String::new());
    while text.len() < 4 << 20 {
        let lines = if rng.u8(..20) == 0 { rng.usize(..1000) } else { rng.usize(..40) };
        let content = "    let greeting = format!(\"hello, {name}\"); // a comment\n".repeat(lines);
        let record = json!({
            "parentUuid": format!("{:036}", text.len()), "uuid": format!("{:036}", text.len() + 1), "type": "user",
            "message": {"role": "user", "content": [{"type": "tool_result", "content": content}]}, "cwd": cwd,
            "sessionId": "00000000-0000-4000-8000-000000000000", "slug": "calm-otter", "version": "2.1.358",
            "timestamp": "2026-01-01T00:00:00.000Z", "gitBranch": "main", "isSidechain": false,
        });
        text += &format!("{record}\n");
    }
    (0..256).for_each(|n| _ = write(folder.join(format!("{n:08}-0000-4000-8000-000000000000.jsonl")), &text));
    folder
}

pub fn run(tools: &Tools) {
    let (home, mover) = (Home::new(tools), Home::new(tools));
    let folder = fill(&home, &home.cwd);
    let root = RefCell::new(mover.folder("moving"));
    fill(&mover, &root.borrow());
    let launch = |home: &Home, cwd: &Path| {
        let mut launch = home.claudebox(&[]);
        launch.current_dir(cwd).stderr(Stdio::null());
        succeed(&mut Command::new("sync"));
        launch
    };
    succeed(&mut launch(&mover, &root.borrow()));

    let copy = || {
        _ = fs::remove_dir_all(home.dir.join("copy"));
        succeed(&mut Command::new("sync"));
        let mut cp = home.command(find("cp"));
        cp.arg("-r").arg(&folder).arg(home.dir.join("copy"));
        cp
    };
    // Every case frees its last gigabyte just before it runs, so that none finds memory colder than another.
    let import = || {
        _ = fs::remove_dir_all(home.store());
        launch(&home, &home.cwd)
    };
    let mut others = (0..).map(|n| home.folder(&format!("other/{n}")));
    let follow = || {
        succeed(&mut mover.claudebox(&["--gc", "--now"]));
        let old = root.replace_with(|old| old.with_added_extension("x"));
        fs::rename(old, &*root.borrow()).unwrap();
        launch(&mover, &root.borrow())
    };
    let cases = vec![
        case("`cp -r`", copy),
        case("First launch, importing it", import),
        case("First launch after a rename, rewriting every line", follow),
        case("First launch of another project", || launch(&home, &others.next().unwrap())),
    ];
    race(7, cases);
    let moved = mover.claudebox(&["--list"]).stdout(Stdio::piped()).output().unwrap().stdout;
    let moved = String::from_utf8(moved).unwrap();
    assert!(moved.contains("1 instance, 256 conversations"), "{moved}");
    import();
    println!("Peak memory of the import: {:.1} MiB", home.peak());
}
