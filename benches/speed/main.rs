//! `cargo bench` measures every figure in `docs/performance.md`, which also says what it needs.
//! `cargo bench -- launch` measures one part.

#![allow(clippy::disallowed_methods, reason = "it only touches its own scratch folder")]

mod backup;
mod claude;
mod corpus;
mod find;
mod history;
mod launch;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/real/mock.rs"]
mod mock;
mod race;
mod rig;
mod scale;
mod usage;

type Part = fn(&rig::Tools);

const PARTS: [(&str, Part); 13] = [
    ("launch", launch::time),
    ("wrappers", launch::wrappers),
    ("memory", launch::memory),
    ("claude", claude::run),
    ("scale", scale::run),
    ("history", history::run),
    ("rename", history::rename),
    ("find", |tools| find::run(tools, 1)),
    ("find-10", |tools| find::run(tools, 10)),
    ("usage", |tools| usage::run(tools, 1)),
    ("usage-10", |tools| usage::run(tools, 10)),
    ("backup", backup::run),
    ("backup-projects", backup::many_projects),
];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == backup::FILTER) {
        return backup::filter(args.iter().any(|arg| arg == "-d"));
    }
    let wanted: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    let tools = rig::Tools::today();
    for (name, part) in PARTS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name)) {
        println!("\n## {name}\n");
        part(&tools);
    }
}
