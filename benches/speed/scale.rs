//! The commands that look at every instance.

use std::ops::Range;
use std::process::Command;

use crate::rig::{Home, Tools, case, find, race, succeed, write};

/// Adds instances by launching in new folders, and gives each a conversation. The base is set aside
/// meanwhile, to spare the disk a copy of its caches in each.
pub fn populate(home: &Home, numbers: Range<u32>) {
    let (base, spare) = (home.dir.join(".claude.json"), home.dir.join("spare"));
    std::fs::rename(&base, &spare).unwrap();
    // A first launch looks at every instance, so they are made in an empty store and then moved.
    let workshop = home.dir.join("workshop");
    let instances = home.folder(".claude/claudebox/instances");
    for number in numbers {
        let project = home.folder(&format!("many/{number}"));
        succeed(home.claudebox(&[]).current_dir(project).env("CLAUDEBOX_HOME", &workshop));
        for made in workshop.join("instances").read_dir().unwrap().flatten() {
            write(made.path().join("projects/p/1.jsonl"), "{}\n");
            std::fs::rename(made.path(), instances.join(made.file_name())).unwrap();
        }
    }
    std::fs::rename(spare, base).unwrap();
}

pub fn run(tools: &Tools) {
    let home = Home::new(tools);
    write(home.dir.join(".claude.json"), r#"{"firstStartTime": "t", "theme": "dark"}"#);
    let mut fresh = 0;
    for numbers in [0..1000, 1000..10_000] {
        println!("With {} instances:\n", numbers.end);
        populate(&home, numbers);
        succeed(&mut home.claudebox(&["--gc"]));
        succeed(&mut Command::new("sync"));
        let du = || {
            let mut du = home.command(find("du"));
            du.arg("-s").arg(home.store());
            du
        };
        let first = || {
            fresh += 1;
            let mut launch = home.claudebox(&[]);
            launch.current_dir(home.folder(&format!("fresh/{fresh}")));
            launch
        };
        let (list, gc) = (|| home.claudebox(&["--list"]), || home.claudebox(&["--gc"]));
        race(11, vec![case("`du -s`", du), case("`--list`", list), case("`--gc`", gc), case("First launch", first)]);
    }
}
