//! Two accounts, against a mock that knows both and their organisations' policies.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;
use crate::support::tmux::Tmux;

const ACCOUNTS: [&str; 2] = ["home", "work"];

impl Real {
    /// `auth login`, with the code that a browser would show.
    pub(super) fn log_in(&self, args: &str, account: &str) {
        let mut login = self.command(&self.home, args.split(' ')).stdin(Stdio::piped()).start();
        let mut lines = BufReader::new(login.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("/oauth/authorize")), "no address to log in at");
        writeln!(login.stdin.as_mut().unwrap(), "{account}#state").unwrap();
        Run::of(login).ok();
    }

    /// Each organisation denies the command that has its name.
    fn with_two_accounts() -> (Self, PathBuf) {
        let w = Self::new();
        let app = w.repo("app");
        w.onboard(&[&app]);
        write(w.base.join("CLAUDE.md"), "mark_setup");
        for account in ACCOUNTS {
            w.script(&w.bin.join(account), "echo mark_ran");
            w.mock
                .log()
                .policies
                .insert(account.into(), Some(json!({"permissions": {"deny": [format!("Bash({account})")]}})));
        }
        w.log_in("--account work auth login", "work");
        (w, app)
    }

    /// Checks the token, the profile and the policy of one launch.
    #[track_caller]
    fn assert_launches_as(&self, cwd: &Path, account: &str, more: &[&str]) -> String {
        let flag = if account == "home" { "default" } else { account };
        let sent = ACCOUNTS.map(|command| {
            let sent =
                self.ask(cwd, &[&["--account", flag], more, &["-p", &bash(command), "--allowedTools=Bash"]].concat());
            assert_eq!(
                (self.tool_result().contains("mark_ran"), &*self.last_sender()),
                (command != account, account),
                "{command} as {account}"
            );
            sent
        });
        let latest_address = sent[1].rsplit_once("@example.invalid").map(|(before, _)| &before[before.len() - 4..]);
        assert!(sent[1].contains("mark_setup"), "{latest_address:?}");
        assert!(more.contains(&"-c") || latest_address == Some(account), "{latest_address:?}");
        sent.concat()
    }
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_conversation_goes_on_under_the_other_login_and_back_even_with_the_policy_server_down() {
    let (w, app) = Real::with_two_accounts();
    w.ask(&app, &["-p", "mark_first"]);
    for account in ["work", "home"] {
        assert!(w.assert_launches_as(&app, account, &["-c"]).contains("mark_first"));
    }
    w.mock.log().policies.values_mut().for_each(|policy| *policy = None);
    w.assert_launches_as(&app, "work", &[]);
    w.assert_launches_as(&app, "work", &["--plain"]);
    w.assert_launches_as(&w.repo("new"), "home", &[]);
    w.run(&app, ["--accounts"]).prints("work     work@example.invalid").prints("default  home@example.invalid");
    w.run(&app, ["--account", "work", "--doctor"]).ok().prints("the same under claudebox as under plain Claude");
    assert!(!read(w.base_state()).contains("work@"));
    assert!(!read(w.base.join("remote-settings.json")).contains("work"));
    w.assert_every_entry_is_known();
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn both_at_once_in_one_project_and_a_slash_logout_of_one() {
    let (w, app) = Real::with_two_accounts();
    write(w.base.join("settings.json"), r#"{"tui": "default"}"#);
    w.assert_launches_as(&app, "home", &[]);
    let tmux = Tmux::start(&w, &app, "claudebox --account work; echo ended; sleep 600");
    tmux.see("shift+tab");
    w.assert_launches_as(&app, "home", &[]);
    tmux.enter("from the window");
    tmux.see("pong");
    assert_eq!(w.last_sender(), "work");

    tmux.enter("/logout");
    tmux.see("ended");
    w.assert_launches_as(&app, "home", &[]);
    assert_eq!(read_json(w.base_state())["hasCompletedOnboarding"], true);
    assert!(!read(w.base_state()).contains("work@"));
    w.run(&app, ["--account", "work", "-p", "ping"]).exits(1).prints("Not logged in");
}

#[test]
#[ignore = "needs Claude Code"]
fn eight_projects_share_each_accounts_one_refresh() {
    let w = Real::new();
    write(w.base.join(".credentials.json"), Mock::login("home", true));
    write(w.home.join("old/.credentials.json"), Mock::login("work", true));
    w.config("[accounts]\nwork = '~/old'");
    for flag in ["work", "default"] {
        let children: Vec<_> =
            (0..8).map(|n| w.command(&w.repo(n.to_string()), ["--account", flag, "-p", "ping"]).start()).collect();
        children.into_iter().for_each(|child| _ = Run::of(child).ok().prints("pong"));
    }
    w.ask_plain(&w.home, &["-p", "ping"]);
    let log = w.mock.log();
    assert_eq!((log.refreshes["home"], log.refreshes["work"], log.refused), (1, 1, 0));
    assert!(!walk(&w.store).iter().any(|path| name(path) == ".credentials.json"));
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_background_job_keeps_the_login_that_it_started_with() {
    let (w, app) = Real::with_two_accounts();
    for flag in ["work", "default"] {
        w.run(&app, ["--account", flag, "--bg", &format!("job of {flag}")]).ok();
        eventually(
            || "a request".into(),
            || w.mock.log().requests.iter().any(|it| it.body.contains(&format!("job of {flag}"))),
        );
    }
    w.run(&app, ["daemon", "stop", "--any"]).ok();
    assert!(
        w.mock.log().requests.iter().all(|request| request.body.contains("job of work") == (request.sender == "work"))
    );
    w.gc(&[]);
    assert!(!read(w.base_state()).contains("work@"));
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn a_console_key_stays_with_its_account_and_a_logged_out_one_gets_none() {
    let (w, app) = Real::with_two_accounts();
    w.log_in("--account api auth login --console", "console");
    w.ask(&app, &["--account", "api", "-p", "ping"]);
    assert_eq!(w.last_sender(), "sk-ant-api03-key-of-console");
    w.run(&app, ["--account", "work", "auth", "logout"]).ok();
    w.run(&app, ["--account", "work", "-p", "ping"]).exits(1).prints("Not logged in");
    w.ask(&app, &["-p", "ping"]);
    assert_eq!(w.last_sender(), "home");
    assert!(!read(w.base_state()).contains("key-of-console"));
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_logs_out_an_account_that_is_being_deleted_and_leaves_the_bases_login() {
    let w = Real::new();
    let account = mkdir(w.store.join("accounts/work"));
    write(account.join(".credentials.json"), Mock::login("work", false));
    let app = w.repo("app");
    w.ask(&app, &["--account", "work", "-p", "hello"]);
    w.run(&app, ["--accounts", "--remove", "work"]).ok().quiet();
    assert!(!account.exists());
    mkdir(w.store.join("accounts/never-logged-in"));
    w.run(&app, ["--accounts", "--remove", "never-logged-in"]).ok().quiet();
    w.ask(&app, &["-p", "hello"]);
    assert_eq!(w.last_sender(), "home");
}
