//! The shape of `src/`: imports point down, and only the top layer prints or asks the time.

use crate::support::*;

const LAYERS: [&str; 17] = [
    "cli",
    "launch",
    "tasks",
    "lifecycle",
    "sharing",
    "disposal",
    "transfer",
    "user_state",
    "ownership",
    "catalog",
    "resolve",
    "store",
    "claude",
    "failure",
    "model",
    "progress",
    "os",
];

fn sources() -> impl Iterator<Item = (usize, PathBuf, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walk(&src).into_iter().filter(|file| name(file).ends_with(".rs") && name(file) != "main.rs");
    files.map(move |file| {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let code =
            read(&file).lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        (LAYERS.iter().position(|layer| *layer == top).unwrap(), file.clone(), code)
    })
}

#[test]
fn imports_point_down() {
    for (layer, file, code) in sources() {
        for above in &LAYERS[..layer] {
            assert!(!code.contains(&format!("crate::{above}")), "{} imports {above}", file.display());
        }
    }
}

#[test]
fn only_the_top_layer_prints_or_reads_the_clock() {
    // Waiting for a lock is the one job below it that takes time to pass.
    for (_, file, code) in sources().filter(|(layer, file, _)| *layer > 0 && !file.ends_with("os/lock.rs")) {
        for call in ["print!", "println!", "::now()", ".elapsed()"] {
            assert!(!code.contains(call), "{} has {call}", file.display());
        }
    }
}
