//! What `--list` shows.

use std::process::Stdio;

use crate::support::history::*;
use crate::support::*;

/// Instances in every state, last used a day apart. Returns the one open window.
fn variety(w: &World) -> Held {
    let launch = |name: &str, args: &[&str], days: u32| {
        let dir = w.folder(name);
        let instance = w.run(&dir, args).call().path("CLAUDE_CONFIG_DIR");
        (0..days).for_each(|number| _ = talk(&instance, &dir, number, &["hello"]));
        // Sizes that do not depend on this machine's paths.
        std::fs::File::create(instance.join("ballast")).unwrap().set_len(u64::from(days) * (3 << 20)).unwrap();
        age(&instance, DAY * days);
        dir
    };
    remove(launch("trashed", &[], 5));
    w.gc(&[]);
    remove(launch("src/deleted", &[], 4));
    launch("src/日本語", &[], 3);
    launch("src/app", &["--instance", "review"], 2);
    w.hold(&launch("src/app", &[], 1), &[])
}

#[test]
fn the_tables_and_their_json() {
    let w = World::new();
    w.snapshot("list_empty", w.run(&w.home, ["--list"]));
    assert_eq!(w.run(&w.home, ["--list", "--json"]).json(), json!([]));
    let held = variety(&w);
    w.snapshot("list", w.run(&w.home, ["--list"]));
    w.snapshot("list_json", w.run(&w.home, ["--list", "--json"]));

    let paths = w.run(&w.home, ["--list", "--paths"]).ok().out;
    let paths: Vec<_> = paths.trim_end().split(',').map(Path::new).collect();
    assert_eq!(paths.len(), 4);
    assert_eq!(paths[0], held.instance);
    assert!(paths.iter().all(|path| path.is_dir()));

    drop(held);
    let table = w.run(&w.home, ["--gc"]).ok().out;
    w.snapshot("gc", table);
}

#[test]
fn a_closed_pipe_ends_a_listing_quietly() {
    let w = World::new();
    w.launch(&w.home);
    for args in ["--list", "--list --json", "--gc", "--info", "--generate man"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = w.command(&w.home, args.split(' '));
        Run::of(command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap()).ok().quiet();
    }
}

#[test]
fn a_path_narrows_the_list_and_stands_for_an_id() {
    let w = World::new();
    drop(variety(&w));
    let roots = |args: &[&str]| {
        let rows = w.run(&w.home, [&["--list", "--json"], args].concat()).json();
        Vec::from_iter(
            rows.as_array().unwrap().iter().map(|row| name(row["root"].as_str().unwrap().as_ref()).to_owned()),
        )
    };
    assert_eq!(roots(&["src/", "--sort", "size"]), ["deleted", "日本語", "app", "app"]);
    w.run(&w.home, ["--instance", "review", "--remove", "src/app"]).ok();
    w.run(&w.home, ["--remove", "src/deleted"]).ok();
    assert_eq!(w.run(&w.home, ["--list", "--paths", "src"]).ok().out.split(',').count(), 2);
}
