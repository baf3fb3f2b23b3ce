//! Against the real Claude Code, which `.ci/real` installs under `target/`. These guard what we assume
//! of it.

mod history;
mod login;
mod mock;
mod setup;
mod terminal;

use std::process::Command;

use mock::Mock;

use crate::support::*;

/// A world whose `claude` is the real one, logged in to a mock.
pub struct Real {
    world: World,
    mock: Mock,
}

impl std::ops::Deref for Real {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

fn installed(program: &str) -> PathBuf {
    let link = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/npm/node_modules/.bin").join(program);
    link.canonicalize().expect("run these tests with .ci/real")
}

impl Real {
    fn new() -> Self {
        let (mut world, mock) = (World::new(), Mock::start());
        remove(world.bin.join("claude"));
        symlink(installed("claude"), world.bin.join("claude")).unwrap();
        write(world.base.join(".credentials.json"), Mock::login("home", false));
        world.env.extend([
            ("HTTPS_PROXY", mock.url.clone().into()),
            ("HTTP_PROXY", mock.url.clone().into()),
            ("NODE_EXTRA_CA_CERTS", write(world.dir.join("mock.pem"), &mock.certificate).into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("CLAUDE_CODE_MAX_RETRIES", "1".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
            ("SHELL", world.bin.join("bash").into()),
            ("TMPDIR", mkdir(world.dir.join("tmp")).into()),
            ("LANG", "C.UTF-8".into()),
        ]);
        Self { world, mock }
    }

    fn plain(&self, cwd: &Path, args: &[&str]) -> Command {
        let mut command = self.program(self.bin.join("claude"), cwd);
        command.args(args);
        command
    }

    /// Runs a command that prompts, and returns all that reached the model.
    #[track_caller]
    fn sent(&self, mut command: Command) -> String {
        let before = self.mock.log().requests.len();
        command.run().ok().prints("pong");
        self.mock.log().requests[before..].iter().map(|request| &*request.body).collect()
    }

    #[track_caller]
    fn ask(&self, cwd: &Path, args: &[&str]) -> String {
        self.sent(self.command(cwd, args))
    }

    #[track_caller]
    fn ask_plain(&self, cwd: &Path, args: &[&str]) -> String {
        self.sent(self.plain(cwd, args))
    }

    fn last_sender(&self) -> String {
        self.mock.log().requests.last().unwrap().sender.clone()
    }

    fn instance(&self, cwd: &Path) -> PathBuf {
        self.info(cwd)["instance"].as_str().unwrap().into()
    }
}

/// The memory folder that a request names.
fn memory_folder(sent: &str) -> PathBuf {
    sent.split("memory at `").nth(1).unwrap().split('`').next().unwrap().into()
}
