//! A launch is as if we were not there.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::support::*;

#[test]
fn arguments_arrive_byte_for_byte_in_the_same_process() {
    let w = World::new();
    let cases: [&[&[u8]]; 5] =
        [&[], &[b"--", b"--gc"], &[b"", b"\xff\n", b"a b"], &[b"-p", b"--gc"], &[b"--gcx", b"--instance=a"]];
    for args in cases {
        let args: Vec<_> = args.iter().map(|arg| OsStr::from_bytes(arg)).collect();
        let child = w.command(&w.home, &args).start();
        let pid = child.id();
        let call = Run::of(child).quiet().call();
        assert_eq!(call.pid, pid);
        assert_eq!(call.args, args);
    }
}

#[test]
fn stdin_the_exit_code_and_a_fatal_signal_are_claudes() {
    let w = World::new();
    let mut child = w.command(&w.home, NO_ARGS).env("THEN", "cat; exit 42").stdin(Stdio::piped()).start();
    child.stdin.take().unwrap().write_all(b"all of it").unwrap();
    assert_eq!(Run::of(child).exits(42).quiet().out, "all of it");
    assert_eq!(w.command(&w.home, NO_ARGS).env("THEN", "kill -TERM $$").status().unwrap().signal(), Some(15));
}

#[test]
#[cfg(target_os = "linux")]
fn signal_dispositions_and_descriptors_are_as_without_us() {
    let w = World::new();
    for setup in ["", "trap '' PIPE INT HUP;", "exec <&- 7</dev/null;"] {
        for probe in ["grep -E Sig'(Ign|Blk)' /proc/self/status", "ls /proc/self/fd"] {
            let seen = |launcher| w.sh(&w.home, &format!("{setup} exec {launcher} {probe}")).ok().out;
            assert_eq!(seen("claudebox --exec"), seen(""), "{setup} {probe}");
        }
    }
}

#[test]
fn the_variables_point_at_the_instance_and_the_shared_login() {
    let w = World::new();
    let call = w.run(&w.repo("app"), NO_ARGS).quiet().call();
    let ours = call.env.iter().filter(|(name, _)| name.starts_with("CLAUDE") && *name != "CLAUDEBOX_TRAIL");
    w.snapshot("variables", ours.map(|(name, value)| format!("{name}={}\n", value.display())).collect::<String>());
}

#[test]
fn the_users_own_variables_stand() {
    let w = World::new();
    let launch = |variables: &[(&str, &str)]| w.command(&w.home, NO_ARGS).envs(variables.iter().copied()).run().call();
    let custom = launch(&[("CLAUDE_CONFIG_DIR", "~/other//")]);
    assert_eq!(custom.var("CLAUDE_SECURESTORAGE_CONFIG_DIR").unwrap(), format!("{}/other//", w.home.display()));
    assert_eq!(custom.path("CLAUDE_CODE_PLUGIN_CACHE_DIR"), w.home.join("other/plugins"));
    assert_ne!(custom.path("CLAUDE_CONFIG_DIR"), w.launch(&w.home));

    let own = launch(&[("CLAUDE_SECURESTORAGE_CONFIG_DIR", "/login"), ("CLAUDE_CODE_PLUGIN_CACHE_DIR", "/plugins")]);
    assert_eq!(own.var("CLAUDE_SECURESTORAGE_CONFIG_DIR"), Some("/login"));
    assert_eq!(own.var("CLAUDE_CODE_PLUGIN_CACHE_DIR"), Some("/plugins"));

    let other = w.launch(&w.repo("other-project"));
    let inside_store = launch(&[("CLAUDE_CONFIG_DIR", other.to_str().unwrap())]);
    assert_eq!(inside_store.path("CLAUDE_CONFIG_DIR"), w.launch(&w.home));
}

#[test]
fn plain_and_claudes_own_upkeep_use_no_instance() {
    let w = World::new();
    for first in ["--plain", "-v", "update", "upgrade", "install", "migrate-installer"] {
        let call = w.run(&w.home, [first, "x"]).quiet().call();
        assert_eq!(call.args, if first == "--plain" { vec!["x"] } else { vec![first, "x"] });
        assert_eq!(call.var("CLAUDE_CONFIG_DIR"), None);
        assert_eq!(call.var("CLAUDEBOX_INSTANCE"), None);
    }
    w.run(&w.home, ["--info"]).ok();
    assert!(!w.base.exists());
}

