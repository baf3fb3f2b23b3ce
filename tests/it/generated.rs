//! The committed man page, and the parser's agreement with the definition.

use crate::support::*;

#[test]
fn the_committed_man_page_matches_the_definition() {
    let w = World::new();
    let generated = w.command(&w.home, ["--generate", "man"]).env_clear().run().ok().out;
    let committed = read(Path::new(env!("CARGO_MANIFEST_DIR")).join("man/claudebox.1"));
    assert!(generated == committed, "stale; run: cargo run -- --generate man > man/claudebox.1");
}

#[test]
fn no_documented_mode_reaches_claude() {
    let w = World::new();
    for mode in w.modes().iter().filter(|mode| !["--help", "--version"].contains(&mode.as_str())) {
        let w = World::new();
        let run = w.command(&w.home, [mode]).env("THEN", r#"echo "got <$1>""#).run();
        let (code, sign) = match mode.as_str() {
            "--temp" | "--plain" => (0, "got <>"),
            "--account" | "--instance" | "--exec" => (2, "needs a"),
            "--adopt" | "--generate" | "--shell-init" | "--backup" | "--restore" | "--forget" => {
                (2, "required arguments")
            }
            "--info" => (0, "not created yet"),
            "--find" => (1, "no conversation"),
            "--accounts" => (0, "default"),
            "--list" => (0, "No instances yet"),
            "--windows" => (0, "No window"),
            "--gc" => (0, "Nothing to prune"),
            "--import" => (0, "nothing new"),
            "--export" | "--remove" => (1, "no instance"),
            "--uninstall" => (0, "no store"),
            "--install-shim" => (0, "export PATH"),
            "--doctor" => (1, "prints no version"),
            _ => panic!("say what {mode} does by itself"),
        };
        assert!(run.code == Some(code) && run.to_string().contains(sign), "{mode}: {run}");
        assert!(!run.out.contains(&format!("got <{mode}>")), "{run}");
    }
}
