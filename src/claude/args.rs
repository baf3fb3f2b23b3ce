//! Claude's command line.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{records, settings};

/// The subcommands whose names are also those of claudebox's modes.
pub const SUBCOMMANDS_LIKE_OURS: [&str; 2] = ["doctor", "import"];
/// The earlier name of `purge`, which still works.
pub const OLD_PURGE: [&str; 2] = ["project", "purge"];
pub const RESUME_FLAGS: [&str; 2] = ["--resume", "-r"];
/// The short flags that take no value, and so may lead another in one argument.
const SHORT_SWITCHES: &[u8] = b"pc";
/// As many characters as a listing shows of a conversation's id.
const SHORT_ID: usize = 8;

/// Whether a first argument concerns the installation rather than a project.
pub fn is_about_itself(first: &str) -> bool {
    matches!(first, "-v" | "-h" | "update" | "upgrade" | "install" | "migrate-installer")
}

/// Whether it is a subcommand that acts on one background job, which the next argument names.
pub fn names_a_job(args: &[OsString]) -> bool {
    args.first()
        .is_some_and(|first| ["attach", "logs", "stop", "kill", "respawn", "rm"].iter().any(|command| first == command))
}

/// Whether it only looks at or stops what runs already, so that no rule has anything to reach.
pub fn starts_no_session(args: &[OsString]) -> bool {
    let is_passive = |verb: &OsString| ["status", "stop", "logs"].iter().any(|passive| verb == passive);
    names_a_job(args) || matches!(args, [first, verb, ..] if first == "daemon" && is_passive(verb))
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
            [b'=', value @ ..] => Some((at..at + 1, OsStr::from_bytes(value).into())),
            _ => None,
        }
    })
}

/// The last use of a flag whose value may be left out.
struct OptionalValue<'a> {
    /// The argument that ends with the value.
    at: usize,
    /// Empty if it is left out.
    value: &'a OsStr,
}

impl<'a> OptionalValue<'a> {
    /// Knows `--long VALUE`, `--long=VALUE`, `-s VALUE` and `-sVALUE`, and the last two after a switch, as `-ps`.
    fn find(args: &'a [OsString], long: &str, short: u8) -> Option<Self> {
        let attached = |arg: &'a [u8]| match arg.strip_prefix(long.as_bytes()) {
            Some([]) => Some(&[][..]),
            Some(rest) => rest.strip_prefix(b"="),
            None => {
                let letters = arg.strip_prefix(b"-")?;
                letters[letters.iter().position(|letter| !SHORT_SWITCHES.contains(letter))?..].strip_prefix(&[short])
            }
        };
        let own = args.iter().take_while(|arg| *arg != "--").enumerate();
        let (at, value) = own.filter_map(|(at, arg)| Some((at, attached(arg.as_bytes())?))).last()?;
        Some(match args.get(at + 1) {
            Some(next) if value.is_empty() && !is_flag(next) => Self { at: at + 1, value: next },
            _ => Self { at, value: OsStr::from_bytes(value) },
        })
    }
}

fn is_flag(arg: &OsStr) -> bool {
    arg.as_bytes().starts_with(b"-")
}

/// How `--resume` names a conversation.
pub enum Resumed<'a> {
    Id(String),
    File(&'a Path),
    /// Its title, or anything else that Claude looks up by itself.
    Name(&'a OsStr),
}

pub fn resumed(args: &[OsString]) -> Option<Resumed<'_>> {
    let value = OptionalValue::find(args, "--resume", b'r').map(|it| it.value).filter(|value| !value.is_empty())?;
    let text = value.to_string_lossy().trim().to_ascii_lowercase();
    Some(if records::is_conversation_id(&text) {
        Resumed::Id(text)
    } else if text.ends_with(".jsonl") {
        Resumed::File(Path::new(value))
    } else {
        Resumed::Name(value)
    })
}

/// The value of `--resume`, if it may be the start of an id.
pub fn resumed_short_id(args: &[OsString]) -> Option<&str> {
    let Resumed::Name(name) = resumed(args)? else { return None };
    name.to_str().filter(|name| name.len() >= SHORT_ID && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

/// Gives `--resume` this value in place of the one that it has.
pub fn set_resumed(args: &mut [OsString], id: &str) {
    let Some(OptionalValue { at, value }) = OptionalValue::find(args, "--resume", b'r') else { return };
    let flag = &args[at].as_bytes()[..args[at].len() - value.len()];
    args[at] = OsString::from_iter([OsStr::from_bytes(flag), id.as_ref()]);
}

/// The name of the worktree that Claude is to enter or create. It is empty if Claude is to make one up.
pub fn worktree(args: &[OsString]) -> Option<&OsStr> {
    OptionalValue::find(args, "--worktree", b'w').map(|it| it.value)
}

/// The deny rules on the command line. The flag takes each argument up to the next flag.
pub fn deny_rules(args: &[OsString]) -> Vec<String> {
    let mut rules = Vec::new();
    for (range, first) in [settings::DENY_FLAG, "--disallowed-tools"].iter().flat_map(|flag| values_of(args, flag)) {
        let more = args[range.end..].iter().take_while(|arg| range.len() > 1 && !is_flag(arg));
        rules.extend([&first].into_iter().chain(more).flat_map(|it| settings::in_deny_flag(&it.to_string_lossy())));
    }
    rules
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
