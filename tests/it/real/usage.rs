//! `--usage` and `--show` on what the real Claude Code writes.

use super::{Real, bash, installed, mock};
use crate::support::tmux::Tmux;
use crate::support::*;

/// Fails unless every grouping has all that the mock has reported, with this many requests unpriced.
#[track_caller]
fn assert_totals(w: &Real, unpriced_requests: u64) {
    let requests = w.mock.log().requests.len() as u64;
    for by in ["project", "rule", "model", "day", "month", "conversation"] {
        let rows = w.run(&w.home, ["--usage", "--json", "--by", by]).quiet().json();
        let sum = |field: &str| rows.as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).sum::<u64>();
        let sums = ["input_tokens", "output_tokens", "unpriced_tokens"].map(sum);
        assert_eq!(sums, [100 * requests, requests, 101 * unpriced_requests], "{rows:#}");
    }
}

fn allow_tools(w: &Real) {
    write(
        w.base.join("settings.json"),
        r#"{"permissions": {"defaultMode": "default", "allow": ["Agent", "Bash(echo:*)"]}}"#,
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn every_call_counts_once_through_an_import_a_resume_a_fork_and_a_subagent() {
    let w = Real::new();
    let app = w.repo("app");
    allow_tools(&w);
    w.ask_plain(&app, &["-p", "before the import"]);
    w.ask(&app, &["-c", "-p", "resumed", "--model", "haiku"]);
    let task = json!({"description": "look", "prompt": bash("echo delegated"), "run_in_background": false});
    let forked =
        w.run(&app, ["-c", "--fork-session", "--output-format", "json", "-p", &mock::call("Agent", task)]).json();
    assert_totals(&w, 0);

    // The fork's total includes its parent's, so it is the price of everything.
    let cost = w.run(&app, ["--usage", "--json"]).json()[0]["cost_usd"].as_f64().unwrap();
    let id = forked["session_id"].as_str().unwrap();
    let shown = w.run(&app, ["--show", id, "--json"]).json();
    let record =
        read(shown["file"].as_str().unwrap()).lines().rfind(|line| line.contains("cost-state")).unwrap().to_owned();
    let claudes = serde_json::from_str::<Value>(&record).unwrap()["totalCostUSD"].as_f64().unwrap();
    assert!(claudes > 0.0);
    assert!((cost - claudes).abs() < 1e-8, "{cost} and {claudes}");
    assert_eq!(shown["interactive"], false);
    w.run(&app, ["--show", id, "--tools"])
        .prints("before the import")
        .prints("### Subagent")
        .prints("```\ndelegated\n```");
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn every_call_counts_once_through_a_compaction_a_branch_and_a_kill() {
    let w = Real::new();
    let app = w.repo("app");
    w.onboard(&[&app]);
    allow_tools(&w);
    let tmux = Tmux::shell(&w, &app);
    let shows = |text: &str| {
        let latest = w.run(&app, ["--find", "--json", "--limit", "1"]);
        let id = serde_json::from_str::<Value>(&latest.out).unwrap()[0]["id"].as_str().map(String::from);
        id.is_some_and(|id| w.run(&app, ["--show", &id]).out.contains(text))
    };
    let ask = |tmux: &Tmux, prompt: &str| {
        tmux.enter(prompt);
        eventually(|| tmux.screen(), || shows(&format!("{prompt}\n\n## Claude\n\npong")));
    };
    tmux.enter("claudebox");
    tmux.see("❯");
    ask(&tmux, "the first question");
    tmux.enter("/compact");
    tmux.see("Compacted");
    ask(&tmux, "the second question");
    assert!(shows("the first question\n\n## Claude\n\npong\n\n*Claude compacted"));
    tmux.enter("/branch");
    tmux.see("Branched");
    ask(&tmux, "in the branch");
    tmux.enter("/exit");
    tmux.see("--resume");
    assert_totals(&w, 0);

    let tmux = Tmux::start(&w, &app, "claudebox -c");
    tmux.see("in the branch");
    ask(&tmux, "before the kill");
    let pid = w.run(&app, ["--windows", "--json"]).json()[0]["pid"].to_string();
    w.sh(&app, &format!("kill -KILL {pid}")).ok();
    w.ask(&app, &["-c", "-p", "after the kill"]);
    assert_totals(&w, 1);
    assert!(w.run(&app, ["--usage", "--json"]).json()[0]["active_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs Claude Code"]
fn the_ccusage_recipe_bills_one_client_and_stops_where_it_has_no_instance() {
    let w = Real::new();
    symlink(installed("ccusage"), w.bin.join("ccusage")).unwrap();
    let manual = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/usage.md"));
    let recipe = manual.lines().find(|line| line.ends_with("npx ccusage")).unwrap();
    let recipe = recipe.replace("npx ccusage", "ccusage daily --json --offline");
    let shop = w.repo("clients/acme/shop");
    w.ask_plain(&w.repo("clients/globex"), &["-p", "ping"]);
    w.ask_plain(&shop, &["-p", "ping"]);
    let stopped = w.sh(&w.home, &recipe).says("leaves out conversations").says("dirs: no project");
    assert_eq!(stopped.out, "");

    w.ask(&shop, &["-p", "ping"]);
    assert_eq!(w.sh(&w.home, &recipe).json()["totals"]["inputTokens"], 200);
}
