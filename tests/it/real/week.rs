//! A random week, played once under plain Claude alone and once mixed with claudebox. `SEED` and `WEEKS` give others.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::support::history::{append, id};

const SESSIONS: u32 = 14;

struct Session {
    /// Which of the three checkouts it runs in.
    checkout: usize,
    conversation: u32,
    flags: Vec<String>,
    through_claudebox: bool,
    saves_memory: bool,
}

/// Nothing goes back to the base, so plain Claude goes on only with conversations that it alone has had.
fn week(seed: u64) -> Vec<Session> {
    let mut rng = Rng::with_seed(seed);
    let mut sessions: Vec<Session> = Vec::new();
    for number in 0..SESSIONS {
        let checkout = rng.usize(..3);
        let earlier: Vec<_> = sessions.iter().filter(|it| it.checkout == checkout).map(|it| it.conversation).collect();
        let (conversation, flags) = match (rng.u8(..3), earlier.last(), rng.choice(&earlier)) {
            (0, Some(&latest), _) => (latest, vec!["-c".into()]),
            (1, _, Some(&any)) => (any, vec!["--resume".into(), id(any)]),
            _ => (number, vec!["--session-id".into(), id(number)]),
        };
        let is_in_an_instance = sessions.iter().any(|it| it.conversation == conversation && it.through_claudebox);
        let through_claudebox = is_in_an_instance || rng.bool();
        sessions.push(Session { checkout, conversation, flags, through_claudebox, saves_memory: rng.bool() });
    }
    sessions
}

/// Returns the turns and the lines of memory that each session marked `through_claudebox` sent to the model.
fn play(week: &[Session], is_mixed: bool) -> Vec<BTreeSet<String>> {
    let w = Real::new();
    let [app, other] = ["app", "other"].map(|name| w.repo(name));
    let checkouts = [w.worktree(&app, "tree"), app, other];
    let mut seen = Vec::new();
    for (number, session) in week.iter().enumerate() {
        let said = format!("mark_said{number}");
        let args: Vec<_> = session.flags.iter().map(String::as_str).chain(["-p", &said]).collect();
        let cwd = &checkouts[session.checkout];
        let sent = if is_mixed && session.through_claudebox { w.ask(cwd, &args) } else { w.ask_plain(cwd, &args) };
        if session.saves_memory {
            append(&memory_folder(&sent).join("MEMORY.md"), format!("- mark_learnt{number}\n"));
        }
        if session.through_claudebox {
            seen.push(marks(&sent));
        }
    }
    seen
}

#[test]
#[ignore = "needs Claude Code"]
fn a_mixed_week_sends_the_model_what_a_plain_one_does() {
    let first = number_from("SEED", 0);
    for seed in first..first + number_from("WEEKS", 2) {
        let week = week(seed);
        let plain = play(&week, false);
        assert!(plain.iter().flatten().any(|mark| mark.starts_with("learnt")), "seed {seed} shows no memory");
        assert_eq!(play(&week, true), plain, "seed {seed}");
    }
}