#[test]
fn exec_runs_another_command_in_the_instance() {
    let w = World::new();
    let instance = w.launch(&w.home);
    remove(w.bin.join("claude"));
    w.run(&w.home, ["--exec", "env"]).ok().prints(&format!("CLAUDE_CONFIG_DIR={}\n", instance.display()));
    w.run(&w.home, ["--exec", "no-such-command"]).exits(127).says("no-such-command");
    w.run(&w.home, ["--exec"]).exits(2);
}

#[test]
fn with_no_claude_it_says_how_to_install_it() {
    let w = World::new();
    remove(w.bin.join("claude"));
    w.snapshot("no_claude", w.run(&w.home, NO_ARGS).exits(127));
    assert!(!w.store.exists());
    w.command(&w.home, NO_ARGS).env("CLAUDEBOX_CLAUDE", "/no/claude").run().exits(127).says("/no/claude");
    write(w.bin.join("claude"), "not executable");
    w.run(&w.home, NO_ARGS).exits(126).says("bin/claude");
}

#[test]
fn claude_is_looked_for_in_order() {
    let mut w = World::new();
    remove(w.bin.join("claude"));
    for place in [".claude/local/claude", ".local/bin/claude", "../bin/claude", "configured", "variable"] {
        w.script(&w.home.join(place), &format!("echo {place}"));
        match place {
            "configured" => _ = w.config("claude = '~/configured'"),
            "variable" => w.env.push(("CLAUDEBOX_CLAUDE", w.home.join(place).into())),
            _ => {}
        }
        assert_eq!(w.run(&w.home, NO_ARGS).ok().out.trim(), place);
    }
}

