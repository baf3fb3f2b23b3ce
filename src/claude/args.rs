//! Claude's command line.

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

/// The subcommands whose names are also those of claudebox's modes.
pub const SUBCOMMANDS_LIKE_OURS: [&str; 2] = ["doctor", "import"];
/// The earlier name of `purge`, which still works.
pub const OLD_PURGE: [&str; 2] = ["project", "purge"];
pub const RESUME_FLAGS: [&str; 2] = ["--resume", "-r"];

/// Whether a first argument concerns the installation rather than a project.
pub fn is_about_itself(first: &str) -> bool {
    matches!(first, "-v" | "-h" | "update" | "upgrade" | "install" | "migrate-installer")
}

/// Whether it is a subcommand that acts on one background job, which the next argument names.
pub fn names_a_job(args: &[OsString]) -> bool {
    args.first()
        .is_some_and(|first| ["attach", "logs", "stop", "kill", "respawn", "rm"].iter().any(|command| first == command))
}

/// The job that such a subcommand names.
pub fn job(args: &[OsString]) -> Option<&str> {
    args.get(1).filter(|_| names_a_job(args))?.to_str().filter(|word| !word.is_empty() && !word.starts_with('-'))
}

/// Whether flags may be put in front. Claude knows some subcommands only as its very first argument,
/// and otherwise takes them for a prompt.
pub fn takes_flags_in_front(args: &[OsString]) -> bool {
    let others = ["daemon", "remote-control", "rc", "remote", "bridge", "sync", "self-hosted-runner"];
    !names_a_job(args) && !args.first().is_some_and(|first| others.iter().any(|command| first == command))
}

/// Each use of a flag that takes a value, as `--flag VALUE` or `--flag=VALUE`: where it is, and the value.
pub fn values_of<'a>(args: &'a [OsString], flag: &'a str) -> impl Iterator<Item = (Range<usize>, OsString)> + 'a {
    args.iter().take_while(|arg| *arg != "--").enumerate().filter_map(move |(at, arg)| {
        match arg.as_bytes().strip_prefix(flag.as_bytes())? {
            [] => Some((at..at + 2, args.get(at + 1)?.clone())),
            [b'=', value @ ..] => Some((at..at + 1, std::ffi::OsStr::from_bytes(value).into())),
            _ => None,
        }
    })
}

/// The conversation that `--resume` names by its id.
pub fn resumed_id(args: &[OsString]) -> Option<String> {
    let (_, id) = RESUME_FLAGS.iter().flat_map(|flag| values_of(args, flag)).last()?;
    id.into_string().ok().filter(|id| super::records::is_conversation_id(id))
}

/// Whether Claude is to start again in a tmux server, which has an environment of its own.
pub fn starts_in_tmux(args: &[OsString]) -> bool {
    has_flag(args, "--tmux")
}

/// Whether sessions are to run under Claude's daemon, which keeps the environment of an earlier launch.
pub fn starts_in_daemon(args: &[OsString]) -> bool {
    has_flag(args, "--bg") || has_flag(args, "--background") || opens_agent_view(args)
}

/// The agent view gives its sessions `--settings`, but not `--disallowedTools`.
pub fn opens_agent_view(args: &[OsString]) -> bool {
    args.first().is_some_and(|first| first == "agents") && !has_flag(args, "--json")
}

/// Whether the agent view hands a `--flag` or `--flag=value` on to its sessions. It ignores any other.
pub fn passes_agent_view(flag: &str) -> bool {
    const PASSED: &str = "--add-dir --agent --allow-dangerously-skip-permissions --dangerously-skip-permissions --effort \
        --mcp-config --model --permission-mode --plugin-dir --restricted --setting-sources --settings --strict-mcp-config";
    PASSED.split(' ').any(|passed| flag.split('=').next() == Some(passed))
}

fn has_flag(args: &[OsString], flag: &str) -> bool {
    let mut own = args.iter().take_while(|arg| *arg != "--");
    own.any(|arg| arg.as_bytes().split(|&byte| byte == b'=').next() == Some(flag.as_bytes()))
}

pub fn reads_user_settings(args: &[OsString]) -> bool {
    let sources = values_of(args, "--setting-sources").last();
    sources.is_none_or(|(_, sources)| sources.to_string_lossy().split(',').any(|source| source.trim() == "user"))
}

fn is_auth(args: &[OsString], verbs: &[&str]) -> bool {
    matches!(args, [first, verb, ..] if first == "auth" && verbs.iter().any(|wanted| verb == wanted))
}

pub fn logs_in(args: &[OsString]) -> bool {
    is_auth(args, &["login"]) && !args.iter().any(|arg| arg == "--help" || arg == "-h")
}

pub fn changes_login(args: &[OsString]) -> bool {
    is_auth(args, &["login", "logout"])
}
