//! Real shells and a real terminal.

use std::os::unix::process::CommandExt;

use crate::support::history::{id, talk};
use crate::support::tmux::Tmux;
use crate::support::*;

/// Has a help in Claude's layout, and logs each time that it runs.
const CLAUDE: &str = r#"case $1 in --settings=*/.claudebox/*) shift ;; esac
echo "$*" >> ~/ran
case $* in
    --help) printf '%s\n' Options: '  --permission-mode <mode>  The mode. (choices: "plan",' '        "acceptEdits")' \
        '  --add-dir <directories...>  More' '  --lint  Near --list' '' Commands: '  mcp  Servers' '  gc|gc2  Collect' ;;
    'mcp --help') printf '%s\n' Commands: '  add-json [options] <name>' '      Add one' ;;
    *) echo "Claude got <$*>" ;;
esac"#;

/// Types into a shell that has run `setup`, through both names, and presses Tab.
fn completes(shell: &str, setup: &str) {
    let w = World::new();
    let app = w.repo("app");
    let instance = w.run(&app, ["--instance", "review"]).call().path("CLAUDE_CONFIG_DIR");
    w.add_account("work");
    talk(&instance, &app, 71, &["about $(touch pwned): a \\ and more"]);
    talk(&instance, &app, 72, &["the second title"]);
    talk(&w.launch(&w.folder("other")), &w.home.join("other"), 90_000_000, &["elsewhere"]);
    mkdir(app.join("subfolder"));
    w.script(&w.bin.join("claude"), CLAUDE);
    let completions = Path::new(env!("CARGO_MANIFEST_DIR")).join("completions");
    let setup = setup.replace("DIR", &format!("'{}'", completions.display()));
    write(w.home.join("setup"), format!("{setup}\necho set-up-done\n"));
    let tmux = Tmux::start(&w, &app, shell);
    tmux.enter("source ~/setup");
    tmux.see("set-up-done");
    assert!(!w.home.join("ran").exists());

    let instance_id = name(&instance);
    let cases = [
        ("--doc", "--doctor".to_owned()),
        ("--gc --d", "--gc --dry-run".into()),
        ("--list --sort si", "--list --sort size".into()),
        ("--generate fi", "--generate fish".into()),
        ("--instance r", "--instance review".into()),
        ("--account w", "--account work".into()),
        ("--account work --perm", "--account work --permission-mode".into()),
        ("--permission-mode acc", "--permission-mode acceptEdits".into()),
        ("--permission-mode=pl", "--permission-mode=plan".into()),
        ("mc", "mcp".into()),
        ("mcp add", "mcp add-json".into()),
        ("--add-dir subf", "--add-dir subfolder/".into()),
        ("--list subf", "--list subfolder/".into()),
        ("--exec mkfif", "--exec mkfifo".into()),
        ("--resume 00000071", format!("--resume {}", id(71))),
        ("-r 9", format!("-r {}", id(90_000_000))),
        (&format!("--remove {}", &instance_id[..6]), format!("--remove {instance_id}")),
    ];
    for command in ["claudebox", "claude"] {
        for (typed, expected) in &cases {
            tmux.command(&["send-keys", "-l", &format!("{command} {typed}\t")]);
            tmux.see(&format!("{command} {expected}"));
            tmux.press("C-u");
        }
    }
    assert_eq!(read(w.home.join("ran")), "--help\nmcp --help\n");
    if !shell.starts_with("bash") {
        tmux.command(&["send-keys", "-l", "claude --resume 0000007\t"]);
        tmux.see("the second title");
        tmux.see("$(touch pwned)");
        assert!(!app.join("pwned").exists());
        tmux.press("C-u");
    }
    tmux.enter("claude --list");
    tmux.see("2 instances");
}