#[test]
fn shims_that_lead_back_to_us_end_in_claude() {
    let mut w = World::new();
    let [link, copy, script] = ["link", "copy", "script"].map(|name| mkdir(w.dir.join(name)));
    symlink(BINARY, link.join("claude")).unwrap();
    w.sh(&copy, &format!("cp '{BINARY}' claude")).ok();
    w.script(&script.join("claude"), r#"exec claudebox "$@""#);
    w.config("[[project]]\npath = '~'\nargs = ['--once']");
    w.env.push(("PATH", std::env::join_paths([&link, &copy, &script, &w.bin]).unwrap()));

    assert_eq!(w.run(&w.home, ["-p"]).quiet().call().args, ["--once", "-p"]);
    assert_eq!(entries(w.store.join("windows")).len(), 2, "one record and one folder");
    let plain = w.run(&w.home, ["--plain", "purge"]).call();
    assert_eq!(plain.var("CLAUDE_CONFIG_DIR"), None);
    assert_eq!(plain.args[0], "purge");
    assert_eq!(w.program(copy.join("claude"), &w.home).arg("--version").run().call().args, ["--version"]);

    remove(w.bin.join("claude"));
    w.run(&w.home, NO_ARGS).exits(127);
    w.command(&w.home, NO_ARGS).env("CLAUDEBOX_CLAUDE", BINARY).run().exits(127);
}

#[test]
fn a_shim_that_we_cannot_see_through_ends_in_an_error() {
    let w = World::new();
    for body in [r#"claudebox "$@"; exit"#, r#"exec claudebox --exec claude "$@""#] {
        w.script(&w.bin.join("claude"), body);
        w.run(&w.home, NO_ARGS).exits(126).says("keeps calling claudebox back");
    }
}

#[test]
fn the_help_is_ours_unless_typed_as_claude_and_the_version_is_both() {
    let w = World::new();
    w.script(&w.bin.join("claude"), r#"echo "Claude's $1""#);
    w.snapshot("help", w.run(&w.home, ["--help"]));
    assert_eq!(w.run(&w.home, ["-h"]).ok().out, w.run(&w.home, ["--help"]).out);
    w.run(&w.home, ["--install-shim"]).ok();
    for flag in ["--help", "-h"] {
        assert_eq!(w.program(w.store.join("bin/claude"), &w.home).arg(flag).run().out, format!("Claude's {flag}\n"));
    }
    let ours = format!("claudebox {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(w.run(&w.home, ["--version"]).ok().out, format!("{ours}Claude's --version\n"));
    remove(w.bin.join("claude"));
    assert_eq!(w.run(&w.home, ["--version"]).ok().quiet().out, ours);
}

#[test]
fn bad_usage_exits_2() {
    let w = World::new();
    for args in ["--gc --nope", "--gc --idle soon", "--list --json --paths", "--instance", "--instance ../x", "--adopt"]
    {
        assert_eq!(w.run(&w.home, args.split(' ')).exits(2).out, "");
    }
}

#[test]
fn a_prefix_that_a_mode_does_not_take_exits_2_and_so_does_a_value_on_a_switch() {
    let w = World::new();
    w.add_account("work");
    let instance = w.launch(&w.home);
    let refused = "--account work purge --all --yes; --account work --verbose purge --all --yes; --account work --usage; \
        --instance a --gc; --temp --info; --plain --list; --plain --exec env; --temp --plain";
    for line in refused.split("; ") {
        assert_eq!(w.run(&w.home, line.split(' ')).exits(2).says("does not apply to").out, "", "{line}");
    }
    w.run(&w.home, ["--account", "work", "--account", "default"]).exits(2).says("given twice");
    for switch in ["--plain=false", "--temp=", "--uninstall=--yes", "--version=1"] {
        w.run(&w.home, [switch]).exits(2).says("takes no value");
    }
    assert!(instance.exists());
}

#[test]
fn a_subcommand_behind_flags_is_that_subcommand_wherever_claude_takes_it_so() {
    let w = World::new();
    w.config("[[project]]\npath = '~'\nargs = ['--ruled']");
    let call = |line: &str| w.run(&w.home, line.replace("SKIP", "--dangerously-skip-permissions").split(' ')).call();
    for line in ["SKIP daemon status", "SKIP stop 1a2b3c4d", "--model opus rc", "SKIP --version", "-c update"] {
        assert_ne!(call(line).args[0], "--ruled", "{line}");
    }
    let prompts = "--verbose daemon status; SKIP stop that; -p purge; -pr a purge; --bg update; --name purge; \
        --add-dir a purge; --unknown purge; purge=x";
    for line in prompts.split("; ") {
        assert_eq!(call(line).args[0], "--ruled", "{line}");
    }
    assert_eq!(call("SKIP auth login").var("CLAUDEBOX_INSTANCE"), None);
    let instance = w.launch(&w.home);
    w.run(&w.home, ["--dangerously-skip-permissions", "--model", "opus", "purge", "-y", "."]).ok().prints("Erased");
    assert!(!instance.exists());
}

#[test]
fn a_wrapper_that_starts_the_next_claude_on_path_as_its_child_ends_in_claude() {
    let mut w = World::new();
    w.run(&w.home, ["--install-shim"]).ok();
    let shims = w.store.join("bin");
    let wrappers = w.dir.join("wrappers");
    w.script(&wrappers.join("claude"), &format!(r#"{}/claude "$@"; exit"#, shims.display()));
    w.env.push(("PATH", std::env::join_paths([&shims, &wrappers, &w.bin]).unwrap()));
    assert_eq!(w.sh(&w.home, "claude -p hi").call().path("CLAUDEBOX_ROOT"), w.home);
}

#[test]
fn claudes_children_reach_their_own_projects_through_the_shim() {
    let w = World::new();
    let [app, other] = ["app", "other"].map(|name| w.repo(name));
    let path_line = w.run(&app, ["--install-shim"]).ok().out;
    for (folder, project) in [(".", &app), ("../other", &other)] {
        let call = w.sh(&app, &format!("{path_line} THEN='cd {folder}; CLAUDE_PID=$$ claude -p hi' claude")).call();
        assert_eq!(call.path("CLAUDE_CONFIG_DIR"), w.launch(project));
    }
}

#[test]
fn the_shim_sends_scripts_and_editors_through_us() {
    let w = World::new();
    let app = w.repo("app");
    let path_line = w.run(&app, ["--install-shim"]).ok().out;
    assert_eq!(w.run(&app, ["--install-shim"]).ok().out, path_line);
    assert_eq!(entries(&w.home), [w.base.clone(), app.clone()], "no rc file, and no ~/.local/bin");

    let instance = w.launch(&app);
    assert_eq!(w.sh(&app, &format!("{path_line} claude -p hi")).call().path("CLAUDE_CONFIG_DIR"), instance);
    w.script(&app.join(".git/hooks/pre-commit"), r#"THEN='echo "$CLAUDE_CONFIG_DIR"' claude; exit 1"#);
    w.sh(&app, &format!("{path_line} git -c user.name=t -c user.email=t@example.invalid commit --allow-empty -m x"))
        .says(instance.to_str().unwrap());

    let editor = w.program(w.store.join("bin/claudebox-exec"), &app).arg(stand_in()).args(["--gc", ""]).run().call();
    assert_eq!(editor.path("CLAUDE_CONFIG_DIR"), instance);
    assert_eq!(editor.args, ["--gc", ""]);
}
