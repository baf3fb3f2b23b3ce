//! `--backup` and `--restore`.

use std::io::Write;

use crate::support::history::*;
use crate::support::*;

fn back_up(w: &World) -> PathBuf {
    w.run(&w.home, ["--backup", "../backup.tgz"]).ok();
    w.dir.join("backup.tgz")
}

fn restore(w: &World, file: &Path, more: &[&str]) -> Run {
    w.command(&w.home, ["--restore"]).arg(file).args(more).run()
}

fn actions(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["action"].as_str().unwrap()).collect()
}

fn clone(w: &World, origin: &Path, to: &str) -> PathBuf {
    w.git(&w.home, &format!("clone -q {} {to}", origin.display()));
    w.home.join(to)
}

/// Copies a project from another laptop to the same place in this one's home.
fn bring(from: &World, to: &World, project: &str) -> PathBuf {
    let place = to.home.join(project);
    mkdir(place.parent().unwrap());
    to.program(to.bin.join("cp"), &to.home).arg("-a").arg(from.home.join(project)).arg(&place).run().ok();
    place
}

fn unpack(w: &World, file: &Path) -> PathBuf {
    let dir = mkdir(w.dir.join("unpacked"));
    w.program(w.bin.join("tar"), &dir).arg("-xzf").arg(file).run().ok().quiet();
    dir
}

fn gzipped(file: PathBuf, build: impl FnOnce(&mut tar::Builder<Vec<u8>>)) -> PathBuf {
    let mut tar = tar::Builder::new(Vec::new());
    build(&mut tar);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar.into_inner().unwrap()).unwrap();
    write(file, gzip.finish().unwrap())
}

