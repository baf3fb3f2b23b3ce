//! What projects and clients cost. In these transcripts a token costs a cent.

use crate::recorder::Recorder;
use crate::support::history::*;
use crate::support::*;

const GROUPINGS: [&str; 7] = ["project", "rule", "branch", "model", "day", "month", "conversation"];

/// Each row's key, input tokens, cents and unpriced tokens.
fn rows(w: &World, args: &[&str]) -> Vec<(String, u64, u64, u64)> {
    let rows = w.run(&w.home, [&["--usage", "--json"], args].concat()).json();
    let row = |row: &Value| {
        let key = row["key"].as_str().unwrap().replace(w.home.to_str().unwrap(), "~");
        let cents = (row["cost_usd"].as_f64().unwrap() * 100.0).round() as u64;
        (key, row["input_tokens"].as_u64().unwrap(), cents, row["unpriced_tokens"].as_u64().unwrap())
    };
    rows.as_array().unwrap().iter().map(row).collect()
}

/// The priced and the unpriced tokens of each conversation, by its number. Every grouping must add up to the same.
#[track_caller]
fn spent(w: &World) -> Vec<(u32, u64, u64)> {
    let total = |by| rows(w, &["--by", by]).iter().fold((0, 0), |sum, row| (sum.0 + row.1, sum.1 + row.3));
    for by in GROUPINGS {
        assert_eq!(total(by), total("project"), "by {by}");
    }
    let mut spent = Vec::new();
    for (id, tokens, cents, unpriced) in rows(w, &["--by", "conversation"]) {
        assert_eq!(cents, tokens - unpriced, "{id}");
        spent.push((id[..8].parse().unwrap(), cents, unpriced));
    }
    spent.sort();
    spent
}

/// Conversation 1, and the time at which its window opened.
fn begin(w: &World) -> (Recorder, i64) {
    let talk = Recorder::new(&w.base, &w.folder("app"), 1);
    let started = talk.now();
    (talk, started)
}

