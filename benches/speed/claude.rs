//! The real Claude Code answering a prompt from a mock, with claudebox and without. `.ci/install-claude` installs it.

use std::path::Path;
use std::process::Command;

use crate::corpus::Corpus;
use crate::mock::Mock;
use crate::race::{case, race};
use crate::rig::{CHECKOUT, Home, Tools, has, state, succeed, sync, write};

pub fn run(tools: &Tools) {
    let claude = Path::new(CHECKOUT).join("target/npm/node_modules/.bin/claude");
    if !has(&claude) {
        return;
    }
    let mock = Mock::start();
    let mut corpus = Corpus::new();
    for (name, state_bytes, projects) in [("A new user", 0, 0), ("10 MB of state, 3,000 conversations", 9_900_000, 100)]
    {
        let home = Home::new(tools);
        write(home.dir.join(".claude.json"), state(state_bytes, 1));
        write(home.dir.join(".claude/.credentials.json"), Mock::login("home", false));
        let certificate = write(home.dir.join("mock.pem"), &mock.certificate);
        for cwd in (0..projects).map(|number| home.folder(&format!("many/{number}"))) {
            (0..30).for_each(|_| _ = corpus.conversation(&home.history_of(&cwd), &cwd, 1 << 15));
        }
        let ask = |mut command: Command| {
            command.args(["-p", "ping"]).env("CLAUDEBOX_CLAUDE", &claude).env("NODE_EXTRA_CA_CERTS", &certificate);
            command.envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &mock.url)));
            command.envs(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"].map(|name| (name, "1")));
            command
        };
        succeed(&mut ask(home.claudebox(&[])));
        sync();
        println!("{name}:\n");
        let plain = || ask(home.command(&claude));
        let boxed = || ask(home.claudebox(&[]));
        race(15, vec![case("`claude -p`", plain), case("`claudebox -p`", boxed)]);
    }
}