#[test]
fn everything_arrives_under_another_home_and_a_second_run_adds_nothing() {
    let old = World::new();
    let new = World::new();
    let app = old.repo("src/app");
    let plain = old.repo("plain");
    talk(&old.base, &app, 2, &["imported"]);
    let instance = live_in(&old, &app, &app);
    let saved = write(transcript(&instance, &app, 1).with_extension("").join("tool-results/out.txt"), "output");
    append(
        &transcript(&instance, &app, 1),
        format!("{}\n", json!({"type": "user", "uuid": "t", "toolUseResult": saved})),
    );
    talk(&old.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &app, 3, &["named"]);
    talk(&old.base, &app, 4, &["under plain Claude, later"]);
    talk(&old.base, &mkdir(plain.join("sub")), 5, &["never launched"]);
    write(memory(&old.base, &plain), "of plain");
    prompt(&old.base, &plain, 1, "typed in plain");
    old.snapshot("backup", old.run(&old.home, ["--backup", "../backup.tgz"]).ok().out.rsplit_once("Wrote").unwrap().0);
    let file = old.dir.join("backup.tgz");
    restore(&old, &file, &[]).ok().prints("Restored: nothing new");

    let app = bring(&old, &new, "src/app");
    let plain = bring(&old, &new, "plain");
    talk(&new.launch(&app), &app, 6, &["here already"]);
    let before = contents(&new.home);
    restore(&new, &file, &["--dry-run"]).ok().prints("Would restore: 5 conversations");
    assert_eq!(contents(&new.home), before);
    new.snapshot("restore", restore(&new, &file, &[]));
    restore(&new, &file, &[]).ok().quiet().prints("Restored: nothing new");

    let restored = new.launch(&app);
    assert_arrived(&restored, &app, &app);
    assert_eq!(numbers(&restored), vec![1, 2, 4, 6]);
    assert_eq!(numbers(&new.launch(&plain)), vec![5]);
    assert_eq!(numbers(&new.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR")), [3]);
    assert_eq!(read(memory(&new.launch(&plain), &plain)), "of plain");
    assert_eq!(prompts(&new.launch(&plain)).len(), 1);
    let text = read(transcript(&restored, &app, 1));
    assert_eq!(
        read(text.lines().last().unwrap().parse::<Value>().unwrap()["toolUseResult"].as_str().unwrap()),
        "output"
    );
    assert_eq!(modified(transcript(&restored, &app, 1)), modified(transcript(&instance, &old.home.join("src/app"), 1)));
    assert!(!text.contains(old.home.to_str().unwrap()));
    assert!(transcripts(&new.base).is_empty());
}

#[test]
fn it_is_private_opens_with_tar_and_holds_no_secret_and_no_link() {
    let w = World::new();
    write(w.base_state(), r#"{"primaryApiKey": "SECRET", "oauthAccount": {"emailAddress": "SECRET"}}"#);
    let login = write(w.base.join(".credentials.json"), "SECRET");
    w.add_account("work");
    let app = w.repo("work/app");
    let other = w.repo("other");
    let instance = w.launch(&app);
    talk(&instance, &app, 1, &["hello"]);
    talk(&w.launch(&other), &other, 2, &["elsewhere"]);
    write(instance.join("backups/.claude.json.backup.1"), "SECRET");
    write(w.home.join("notes/MEMORY.md"), "kept elsewhere");
    symlink(w.home.join("notes"), folder(&instance, &app).join("memory")).unwrap();
    symlink(login, w.home.join("notes/link")).unwrap();
    let _window = w.hold(&app, &[]);

    w.run(&w.home, ["--backup", "../backup.tgz", "work"]).ok().says("left behind");
    let file = w.dir.join("backup.tgz");
    let all = walk(&unpack(&w, &file));
    let text: String = all.iter().filter(|path| path.is_file()).map(read).collect();
    assert_eq!(mode(&file), 0o600);
    assert!(!all.iter().any(|path| path.is_symlink()));
    assert!(text.contains("hello"));
    assert!(text.contains("kept elsewhere"));
    assert!(!text.contains("SECRET"));
    assert!(!text.contains("-key"));
    assert!(!text.contains("\"elsewhere\""));
    restore(&World::new(), &w.dir.join("unpacked"), &[]).ok().prints("1 conversation");

    let notes = write(w.home.join("notes.txt"), "mine");
    w.run(&w.home, ["--backup", "notes.txt"]).exits(1).says("not an earlier backup");
    assert_eq!(read(notes), "mine");
}

#[test]
fn the_originals_of_a_renamed_project_are_no_project_of_their_own() {
    let old = World::new();
    let new = World::new();
    let app = old.repo("app");
    talk(&old.base, &app, 1, &["imported"]);
    prompt(&old.base, &app, 1, "imported");
    write(memory(&old.base, &app), "known");
    old.launch(&app);
    talk(&old.base, &app, 2, &["only under plain Claude"]);
    let renamed = rename(&app, old.home.join("renamed"));
    old.launch(&renamed);

    restore(&new, &back_up(&old), &[]).ok().prints("Restored: 2 conversations, 1 memory file, 1 prompt");
    let listed = new.run(&new.home, ["--list", "--json"]).json();
    let held = |row: &Value| (name(Path::new(row["root"].as_str().unwrap())).to_owned(), row["conversations"].clone());
    let mut held: Vec<_> = listed.as_array().unwrap().iter().map(held).collect();
    held.sort_by_key(|(root, _)| root.clone());
    assert_eq!(held, [("renamed".into(), json!(2))]);
}

#[test]
fn two_laptops_swap_backups_until_neither_has_news() {
    let laptops = [World::new(), World::new()];
    laptops[0].repo("app");
    bring(&laptops[0], &laptops[1], "app");
    for (number, w) in (1..).zip(&laptops) {
        let app = w.home.join("app");
        let instance = w.launch(&app);
        talk(&instance, &app, number, &["own"]);
        talk(&instance, &app, 9, &["common", &format!("went on {number}")]);
        write(memory(&instance, &app), format!("memory {number}"));
        prompt(&instance, &app, number.into(), "typed");
    }
    let [a, b] = &laptops;
    restore(b, &back_up(a), &[]).ok().says("went on in both places");
    restore(a, &back_up(b), &[]).ok();
    for (from, to) in [(a, b), (b, a)] {
        restore(to, &back_up(from), &[]).ok().prints("Restored: nothing new");
        let app = to.home.join("app");
        let instance = to.launch(&to.home.join("app"));
        assert_eq!(transcripts(&instance).len(), 4);
        assert_eq!(read(memory(&instance, &app)).lines().count(), 2);
        assert_eq!(prompts(&instance).len(), 2);
    }
}

#[test]
fn a_project_waits_for_its_clone_and_for_no_stranger() {
    let old = World::new();
    let new = World::new();
    let origin = old.repo("origin");
    for name in ["app", "taken", "elsewhere"] {
        let dir = clone(&old, &origin, name);
        live_in(&old, &dir, &dir);
    }
    let stranger = clone(&new, &new.repo("unrelated"), "taken");
    let map = format!("--map={}=~/mapped", old.home.join("elsewhere").display());
    restore(&new, &back_up(&old), &[&map])
        .ok()
        .prints("waits for its clone")
        .prints("the project at this path has another remote");
    restore(&new, &back_up(&old), &[&map]).ok().prints("Restored: nothing new");
    assert_eq!(actions(&new.gc(&["--now"])), ["keep"; 3]);
    new.run(&new.home, ["--list"]).ok().prints("waiting");
    assert!(!new.run(&new.home, ["--doctor"]).out.contains("--gc"));

    assert!(transcripts(&new.launch(&stranger)).is_empty());
    for name in ["app", "mapped"] {
        let dir = clone(&new, &origin, name);
        talk(&new.base, &dir, 2, &["under plain Claude"]);
        assert_arrived(&new.launch(&dir), &dir, &dir);
        assert_eq!(numbers(&new.launch(&dir)), [1, 2]);
        remove(dir);
    }
    assert_eq!(new.gc(&[]).iter().filter(|row| row["action"] == "trash").count(), 2);
}

#[test]
fn two_projects_that_were_at_one_path_stay_apart() {
    let old = World::new();
    let new = World::new();
    for number in [1, 2] {
        let app = old.repo("app");
        let instance = old.launch(&app);
        talk(&instance, &app, number, &["hello"]);
        age(&instance, DAY * (3 - number));
        old.sh(&old.home, &format!("cp -a app copy-{number}")).ok();
        remove(app);
    }
    restore(&new, &back_up(&old), &[]).ok();
    restore(&new, &back_up(&old), &[]).ok().prints("Restored: nothing new");
    assert_eq!(entries(new.store.join("instances")).len(), 2);
    for number in [1, 2] {
        let app = rename(bring(&old, &new, &format!("copy-{number}")), new.home.join("app"));
        assert_eq!(numbers(&new.launch(&app)), [number]);
        remove(app);
    }
}

#[test]
fn a_copied_home_says_how_to_get_its_history_and_leaves_the_old_one_alone() {
    let old = World::new();
    let new = World::new();
    let app = old.repo("app");
    let plain = old.repo("plain");
    live_in(&old, &app, &app);
    talk(&old.base, &plain, 2, &["only in the base"]);
    old.sh(&old.home, &format!("cp -a . {}", new.home.display())).ok();
    let before = contents(&old.home);

    let app = new.home.join("app");
    let plain = new.home.join("plain");
    let command_in = |text: &str| {
        format!(
            "claudebox{}",
            text.rsplit_once("claudebox --restore")
                .map(|(_, rest)| format!(" --restore{}", rest.lines().next().unwrap()))
                .unwrap()
        )
    };
    let advice = new.run(&app, ["--doctor"]).out;
    assert!(!advice.contains("--gc"));
    assert_eq!(actions(&new.gc(&["--now"])), ["keep"]);
    assert_eq!(command_in(&new.run(&plain, NO_ARGS).ok().err), command_in(&advice));
    new.sh(&new.home, &command_in(&advice)).ok();
    assert_arrived(&new.launch(&app), &app, &app);
    assert_eq!(numbers(&new.launch(&plain)), [2]);
    assert!(!new.run(&app, ["--doctor"]).out.contains("--restore"));
    new.run(&new.home, ["--uninstall", "--yes"]).ok();
    assert!(transcript(&new.base, &app, 1).exists());
    assert_eq!(contents(&old.home), before);
}

#[test]
fn a_config_dir_from_a_mac_is_split_by_project() {
    let w = World::new();
    let copy = w.dir.join("copy");
    let theirs = Path::new("/Users/me/src/app");
    let places = [theirs.into(), theirs.join("sub"), theirs.join("nested"), PathBuf::from("/Users/me/src/later")];
    (1..).zip(&places).for_each(|(number, cwd)| _ = talk(&copy, cwd, number, &["hello"]));
    write(
        state(&copy),
        json!({"projects": {"/Users/me/src/app": {}, "/Users/me/src/app/nested": {}, "/tmp/once": {}}}).to_string(),
    );
    age(&copy, DAY * 40);
    let app = w.repo("src/app");
    restore(&w, &copy, &[]).ok().says("will soon delete 4 conversations").says("cleanupPeriodDays");
    assert_eq!(numbers(&w.launch(&app)), vec![1, 2]);
    assert_eq!(entries(w.store.join("instances")).len(), 3);
    assert_eq!([numbers(&w.launch(&w.repo("src/app/nested"))), numbers(&w.launch(&w.repo("src/later")))], [[3], [4]]);
    restore(&w, &w.folder("empty"), &[]).exits(1).says("not a whole backup");
    restore(&w, &copy, &["--map", "relative=x"]).exits(2).says("OLD=NEW");
}

#[test]
fn a_large_one_opens_whole_and_not_when_cut_in_half() {
    let old = World::new();
    let new = World::new();
    let file = talk(&old.home.join(".claude"), &old.repo("app"), 1, &["hello"]);
    (0..18).for_each(|number| append(&file, format!("{}\n", json!({"note": format!("{number:02}").repeat(1 << 19)}))));
    let backup = back_up(&old);
    let part = unpack(&old, &backup).join("1-app");
    assert!(read(&transcripts(&part)[0]) == read(&file));

    let whole = std::fs::read(&backup).unwrap();
    restore(&new, &write(old.dir.join("cut.tgz"), &whole[..whole.len() / 2]), &[])
        .exits(1)
        .says("nothing was restored");
    restore(&new, &backup, &[]).ok().prints("Restored: 1 conversation");
}

#[test]
fn a_cut_damaged_or_hostile_archive_changes_nothing() {
    let old = World::new();
    let new = World::new();
    let app = old.repo("app");
    live_in(&old, &app, &app);
    let whole = std::fs::read(back_up(&old)).unwrap();
    let refused = |file: &Path, why: &str| {
        restore(&new, file, &[]).exits(1).says(why).says(name(file));
        assert!(entries(&new.home).is_empty());
        assert!(!new.dir.join("escaped").exists());
    };
    let bad = old.dir.join("bad.tgz");
    for length in [10, whole.len() / 2, whole.len() - 1] {
        refused(&write(&bad, &whole[..length]), "cut or damaged");
    }
    let content = |archive: &[u8]| {
        let mut content = Vec::new();
        std::io::copy(&mut flate2::read::GzDecoder::new(archive), &mut content).ok().map(|_| content)
    };
    assert!(content(&whole).is_some());
    for at in (20..whole.len()).step_by(97) {
        let flipped = [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
        // A flip may only lead to another run of the same bytes, and then nothing is damaged.
        if content(&flipped) != content(&whole) {
            refused(&write(&bad, flipped), "nothing was restored");
        }
    }
    refused(&write(&bad, "text"), "not a gzipped tar");

    let entry = |name: &str, kind: tar::EntryType, size: u64| {
        gzipped(bad.clone(), |tar| {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(size);
            header.set_cksum();
            tar.append(&header, &vec![b'a'; size.min(4 << 20) as usize][..]).unwrap();
        })
    };
    refused(&entry("a/../../../escaped", tar::EntryType::Regular, 1), "leads outside");
    refused(&entry(new.dir.join("escaped").to_str().unwrap(), tar::EntryType::Regular, 1), "leads outside");
    refused(&entry("link", tar::EntryType::Symlink, 0), "a link");
    refused(&entry("huge", tar::EntryType::Regular, 1 << 50), "at most");
    refused(&entry("name", tar::EntryType::GNULongName, 4 << 20), "header is too long");

    let unpacked = unpack(&old, &old.dir.join("backup.tgz"));
    let manifest = unpacked.join("claudebox-backup.json");
    edit(&manifest, |manifest| manifest["parts"][0]["folder"] = json!(".."));
    refused(&gzipped(bad.clone(), |tar| tar.append_dir_all(".", &unpacked).unwrap()), "lacks its part");
    write(manifest, r#"{"format": 2}"#);
    refused(&gzipped(bad.clone(), |tar| tar.append_dir_all(".", &unpacked).unwrap()), "needs a newer claudebox");
}

/// Written out by hand, so that a change to the format cannot pass unnoticed.
#[test]
fn format_1_opens() {
    let w = World::new();
    let original = w.repo("original");
    let commit = w.sh(&original, "git rev-parse HEAD").ok().out;
    let dir = w.dir.join("backup");
    let old = Path::new("/Users/me/app");
    let part = json!({
        "folder": "1-app", "instance": "0123456789abcdef", "root": old, "home": "/Users/me",
        "known_as": "/Users/me/.claude/claudebox/instances/0123456789abcdef", "name": "review", "temp": false,
        "base": {"default": "/Users/me/.claude"}, "spelling": "", "slot": 0, "last_launched": 1_790_000_000,
        "lineage": {"remotes": ["0011223344556677"], "commit": commit.trim(), "config_stamp": 1},
    });
    write(dir.join("claudebox-backup.json"), json!({"format": 1, "parts": [part]}).to_string());
    talk(&dir.join("1-app"), old, 1, &["hello"]);
    restore(&w, &gzipped(w.dir.join("b.tgz"), |tar| tar.append_dir_all(".", &dir).unwrap()), &[]).ok();
    let app = rename(original, w.home.join("app"));
    assert!(transcript(&w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR"), &app, 1).exists());
}
