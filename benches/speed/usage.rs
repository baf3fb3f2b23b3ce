//! `--usage`, beside `cat` and ccusage's native build.

use serde_json::Value;

use crate::corpus::{Corpus, OUTPUT_TOKENS, as_one_config_dir, cat};
use crate::race::{case, race};
use crate::rig::{Tools, has, output};

pub fn run(tools: &Tools, gibibytes: usize) {
    let mut corpus = Corpus::new();
    let home = corpus.home(tools, gibibytes);
    let plain = as_one_config_dir(tools, &home);
    let ccusage = || plain.tool("ccusage", &["claude", "daily", "--offline"]);
    let by_day = || home.claudebox(&["--usage", "--by", "day"]);

    let ours: Vec<Value> = serde_json::from_str(&output(by_day().arg("--json"))).unwrap();
    let truth = corpus.calls * OUTPUT_TOKENS;
    assert_eq!(ours.iter().map(|day| day["output_tokens"].as_u64().unwrap()).sum::<u64>(), truth);

    println!("{gibibytes} GiB in {} conversations, with {} calls:\n", corpus.conversations, corpus.calls);
    let mut cases = vec![
        case("`cat`", || cat(&home)),
        case("`--usage --by day`", by_day),
        case("`--usage`", || home.claudebox(&["--usage"])),
    ];
    if has("ccusage") {
        let theirs: Value = serde_json::from_str(&output(ccusage().arg("--json"))).unwrap();
        assert_eq!(theirs["totals"]["outputTokens"], truth);
        cases.insert(0, case("`ccusage claude daily --offline`", ccusage));
    }
    race(7, cases);
    println!("Peak memory: {:.1} MiB", home.peak(&["--usage", "--by", "day"]));
}
