//! Against the real Claude Code, which `.ci/real` installs under `target/`. These guard what we assume
//! of it. Those in tmux know only today's dialogs, so several fail on an older Claude Code whose features work.
//!
//! | Assumption | The test whose name starts with |
//! |---|---|
//! | The storage variable, which is undocumented, moves the login and its refresh lock | `eight_projects_share`, `the_doctor_hears` |
//! | A profile and a cached policy are read from the config dir at start | `a_conversation_goes_on_under_the_other_login` |
//! | Claude creates nothing that `entries.rs` lacks | Every scenario in `same.rs` |
//! | Linked set-up is honoured, and the plugin variable moves all plugins | `the_whole_setup` |
//! | A permission rule matches a linked entry by its path inside the instance | `permission_rules_that_name` |
//! | An agent saves unasked only to a real `agent-memory/` | `an_agent_with_user_memory` |
//! | Saving settings writes through one link | `settings_that_are_a_dotfiles_link` |
//! | `--settings`, plugin dirs and a `rules/` of links reach subagents and background sessions | `the_recipe_gives`, `a_layer_reaches` |
//! | `auth status` shows a key helper only from settings that Claude loads, and `doctor` names the keys that it rejects | `claude_says_which_settings` |
//! | A deny rule takes character classes, and the sandbox takes `denyRead` | `the_guard_shuts` |
//! | User-scope servers, a Console login and onboarding are top-level keys of `.claude.json` | `user_scope_servers`, `a_console_login`, `onboarding_happens_once` |
//! | Trust and memory go by the main checkout, a submodule's checkout or a bare git dir | `a_submodule_and_a_hub` |
//! | A conversation's folder is named after its cwd, with a hash past 200 characters | `a_project_keeps_everything` |
//! | `-c` goes by mtime, and a resumed system prompt names the memory folder | `continue_works_after` |
//! | A transcript resumes under a new UUID, and from any folder | `where_both_sides`, `a_conversation_resumes` |
//! | Up-arrow goes by each prompt's `project`, and rewind by the paths in file-history records | `trust_up_arrow` |
//! | A rewind in a terminal is marked in the transcript, and a second window's prompt is not | `show_tells_a_rewind` |
//! | `sessions/` lists background sessions, and says which window waits | `a_background_session`, `the_picker_goes_back` |
//! | Hooks and tools inherit our variables, and get `CLAUDE_PID` | `a_hook_and_the_bash_tool` |
//! | A flag before some subcommands makes them a prompt, and `--flag=value` swallows nothing | `a_rules_args` |
//! | The credentials in `credentials.rs` outrank a login, and an empty value in `--settings` voids each | `each_variable_outranks`, `nor_does_a_helper` |
//! | `--settings` and its `env` reach a Claude that starts again in tmux | `all_that_a_rule_asks_for` |
//! | A transcript's cost records add up every call, with its price | `every_call_counts_once` |
//! | None of claudebox's flags is Claude's | `claude_has_none` |
//! | `.claude.json` is locked by a folder beside it, stale after 10 s, and gets a new `firstStartTime` when started afresh | `claude_honours_the_lock` |
//! | `--resume FILE --fork-session` forks any transcript, and leaves it alone | `continue_a_name_and_a_fork` |
//! | On macOS, the storage variable's spelling names the Keychain item, and paths are in NFC | None; taken from public reports and from Claude's code |

mod accounts;
mod credentials;
mod history;
mod laptop;
mod layers;
mod login;
mod mock;
mod parity;
mod recall;
mod recipes;
mod renames;
mod rules;
mod same;
mod setup;
mod terminal;
mod usage;
mod week;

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
        // Claude's sandbox has a /dev of its own, which would hide a home in /dev/shm.
        let mut world = World::new_in(&std::env::temp_dir());
        let mock = Mock::start();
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

    /// Spares the dialogs of a first run.
    fn onboard(&self, trusted: &[&Path]) {
        let projects: Value =
            trusted.iter().map(|dir| (dir.to_str().unwrap(), json!({"hasTrustDialogAccepted": true}))).collect();
        write(self.base_state(), json!({"hasCompletedOnboarding": true, "projects": projects}).to_string());
    }

    /// The last tool result that reached the model.
    fn tool_result(&self) -> String {
        let request: Value = serde_json::from_str(&self.mock.log().requests.last().unwrap().body).unwrap();
        let mut blocks = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|message| message["content"].as_array())
            .flatten();
        blocks
            .rfind(|block| block["type"] == "tool_result")
            .map(|block| block["content"].to_string())
            .unwrap_or_default()
    }

    /// Installs a plugin with a skill, a hook that logs to `~/plugin-hook`, and a script.
    fn install_plugin(&self) {
        let market = self.home.join("market");
        let listing =
            json!({"name": "market", "owner": {"name": "test"}, "plugins": [{"name": "plug", "source": "./plug"}]});
        write(market.join(".claude-plugin/marketplace.json"), listing.to_string());
        write(market.join("plug/.claude-plugin/plugin.json"), r#"{"name": "plug", "version": "1.0.0"}"#);
        write(market.join("plug/skills/three/SKILL.md"), described("mark_plugin"));
        write(
            market.join("plug/hooks/hooks.json"),
            json!({"hooks": hook("SessionStart", "echo mark_started >> ~/plugin-hook")}).to_string(),
        );
        self.script(&market.join("plug/line.sh"), "echo mark_line");
        self.sh(&self.home, "claude plugin marketplace add ./market && claude plugin install plug@market").ok();
    }

    /// Fails if Claude has created something in an instance that the table of entries lacks. In a base,
    /// that would be linked into every project.
    #[track_caller]
    fn assert_every_entry_is_known(&self) {
        let doctor = self.run(&self.home, ["--doctor"]).out;
        assert!(doctor.contains("links"), "add it to src/claude/entries.rs:\n{doctor}");
        assert!(!doctor.contains("in its config dir"), "add it to src/claude/entries.rs:\n{doctor}");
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
    let is_memory = |quoted: &&str| quoted.starts_with('/') && quoted.ends_with("/memory/");
    sent.split('`').find(is_memory).expect("a memory folder in the system prompt").into()
}

/// A skill, agent or command whose description is `mark`.
fn described(mark: &str) -> String {
    format!("---\nname: {}\ndescription: {mark}\n---\nBody.\n", mark.replace('_', "-"))
}

fn hook(event: &str, command: &str) -> Value {
    json!({event: [{"hooks": [{"type": "command", "command": command}]}]})
}

fn bash(command: &str) -> String {
    mock::call("Bash", json!({"command": command}))
}

/// The words in `text` that start with `mark_`, less that prefix.
fn marks(text: &str) -> std::collections::BTreeSet<String> {
    text.split("mark_").skip(1).map(|rest| rest.chars().take_while(char::is_ascii_alphanumeric).collect()).collect()
}

/// An MCP server with one tool, `mark_server`.
const SERVER: &str = r#"while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
    case $line in
        *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},
            "serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) reply='"result":{"tools":[{"name":"mark_server","inputSchema":{"type":"object"}}]}' ;;
        *'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"mark_called"}]}' ;;
        *) reply='"error":{"code":-32601,"message":"unknown method"}' ;;
    esac
    [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
done"#;
