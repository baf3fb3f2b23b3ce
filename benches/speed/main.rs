//! `cargo bench` measures every figure in `docs/performance.md`; `cargo bench -- launch` only those of
//! one part: `launch`, `memory`, `scale` or `history`. Needs Linux, `cc`, git, `direnv` and `mise`.

mod history;
mod launch;
mod rig;
mod scale;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let tools = rig::Tools::build();
    let parts: [(_, fn(&rig::Tools)); 4] =
        [("launch", launch::time), ("memory", launch::memory), ("scale", scale::run), ("history", history::run)];
    for (name, part) in parts.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name)) {
        println!("\n## {name}\n");
        part(&tools);
    }
}