#[test]
#[ignore = "needs tmux"]
fn bash_completes() {
    completes("bash --norc --noprofile", r#"eval "$(claudebox --shell-init bash)""#);
}

#[test]
#[ignore = "needs tmux and zsh"]
fn zsh_completes() {
    completes("zsh -f", r#"eval "$(claudebox --shell-init zsh)""#);
    completes("zsh -f", "fpath=(DIR $fpath); autoload compinit; compinit -u -D; alias claude=claudebox");
}

#[test]
#[ignore = "needs tmux and fish"]
fn fish_completes() {
    completes("fish --no-config", "claudebox --shell-init fish | source; set fish_autosuggestion_enabled 0");
}

#[test]
#[ignore = "needs tmux and nushell"]
fn nushell_runs_claude_through_claudebox_and_completes() {
    let w = World::new();
    symlink(which::which("nu").unwrap(), w.bin.join("nu")).unwrap();
    let init = write(w.home.join("init.nu"), w.run(&w.home, ["--shell-init", "nushell"]).ok().out);
    let nu = |line: &str| {
        let mut nu = w.program(w.bin.join("nu"), &w.home);
        nu.args(["-n", "-c", &format!("source {}; {line}", init.display())]);
        nu
    };
    let call = nu("alias c = claude -c; c --model=x 'two words' 7 -h ~/a").run().call();
    assert_eq!(call.args, ["-c", "--model=x", "two words", "7", "-h", w.home.join("a").to_str().unwrap()]);
    assert_eq!(call.path("CLAUDEBOX_ROOT"), w.home);
    nu("'piped' | claude -p").env("THEN", "cat").run().ok().prints("piped");
    nu("claudebox --list --json").run().ok().prints("conversations");

    w.add_account("work");
    w.script(&w.bin.join("claude"), CLAUDE);
    w.folder("subfolder");
    let tmux = Tmux::start(&w, &w.home, "nu -n -e 'source init.nu; print set-up-done'");
    tmux.see("set-up-done");
    for command in ["claudebox", "claude"] {
        for (typed, expected) in
            [("--doc", "--doctor"), ("--account w", "--account work"), ("--list subf", "--list subfolder")]
        {
            tmux.command(&["send-keys", "-l", &format!("{command} {typed}\t")]);
            tmux.see(&format!("{command} {expected}"));
            tmux.press("C-u");
        }
    }
}

#[test]
#[ignore = "needs nushell"]
fn nushells_own_aliases_and_commands_follow_the_manuals_line() {
    let w = World::new();
    let manual = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/install.md"));
    let save = manual.lines().find(|line| line.starts_with("claudebox --shell-init nushell")).unwrap();
    let own = "alias cc = claude -c\ndef again [] { claude -c }\nalias claude = claude -c";
    let config = write(w.home.join(".config/nushell/config.nu"), format!("{own}\nsource claudebox.nu"));
    let nu = || w.program(which::which("nu").unwrap(), &w.home);
    nu().args(["-c", save]).run().ok();
    for line in ["cc", "again", "claude"] {
        let call = nu().arg("--config").arg(&config).args(["-c", line]).run().call();
        assert_eq!(call.args, ["-c"]);
        assert_eq!(call.path("CLAUDEBOX_ROOT"), w.home);
    }
}

/// Starts an interactive shell whose rc file is `rc`, with our line in place of INIT, and runs `line`.
fn with_rc(w: &World, shell: &str, rc: &str, line: &str) -> Run {
    let (file, init) = match shell {
        "fish" => (".config/fish/config.fish".into(), "claudebox --shell-init fish | source".into()),
        _ => (format!(".{shell}rc"), format!(r#"eval "$(claudebox --shell-init {shell})""#)),
    };
    write(w.home.join(file), rc.replace("INIT", &init) + "\n");
    // In a session of its own, the shell cannot take over the terminal that the tests run on.
    let mut command = w.program(w.bin.join(shell), &w.home);
    // SAFETY: `setsid` is safe to call between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    command.args(["-ic", line]).run()
}

fn keeps_wrappers(shell: &str, working: &[(&str, &str)], warned_of: &[&str]) {
    let w = World::new();
    for (rc, line) in working {
        let run = with_rc(&w, shell, rc, line);
        assert!(!run.err.contains("claudebox"), "{rc}: {run}");
        let call = run.call();
        assert_eq!(call.args, ["--own", "a b"], "{rc}");
        assert!(call.var("CLAUDEBOX_ROOT").is_some(), "{rc}");
    }
    for rc in warned_of {
        with_rc(&w, shell, rc, "true").ok().says("starts Claude by its full path");
    }
}

fn keeps_wrappers_like_bash(shell: &str) {
    let working = [
        ("alias claude='claude --own'\nINIT", "claude 'a b'"),
        ("INIT\nalias claude='claude --own'", "claude 'a b'"),
        ("alias claude='env A=b claude --own'\nINIT\nINIT", "claude 'a b'"),
        ("alias claude=claudebox\nINIT", "claude --own 'a b'"),
        ("alias claude=~/.claude/local/claude\nINIT", "claude --own 'a b'"),
        ("alias claude='~/.claude/local/claude'\nINIT", "claude --own 'a b'"),
        ("own() { claude --own \"$@\"; }\nINIT", "own 'a b'"),
        ("claude() { command claude --own \"$@\"; }\nINIT", "claude 'a b'"),
        ("INIT\nclaude() { command claude --own \"$@\"; }", "claude 'a b'"),
        ("set -u\nINIT", "sh -c 'claude --own \"a b\"'"),
    ];
    let warned_of = ["alias claude='CLAUDE_CONFIG_DIR=~/work /opt/claude'\nINIT", "claude() { /opt/claude; }\nINIT"];
    keeps_wrappers(shell, &working, &warned_of);
}

/// `prepend` is a later line of the rc file, which puts `~/later` first on PATH.
fn keeps_the_shim_first(shell: &str, init: &str, prepend: &str) {
    let mut w = World::new();
    let store = w.home.join(r#"it's a "\store"#);
    w.env.push(("CLAUDEBOX_HOME", store.clone().into()));
    w.script(&w.home.join("later/claude"), r#"for last; do :; done; echo "Claude in <$CLAUDEBOX_ROOT> for $last""#);
    w.script(&w.bin.join("hook"), r#"claude "$1""#);
    let init = if init.is_empty() { w.run(&w.home, ["--shell-init", "nushell"]).ok().out } else { init.into() };
    write(w.home.join("setup"), format!("{init}\n{prepend}\necho set-up-done\n"));
    let tmux = Tmux::start(&w, &w.home, shell);
    tmux.enter("source ~/setup");
    tmux.see("set-up-done");
    for (line, word) in [("hook", "script"), ("claude", "typed"), ("cd .; claude", "after-cd")] {
        tmux.enter(&format!("{line} {word}"));
        tmux.see(&format!("Claude in <{}> for {word}", w.home.display()));
    }
    tmux.enter("claudebox --uninstall --yes");
    tmux.see("open a new shell");
    tmux.enter("claude afterwards");
    tmux.see("Claude in <> for afterwards");
    assert!(!store.exists());
}

#[test]
#[ignore = "needs tmux, zsh, fish and nushell"]
fn each_shell_keeps_the_shim_first_until_it_is_uninstalled() {
    let bash = r#"eval "$(claudebox --shell-init bash)""#;
    keeps_the_shim_first("bash --norc --noprofile", bash, "PATH=~/later:$PATH");
    keeps_the_shim_first("bash --norc --noprofile", bash, "PROMPT_COMMAND='PATH=~/later:$PATH'");
    let zsh = r#"eval "$(claudebox --shell-init zsh)""#;
    let hooks = "later() { PATH=~/later:$PATH }; precmd_functions+=(later); chpwd_functions+=(later)";
    keeps_the_shim_first("zsh -f", zsh, hooks);
    keeps_the_shim_first("fish --no-config", "claudebox --shell-init fish | source", "set -gx PATH ~/later $PATH");
    let nu = format!("{} -n", which::which("nu").unwrap().display());
    keeps_the_shim_first(&nu, "", "$env.PATH = $env.PATH | prepend ('~/later' | path expand); print set-up-done");
}

#[test]
fn the_shim_follows_the_program_to_its_new_place() {
    let w = World::new();
    let shim = mkdir(w.store.join("bin")).join("claude");
    symlink("/gone/1.0/claudebox", &shim).unwrap();
    w.run(&w.home, ["--shell-init", "bash"]).ok().quiet();
    assert_eq!(shim.read_link().unwrap(), w.bin.join("claudebox"));
}

#[test]
fn bash_keeps_the_users_own_aliases_and_functions() {
    keeps_wrappers_like_bash("bash");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_keeps_the_users_own_aliases_and_functions() {
    keeps_wrappers_like_bash("zsh");
    keeps_wrappers("zsh", &[("alias claude='noglob claude --own'\nINIT", "claude 'a b'")], &[]);
}

#[test]
#[ignore = "needs fish"]
fn fish_keeps_the_users_own_aliases_and_functions() {
    let working = [
        ("alias claude 'claude --own'\nINIT\nINIT", "claude 'a b'"),
        ("function own; claude --own $argv; end\nINIT", "own 'a b'"),
        ("INIT\nalias claude 'claude --own'", "claude 'a b'"),
        ("INIT\nfunction own; set -lx PATH ~/none $PATH; claude --own $argv; end", "own 'a b'"),
    ];
    keeps_wrappers("fish", &working, &["function claude; /opt/claude; end\nINIT"]);
    let bare = "function claude\n command claude\nend\nINIT";
    assert!(with_rc(&World::new(), "fish", bare, "claude").call().var("CLAUDEBOX_ROOT").is_some());
}

#[test]
#[ignore = "needs zsh and fish"]
fn the_manuals_line_for_the_shim_reaches_each_shell() {
    let manual = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/install.md"));
    for shell in ["bash", "zsh", "fish"] {
        let w = World::new();
        let row = manual.lines().find(|row| row.starts_with(&format!("| {shell} | `claudebox --install-shim")));
        w.folder(".config/fish");
        w.sh(&w.home, row.unwrap().split('`').nth(1).unwrap()).ok();
        let found = w.program(w.bin.join(shell), &w.home).args(["-lc", "sh -c 'command -v claude'"]).run().ok();
        assert_eq!(Path::new(found.out.trim()), w.store.join("bin/claude"), "{shell}");
    }
}

#[test]
fn usage_errors_and_json_hold_nothing_that_acts_on_a_terminal() {
    let w = World::new();
    let name = "a\x1b[2J\u{9b}\x7f\u{202e}\u{200f}\nb";
    let is_harmless = |text: &str| text.chars().all(|c| c == '\n' || (' '..='~').contains(&c));
    let flag = format!("--{name}");
    for args in [
        &["--gc", name][..],
        &["--gc", "--idle", name],
        &["--list", &flag],
        &["--generate", name],
        &["--account", name],
    ] {
        let run = w.run(&w.home, args).exits(2).says(r"\u{1b}[2J\u{9b}");
        assert!(is_harmless(&run.err), "{run}");
    }
    let root = w.folder(name);
    let run = w.run(&root, ["--info", "--json"]);
    assert!(is_harmless(&run.out), "{run}");
    assert_eq!(run.json()["root"], json!(root));
}

#[test]
fn a_mode_is_followed_by_its_own_options_and_claudes_help_is_read_again_after_an_update() {
    let w = World::new();
    let offered = |line: &str| {
        let out = w.run(&w.home, ["--complete", "line", "--"].into_iter().chain(line.split(' '))).ok().quiet().out;
        out.lines().skip(1).map(|line| line.split('\t').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    w.script(&w.bin.join("claude"), CLAUDE);
    assert_eq!(offered("--gc -"), "--dry-run --idle --now --json");
    assert_eq!([offered("--li"), offered("-p --li"), offered("--temp --li")], ["--list --lint", "--lint", "--lint"]);
    w.script(&w.bin.join("claude"), &CLAUDE.replace("--lint", "--linger"));
    assert_eq!(offered("-p --li"), "--linger");
    remove(w.bin.join("claude"));
    assert_eq!(offered("--li"), "--list");
}

#[test]
#[ignore = "needs tmux"]
fn only_on_a_terminal_a_word_that_was_meant_for_us_is_caught() {
    let w = World::new();
    w.script(&w.bin.join("claude"), CLAUDE);
    let cases = [
        ("list", "did you mean `claudebox --list`?\n  hint: to send it as a prompt: claudebox -- list\nexit 2"),
        ("-- list", "Claude got <-- list>\nexit 0"),
        ("'list files'", "Claude got <list files>"),
        ("find webhook", "`claudebox --find webhook`?\n  hint: to send it as a prompt: claudebox -- 'find webhook'"),
        ("--account default find a", "did you mean `claudebox --account default --find a`?"),
        ("list | cat", "Claude got <list>"),
        ("doctor", "Claude got <doctor>"),
        ("gc", "Claude got <gc>"),
        ("--lst", "did you mean `claudebox --list`? Passing --lst on to Claude\nClaude got <--lst>"),
        ("--lint", "?\nClaude got <--lint>"),
        ("-c --account work", "put `--account` before Claude's arguments\nClaude got <-c --account work>"),
        ("--temp 'a b' --account=x -- --plain", "put `--account` before Claude's arguments\n"),
        ("mcp list --plain", "put `--plain` before Claude's arguments\n"),
        ("-c --find word", "put `--find` before Claude's arguments\n"),
        ("mcp --list", "?\nClaude got <mcp --list>"),
        ("--add-dir --temp", "?\nClaude got <--add-dir --temp>"),
    ];
    for (args, expected) in cases {
        let tmux = Tmux::shell(&w, &w.home);
        tmux.enter(&format!("claudebox {args}; echo exit $?"));
        tmux.see(expected);
    }
    w.run(&w.home, ["--lst"]).ok().quiet();
    w.run(&w.home, ["-c", "--account", "work"]).ok().quiet();
}

#[test]
#[ignore = "needs man"]
fn the_man_page_renders_without_warnings() {
    let w = World::new();
    let mut man = w.program(which::which("man").unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let page = man.env("PATH", "/usr/bin:/bin").args(["--warnings=w", "-l", "man/claudebox.1"]).run().ok().quiet();
    assert!(w.modes().iter().all(|mode| page.out.contains(&format!("\n       {mode}"))), "{page}");
}

#[test]
#[ignore = "needs tmux"]
fn a_window_is_found_by_its_real_pane_and_tty() {
    let w = World::new();
    let tmux = Tmux::start(&w, &w.home, "THEN='echo up; sleep 600' claudebox");
    tmux.see("up");
    let shown = tmux.command(&["display", "-p", "#{pane_id} #{pane_tty}"]);
    let (pane, tty) = shown.trim().split_once(' ').unwrap();
    let by_pane = w.run(&w.home, ["--windows", "--json", "--pane", pane]).json();
    assert_eq!(by_pane[0]["tty"], tty);
    assert_eq!(by_pane, w.run(&w.home, ["--windows", "--json", "--tty", tty]).json());
}

#[test]
#[ignore = "needs tmux"]
fn colour_needs_a_terminal_and_honours_no_color() {
    let w = World::new();
    w.launch(&w.home);
    for (command, is_coloured) in
        [("claudebox --list", true), ("NO_COLOR=1 claudebox --list", false), ("claudebox --list | cat", false)]
    {
        let tmux = Tmux::shell(&w, &w.home);
        tmux.enter(command);
        tmux.see("1 instance");
        assert_eq!(tmux.command(&["capture-pane", "-p", "-e"]).contains("\x1b[1m"), is_coloured, "{command}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn slow_work_shows_a_progress_bar_and_takes_it_away_again() {
    let w = World::new();
    // The first project's export has to wait for Claude's lock, which makes the whole slow enough.
    for project in [w.folder("first"), w.folder("second")] {
        let instance = w.launch(&project);
        talk(&instance, &project, 1, &["hello"]);
        crate::support::history::prompt(&instance, &project, 1, "hello");
    }
    let lock = mkdir(w.base.join("history.jsonl.lock"));
    let tmux = Tmux::shell(&w, &w.home);
    let raw = write(w.dir.join("raw"), "");
    tmux.command(&["pipe-pane", &format!("cat >> {}", raw.display())]);
    tmux.enter("claudebox --export --all; echo exit $?");
    eventually(|| "the first copy".into(), || w.base.join("projects").exists());
    std::thread::sleep(std::time::Duration::from_millis(300));
    remove(lock);
    assert!(!tmux.see("exit 0").contains("exporting ["));
    eventually(|| "the bar".into(), || read(&raw).contains("exporting ["));
}