fn clients(w: &World) {
    w.config(
        "[[project]]\npath = '~/clients'\n[[project]]\npath = '~/clients/acme'\n[[project]]\npath = '~/clients/globex'",
    );
    write(w.base.join("settings.json"), r#"{"cleanupPeriodDays": 99999}"#);
    for (number, (project, day, tokens)) in (1..).zip([
        ("clients/acme/shop", "02-27", 120_000),
        ("clients/acme/api", "03-02", 45_000),
        ("clients/globex", "03-03", 200_000),
        ("blog", "03-03", 300),
    ]) {
        let mut talk = Recorder::new(&w.base, &w.repo(project), number);
        let started = talk.at(&format!("2026-{day}T12:00:00Z")).now();
        talk.spend(tokens).add(json!({"type": "system", "subtype": "turn_duration", "durationMs": tokens}));
        if project != "blog" {
            talk.close(started, &[("opus[1m]", tokens), ("haiku", 10)]);
        }
    }
    w.launch(&w.home.join("clients/acme/shop"));
}

#[test]
fn projects_and_clients_are_summed_launched_or_not() {
    let mut w = World::new();
    w.env.push(("TZ", "UTC0".into()));
    clients(&w);
    let shown = |args: &[&str]| w.run(&w.home, [&["--usage"], args].concat()).ok().quiet().out;
    w.snapshot("usage", GROUPINGS.map(|by| shown(&["--by", by])).join("\n"));
    w.snapshot("usage_csv", shown(&["--csv"]));
    w.snapshot("usage_json", shown(&["clients/acme/", "--by", "rule", "--json"]));
    assert_eq!(spent(&w), [(1, 120_010, 0), (2, 45_010, 0), (3, 200_010, 0), (4, 0, 300)]);
    assert_eq!(rows(&w, &["clients/acme", "--month", "2026-03"]), [("~/clients/acme/api".into(), 45_010, 45_010, 0)]);
    assert_eq!(rows(&w, &["--since", "2026-03-02", "--until", "2026-03-02"]).len(), 1);
    assert_eq!(shown(&["--since", "1h", "--json"]), "[]\n");
    assert_eq!(shown(&["--since", "1h", "--csv"]).lines().count(), 1);
}

#[test]
fn a_resumed_total_counts_once_and_so_does_a_copy_that_went_on() {
    let w = World::new();
    let (mut talk, started) = begin(&w);
    talk.spend(100).close(started, &[("opus", 105)]).close(started, &[("opus", 105)]);
    talk.spend(200).close(started, &[("opus", 305)]);
    let instance = w.launch(&w.home.join("app"));
    write(talk.file.with_file_name(id(2) + ".jsonl"), read(&talk.file));
    talk.spend(1).close(started, &[("opus", 306)]);
    age(&talk.file, DAY);
    talk.file = transcript(&instance, &w.home.join("app"), 1);
    talk.spend(10).close(started, &[("opus", 315)]);
    assert_eq!(spent(&w), [(1, 316, 0)]);
}

#[test]
fn a_fork_pays_only_for_what_it_adds_even_in_another_project() {
    let w = World::new();
    let (mut parent, started) = begin(&w);
    parent.spend(100).close(started, &[("opus", 107)]);
    let other = w.folder("other");
    let mut forks = [2, 3].map(|number| parent.fork(&w.base, &other, number));
    parent.spend(1).close(started, &[("opus", 108)]);
    forks[0].spend(20).spend(20).close(started, &[("opus", 147)]);
    forks[1].at("2026-03-11T00:00:00Z").spend(30).close(started, &[("opus", 187)]);
    forks[0].fork(&w.base, &other, 4).spend(5).close(started, &[("opus", 152)]);
    forks[0].fork(&w.base, &other, 5).spend(6);
    assert_eq!(spent(&w), [(1, 108, 0), (2, 40, 0), (3, 80, 0), (4, 5, 0), (5, 0, 6)]);
    assert_eq!(rows(&w, &["other"]), [("~/other".into(), 131, 125, 6)]);
}

#[test]
fn forks_of_a_deleted_conversation_count_its_calls_once() {
    let w = World::new();
    let (mut parent, started) = begin(&w);
    parent.spend(100).close(started, &[("opus", 100)]);
    parent.fork(&w.base, &w.home, 2).spend(20).close(started, &[("opus", 120)]);
    parent.fork(&w.base, &w.home, 3).at("2026-03-11T00:00:00Z").spend(30).close(started, &[("opus", 130)]);
    remove(&parent.file);
    assert_eq!(spent(&w), [(2, 120, 0), (3, 0, 30)]);
}

#[test]
fn a_branch_starts_at_zero_whether_or_not_its_parent_has_closed() {
    let w = World::new();
    let (mut parent, started) = begin(&w);
    let mut branch = parent.spend(10).spend(10).fork(&w.base, &w.home, 2);
    let branched = branch.at("2026-03-10T13:00:00Z").now();
    branch.spend(30).close(branched, &[("opus", 70)]);
    assert_eq!(spent(&w), [(1, 0, 20), (2, 70, 0)]);
    parent.at("2026-03-10T14:00:00Z").spend(1).close(started, &[("opus", 21)]);
    assert_eq!(spent(&w), [(1, 21, 0), (2, 70, 0)]);
}

#[test]
fn the_turns_of_a_killed_or_open_window_are_unpriced() {
    let w = World::new();
    let (mut talk, started) = begin(&w);
    let close = |talk: &Recorder, tokens: u64, seconds: u64| {
        let models = json!({"opus": {"inputTokens": tokens, "costUSD": tokens as f64 / 100.0}});
        talk.note(
            json!({"type": "cost-state", "startTime": started, "totalDuration": seconds * 1000, "modelUsage": models}),
        );
    };
    close(talk.spend(100), 100, 25);
    talk.spend(7);
    // This window's calls that leave no message are more than the killed turn.
    close(talk.at("2026-03-10T13:00:00Z").spend(200), 350, 50);
    talk.spend(1);
    append(
        &talk.file,
        format!(r#"{{"type":"cost-state","startTime":{started},"modelUsage":{{"opus":{{"inputTokens":99999"#),
    );
    assert_eq!(spent(&w), [(1, 350, 8)]);
    w.run(&w.home, ["--usage"]).prints("8 tokens are unpriced").prints("not a bill");
}

#[test]
fn subagents_are_in_the_total_or_else_unpriced() {
    let w = World::new();
    let (mut talk, started) = begin(&w);
    talk.spend(100).subagent("covered").spend(20);
    talk.close(started, &[("opus", 120)]).at("2026-03-10T13:00:00Z").spend(1).subagent("open").spend(3);
    let replayed = read(&talk.file).lines().last().unwrap().replace("req-", "again-");
    write(talk.subagent("aside").file, replayed);
    assert_eq!(spent(&w), [(1, 120, 4)]);
}

#[test]
fn a_reply_counts_once_at_its_fullest_though_a_gateway_reuses_its_id() {
    let w = World::new();
    let (mut talk, _) = begin(&w);
    let line = |model: &str, tokens: u64| json!({"type": "assistant", "message": {"id": "same", "model": model, "usage": {"input_tokens": tokens}}});
    talk.user("one").add(line("opus", 1)).add(line("opus", 10)).user("two").add(line("opus", 10));
    talk.add(line("<synthetic>", 500));
    assert_eq!(spent(&w), [(1, 0, 20)]);
}

#[test]
fn a_conversation_is_split_among_local_days_by_its_turns() {
    let mut w = World::new();
    w.env.push(("TZ", "JST-9".into()));
    let (mut talk, started) = begin(&w);
    talk.spend(100).at("2026-03-10T15:00:00Z").spend(300).close(started, &[("opus", 400), ("haiku", 20)]);
    assert_eq!(rows(&w, &["--by", "day"]), [("2026-03-10".into(), 110, 110, 0), ("2026-03-11".into(), 310, 310, 0)]);
    assert_eq!(rows(&w, &["--until", "2026-03-10"]), [("~/app".into(), 110, 110, 0)]);
}

#[test]
fn a_period_past_the_sweep_warns_and_a_bad_one_is_refused() {
    let w = World::new();
    w.run(&w.home, ["--usage"]).ok().quiet();
    w.run(&w.home, ["--usage", "--since", "29d"]).ok().quiet();
    w.run(&w.home, ["--usage", "--since", "31d"]).ok().says("deletes a conversation 30 days after");
    begin(&w).0.spend(1);
    w.run(&w.home, ["--usage"]).ok().says("may be missing");
    w.launch(&w.home.join("app"));
    w.run(&w.home, ["--usage"]).ok().quiet();
    for bad in ["--month=2026-13", "--month=26-03", "--since=soon", "--until=2026-02-30", "--by=week", "--csv --json"] {
        w.run(&w.home, ["--usage"].into_iter().chain(bad.split(' '))).exits(2);
    }
    w.run(&w.home, ["--usage", "--since", "2026-03-02", "--until", "2026-03-01"]).exits(2).says("ends before");
}

#[test]
fn a_title_stays_text_in_a_spreadsheet() {
    let w = World::new();
    begin(&w).0.user("=SUM(A1,\"\x1b\")").spend(1);
    w.run(&w.home, ["--usage", "--by", "conversation", "--csv"]).prints(r#","'=SUM(A1,""\u{1b}"")""#);
}

#[test]
fn absurd_numbers_and_unreadable_files_do_not_stop_it() {
    let w = World::new();
    let (mut talk, _) = begin(&w);
    talk.spend(u64::MAX).spend(1).close(i64::MIN, &[("opus", u64::MAX), ("haiku", u64::MAX)]).close(i64::MAX, &[]);
    for by in GROUPINGS {
        w.run(&w.home, ["--usage", "--by", by]).ok().prints("Total");
    }
    let unreadable = talk.file.with_file_name(id(2) + ".jsonl");
    symlink(&unreadable, &unreadable).unwrap();
    w.run(&w.home, ["--usage"]).exits(1).says(&id(2)).prints("Total");
}

#[test]
fn the_list_of_paths_warns_of_history_that_only_a_base_holds() {
    let w = World::new();
    clients(&w);
    let paths = |under: &str| w.run(&w.home, ["--list", under, "--paths"]).ok();
    paths("clients/acme/shop").quiet();
    paths("clients/acme").says("only plain Claude has so far, in: ~/clients/acme/api\n");
    paths("clients/globex").says("~/clients/globex").says("the list is empty");
    talk(&w.base, &w.home.join("clients/acme/shop"), 1, &["went on with plain Claude"]);
    paths("clients/acme/shop").says("~/clients/acme/shop");
}

#[test]
fn two_windows_of_one_conversation_each_go_on_from_the_total_that_they_opened_with() {
    let w = World::new();
    let (mut talk, started) = begin(&w);
    talk.spend(100).close(started, &[("opus", 100)]);
    talk.spend(5000).spend(1000).close(started, &[("opus", 1100)]);
    talk.spend(4000).close(started, &[("opus", 9100)]);
    assert_eq!(spent(&w), [(1, 10_100, 0)]);
}

#[test]
fn what_would_make_an_invoice_short_is_named() {
    let w = World::new();
    clients(&w);
    w.run(&w.home, ["--usage", "clients/acmee"]).exits(1).says("no project");
    rename(w.home.join("clients/acme"), w.home.join("clients/acme-corp"));
    w.run(&w.home, ["--usage", "--by", "rule", "--csv"]).ok().says("no folder is at ~/clients/acme");
}

/// A conversation in `app` with a subagent, a call that left no message, a fork and an open window. Returns its instance.
fn launched_with_history(w: &World) -> PathBuf {
    let app = w.repo("app");
    let instance = w.launch(&app);
    let mut talk = Recorder::new(&instance, &app, 1);
    let started = talk.now();
    talk.user("a secret plan").spend(100).subagent("helper").spend(20);
    talk.close(started, &[("opus", 125)]);
    talk.fork(&instance, &app, 2).spend(30).close(started, &[("opus", 155)]);
    talk.at("2026-03-11T12:00:00Z").spend(7);
    w.launch(&app)
}

const KEPT: [(u32, u64, u64); 2] = [(1, 125, 7), (2, 30, 0)];

/// Does what Claude's sweep does.
fn sweep(instance: &Path) {
    remove(instance.join("projects"));
}

#[test]
fn the_sums_outlast_claudes_sweep_and_the_words_do_not() {
    let w = World::new();
    let instance = launched_with_history(&w);
    let all = || ["branch", "model", "day", "conversation"].map(|by| rows(&w, &["--by", by]));
    let before = all();
    assert_eq!(spent(&w), KEPT);
    // A receipt that is out of date is read beside its transcript.
    age(&transcripts(&instance)[0], DAY);
    assert_eq!(all(), before);
    sweep(&instance);
    assert_eq!(all(), before);
    assert!(contents(&instance).values().all(|(bytes, _)| !String::from_utf8_lossy(bytes).contains("secret")));
    rename(w.home.join("app"), w.home.join("shop"));
    assert_eq!(rows(&w, &["shop"]), [("~/shop".into(), 162, 155, 7)]);
    w.run(&w.home, ["--forget", "--conversation", &id(1)[..8], "--yes"]).ok();
    assert_eq!(spent(&w).iter().map(|it| it.0).collect::<Vec<_>>(), [2]);
}

#[test]
fn a_launch_keeps_receipts_twice_a_day_and_after_a_copy() {
    let w = World::new();
    let instance = launched_with_history(&w);
    let app = w.home.join("app");
    let receipts = || entries(instance.join(".claudebox/receipts")).len();
    Recorder::new(&instance, &app, 3).spend(1);
    w.launch(&app);
    assert_eq!(receipts(), 2);
    age(&instance.join(".claudebox/receipts-checked"), DAY);
    w.launch(&app);
    assert_eq!(receipts(), 3);
    Recorder::new(&w.base, &app, 4).user("imported").spend(1);
    w.run(&app, ["--import"]).ok();
    w.launch(&app);
    assert_eq!(receipts(), 4);
}

#[test]
fn the_sums_outlast_gc_travel_in_a_backup_and_go_with_forget() {
    let w = World::new();
    let instance = launched_with_history(&w);
    remove(&transcripts(&instance)[0]);
    w.gc(&["--idle", "0s", "--now"]);
    assert!(!instance.exists());
    assert_eq!(spent(&w), KEPT);
    w.run(&w.home, ["--backup", "all.tgz"]).ok();
    w.run(&w.home, ["--forget", "app", "--yes"]).ok();
    assert_eq!(spent(&w), []);
    for _ in 0..2 {
        w.run(&w.home, ["--restore", "all.tgz"]).ok();
        assert_eq!(spent(&w), KEPT);
    }
    w.run(&w.home, ["--backup", "again.tgz"]).ok();
    w.run(&w.home, ["--forget", "app", "--yes"]).ok();
    w.run(&w.home, ["--restore", "again.tgz"]).ok();
    assert_eq!(rows(&w, &[]), [("~/app".into(), 162, 155, 7)]);
}

#[test]
fn the_sums_outlast_the_period_that_gc_applies() {
    let w = World::new();
    let instance = launched_with_history(&w);
    Recorder::new(&w.base, &w.home.join("app"), 3).user("under plain Claude").spend(9);
    let before = spent(&w);
    age(&w.base, DAY * 8);
    write(w.base.join("settings.json"), r#"{"cleanupPeriodDays": 7}"#);
    w.gc(&[]);
    assert!(transcripts(&instance).is_empty());
    assert!(transcripts(&w.base).is_empty());
    assert_eq!(spent(&w), before);
}

#[test]
fn a_receipt_follows_its_conversation_to_another_project() {
    let w = World::new();
    let instance = launched_with_history(&w);
    let other = w.repo("other");
    w.run(&other, ["--move", &id(2)]).ok();
    sweep(&instance);
    sweep(&w.launch(&other));
    assert_eq!(rows(&w, &[]), [("~/app".into(), 132, 125, 7), ("~/other".into(), 30, 30, 0)]);
    assert_eq!(w.run(&other, ["--usage", "--here", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn replies_under_other_names_an_advisor_and_an_orphaned_subagent_count_once() {
    let w = World::new();
    let (mut talk, started) = begin(&w);
    talk.spend(100).spend(30).spend(100).close(started, &[("us.opus-v1:0", 200), ("us.haiku-v1:0", 30)]);
    assert_eq!(spent(&w), [(1, 230, 0)]);

    let advice = json!({"type": "advisor_message", "model": "wise", "input_tokens": 900});
    let usage = json!({"input_tokens": 5, "iterations": [{"type": "message", "input_tokens": 5}, advice]});
    let reply = json!({"type": "assistant", "requestId": "r", "message": {"id": "m", "model": "opus", "usage": usage}});
    talk.add(reply.clone()).add(reply);
    let mut gone = Recorder::new(&w.base, &w.home.join("app"), 2);
    gone.spend(1).subagent("left").spend(40);
    remove(&gone.file);
    assert_eq!(spent(&w), [(1, 230, 905), (2, 0, 40)]);
    assert!(rows(&w, &["--by", "model"]).contains(&("wise".into(), 900, 0, 900)));
}

#[test]
fn calls_go_by_their_own_branch_and_month() {
    let w = World::new();
    let (mut talk, _) = begin(&w);
    let today = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date();
    let last_month = today.first_of_month().yesterday().unwrap().strftime("%Y-%m-15T12:00:00Z").to_string();
    talk.at("2020-01-01T00:00:00Z").spend(3).at(&last_month).spend(40);
    let text = read(&talk.file);
    let on = |line: &str, branch: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["gitBranch"] = json!(branch);
        format!("{record}\n")
    };
    write(
        &talk.file,
        text.lines().map(|it| on(it, if it.contains("2020-") { "main" } else { "oauth" })).collect::<String>(),
    );
    assert_eq!(rows(&w, &["--by", "branch"]), [("oauth".into(), 40, 0, 40), ("main".into(), 3, 0, 3)]);
    assert_eq!(rows(&w, &["--month", "last"]), [("~/app".into(), 40, 0, 40)]);
}

#[test]
fn the_sums_of_a_project_that_was_never_launched_outlast_gc() {
    let w = World::new();
    write(w.base.join("settings.json"), r#"{"cleanupPeriodDays": 10}"#);
    let (mut talk, _) = begin(&w);
    age(&talk.spend(5).file, DAY * 60);
    w.gc(&[]);
    assert!(!talk.file.exists());
    assert_eq!(rows(&w, &[]), [("~/app".into(), 5, 0, 5)]);
}

#[test]
fn what_was_adopted_from_a_deleted_or_removed_project_is_billed_to_the_adopter_alone() {
    for was_removed in [false, true] {
        let w = World::new();
        let source = launched_with_history(&w);
        let other = w.repo("other");
        if was_removed {
            w.run(&w.home, ["--remove", "app"]).ok();
        } else {
            remove(w.home.join("app"));
        }
        w.run(&other, ["--adopt", name(&source)]).ok();
        sweep(&w.launch(&other));
        assert_eq!(rows(&w, &[]), [("~/other".into(), 162, 155, 7)]);
        w.gc(&["--now"]);
        w.run(&w.home, ["--forget", "other", "--yes"]).ok();
        assert_eq!(spent(&w), []);
    }
}

#[test]
fn what_a_deleted_instance_cost_follows_its_project() {
    for is_launched_first in [true, false] {
        let w = World::new();
        let app = w.repo("app");
        if is_launched_first {
            w.launch(&app);
        }
        let temp = w.run(&app, ["--temp"]).call().path("CLAUDE_CONFIG_DIR");
        Recorder::new(&temp, &app, 1).user("hello").spend(9);
        age(&temp, DAY * 2);
        w.gc(&[]);
        assert!(!temp.exists());
        assert_eq!(entries(w.base.join("claudebox/receipts")).is_empty(), is_launched_first);
        let shop = rename(app, w.home.join("shop"));
        w.launch(&shop);
        remove(&shop);
        assert_eq!(rows(&w, &[]), [("~/shop".into(), 9, 0, 9)]);
        w.run(&w.home, ["--forget", "shop", "--yes"]).ok();
        assert_eq!(spent(&w), []);
    }
}

#[test]
fn a_period_that_receipts_do_not_cover_warns() {
    let w = World::new();
    let instance = launched_with_history(&w);
    let since = |age: &str| w.run(&w.home, ["--usage", "app", "--since", age]).ok();
    since("60d").says("may be missing");
    age(&instance.join(".claudebox/receipts-begun"), DAY * 40);
    since("60d").quiet();
    since("80d").says("may be missing");
    remove(talk(&w.base, &w.home.join("app"), 3, &["under plain Claude"]));
    since("60d").says("may be missing");
}

#[test]
fn the_sums_outlast_remove_and_the_trash() {
    let w = World::new();
    launched_with_history(&w);
    w.run(&w.home, ["--remove", "app"]).ok();
    assert_eq!(spent(&w), KEPT);
    w.gc(&["--now"]);
    assert!(transcripts(&w.launch(&w.home.join("app"))).is_empty());
    assert_eq!(rows(&w, &["app"]), [("~/app".into(), 162, 155, 7)]);
}

#[test]
fn an_adopted_original_is_billed_to_the_adopter_also_after_the_sweep() {
    for was_launched in [true, false] {
        let w = World::new();
        let [app, other] = ["app", "other"].map(|name| w.repo(name));
        Recorder::new(&w.base, &app, 1).user("under plain Claude").spend(9);
        if was_launched {
            w.launch(&app);
        }
        remove(&app);
        w.run(&other, ["--adopt", "~/app"]).ok();
        let billed = [("~/other".into(), 9, 0, 9)];
        assert_eq!(rows(&w, &[]), billed);
        sweep(&w.launch(&other));
        assert_eq!(rows(&w, &[]), billed);
        assert_eq!(rows(&w, &["other"]), billed);
        w.gc(&["--idle", "0s", "--now"]);
        assert_eq!(rows(&w, &[]), billed);
    }
}

#[test]
fn a_swept_original_is_its_last_holders_in_a_backup_and_in_forget() {
    let w = World::new();
    let [app, other] = ["app", "other"].map(|name| w.repo(name));
    let original = Recorder::new(&w.base, &app, 1).user("under plain Claude").spend(9).file.clone();
    w.launch(&app);
    remove(&app);
    w.run(&other, ["--adopt", "~/app"]).ok();
    sweep(&w.launch(&other));
    w.gc(&["--now"]);
    w.run(&w.home, ["--backup", "b.tgz", "other"]).ok().prints("1 conversation");
    w.run(&w.home, ["--forget", "other", "--yes"]).ok();
    assert!(!original.exists());
    w.run(&w.home, ["--restore", "b.tgz"]).ok();
    assert_eq!(rows(&w, &[]), [("~/other".into(), 9, 0, 9)]);
}

#[test]
fn uninstalling_saves_the_sums_if_only_receipts_have_some() {
    for is_swept in [false, true] {
        let w = World::new();
        let instance = launched_with_history(&w);
        let earlier = write(w.home.join("claudebox-usage.csv"), "from an earlier run");
        if is_swept {
            sweep(&instance);
        }
        let run = w.run(&w.home, ["--uninstall", "--yes"]).ok();
        let file = w.home.join("claudebox-usage-2.csv");
        assert_eq!((file.exists(), run.out.contains("~/claudebox-usage-2.csv")), (is_swept, is_swept));
        assert_eq!(read(earlier), "from an earlier run");
        assert!(!w.store.exists());
        if is_swept {
            let row = format!("active_seconds,month\n{}/app,2,162,0,0,0,1.55,7,0.0,2026-03\n", w.home.display());
            assert!(read(&file).ends_with(&row), "{}", read(&file));
        }
    }
}
