//! What could grow with the number of instances.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use crate::launch::after_a_session;
use crate::race::{case, race, time};
use crate::rig::{Home, Tools, succeed, sync, transcript_name, write};

/// Adds instances by launching in new folders, and gives each a conversation. The base is set aside
/// meanwhile, to spare the disk a copy of its caches in each.
pub fn populate(home: &Home, numbers: Range<usize>) {
    let base = home.dir.join(".claude.json");
    let spare = home.dir.join("spare");
    std::fs::rename(&base, &spare).unwrap();
    write(base.clone(), small_state(0));
    for number in numbers {
        let project = home.folder(&format!("many/{number}"));
        write(home.history_of(&project).join(transcript_name(number)), format!("{{\"cwd\": {project:?}}}\n"));
        succeed(&mut home.launch_in(&project));
        std::fs::remove_dir_all(home.history_of(&project)).unwrap();
    }
    std::fs::rename(spare, base).unwrap();
}

fn small_state(theme: usize) -> String {
    format!(r#"{{"firstStartTime": "2026-01-01T00:00:00.000Z", "theme": "{theme}"}}"#)
}

pub fn run(tools: &Tools) {
    let [few, many] = [10, 10_000].map(|instances| {
        let home = Home::new(tools);
        write(home.dir.join(".claude.json"), small_state(0));
        populate(&home, 0..instances);
        succeed(&mut home.claudebox(&["--gc"]));
        home
    });
    sync();
    let routine = [("A routine launch among 10", &few), ("Among 10,000", &many)];
    race(101, routine.map(|(name, home)| case(name, after_a_session(home))).into());

    let serial = Cell::new(0);
    let next = || serial.replace(serial.get() + 1) + 1;
    let first = |home: &Home| home.launch_in(&home.folder(&format!("fresh/{}", next())));
    race(21, vec![case("A first launch among 10", || first(&few)), case("Among 10,000", || first(&many))]);

    // The base is large, so that reading it once for each instance would show.
    let change_a_key = || {
        let projects = format!(r#"{{"projects": {{"/other": {{"notes": "{}"}}}}, "#, "x".repeat(1 << 20));
        write(many.dir.join(".claude.json"), small_state(next()).replacen('{', &projects, 1))
    };
    let gc = || many.claudebox(&["--gc"]);
    let cases = vec![
        case("`--gc`, with nothing to do", gc),
        case("`--gc` after a user-wide key changed", || (change_a_key(), gc()).1),
        case("`--list`", || many.claudebox(&["--list"])),
        case("`du -s` on the store", || many.tool("du", &["-s", many.store().to_str().unwrap()])),
    ];
    race(7, cases);

    change_a_key();
    let mut running = gc().spawn().unwrap();
    let mut launches = Vec::<Duration>::new();
    while running.try_wait().unwrap().is_none() {
        launches.push(time(&mut many.launch_in(&many.dir.join(format!("many/{}", next() % 10_000)))));
    }
    println!("The slowest of {} launches during that `--gc`: {:.1?}", launches.len(), launches.iter().max().unwrap());
}
