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
    for first in ["--plain", "-v", "-h", "update", "upgrade", "install", "migrate-installer"] {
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
    let plain = w.run(&w.home, ["--plain", "--gc"]).call();
    assert_eq!(plain.var("CLAUDE_CONFIG_DIR"), None);
    assert_eq!(plain.args[0], "--gc");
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
fn help_and_version_come_with_claudes() {
    let w = World::new();
    w.script(&w.bin.join("claude"), r#"echo "Claude's $1""#);
    w.snapshot("help", w.run(&w.home, ["--help"]));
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
