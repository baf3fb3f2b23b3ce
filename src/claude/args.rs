//! Claude's command line.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::records;
use super::settings::{self, Settings};
use crate::model::SHORTEST_ID;

/// The subcommands whose names are also those of claudebox's modes.
pub const SUBCOMMANDS_LIKE_OURS: [&str; 2] = ["doctor", "import"];
pub const RESUME_FLAGS: [&str; 2] = ["--resume", "-r"];
/// The short flags that take no value, and so may lead another in one argument, as in `-pr ID`.
const SHORT_SWITCHES: &[u8] = b"pc";
const RESUME: &str = "--resume";
pub const WORKTREE: &str = "--worktree";
pub const PLUGIN_DIR: &str = "--plugin-dir";
const SETTING_SOURCES: &str = "--setting-sources";
const DENY_FLAGS: [&str; 2] = ["--disallowedTools", "--disallowed-tools"];
const ALLOW_FLAGS: [&str; 2] = ["--allowedTools", "--allowed-tools"];
const ADD_DIR: &str = "--add-dir";
const PRINT: &str = "--print";
const BACKGROUND_FLAGS: [&str; 2] = ["--bg", "--background"];
/// The only flags behind which Claude still knows `daemon`. Many people have one in an alias.
const SKIP_PERMISSIONS_FLAGS: [&str; 2] = ["--dangerously-skip-permissions", "--allow-dangerously-skip-permissions"];
/// The other long flags that take no value.
const SWITCHES: &str = "--allow-account-switch --ax-screen-reader --background --bare --bg --brief --chrome --continue \
    --desktop --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text \
    --ide --include-hook-events --include-partial-messages --no-chrome --no-session-persistence --print \
    --replay-user-messages --restricted --safe-mode --strict-mcp-config --tmux --verbose";
/// The flags that take every word up to the next flag.
const LIST_FLAGS: &str = "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file \
    --mcp-config --tools";
/// The subcommands that act on one background job.
const JOB_SUBCOMMANDS: [&str; 6] = ["attach", "logs", "stop", "kill", "respawn", "rm"];
const JOB_ID_LENGTH: usize = 8;

/// Whether the arguments concern the installation rather than a project.
pub fn is_about_itself(args: &[OsString]) -> bool {
    let first = args.iter().find(|arg| !skips_permissions(arg)).and_then(|arg| arg.to_str());
    matches!(first, Some("-v" | "-h" | "--version" | "--help"))
        || matches!(subcommand(args)[0], "update" | "upgrade" | "install" | "migrate-installer")
}

/// `list` has names with a space between them.
fn is_among(list: &str, name: impl AsRef<OsStr>) -> bool {
    list.split(' ').any(|listed| name.as_ref() == listed)
}

fn skips_permissions(arg: &OsStr) -> bool {
    SKIP_PERMISSIONS_FLAGS.iter().any(|flag| arg == *flag)
}

/// The first two arguments. One that is missing or not text is empty.
fn first_two(args: &[OsString]) -> [&str; 2] {
    [0, 1].map(|at| args.get(at).and_then(|arg| arg.to_str()).unwrap_or_default())
}

/// The arguments from the word on that Claude would take for a subcommand, if it has one of that name. They are empty
/// where the flags in front make that word a prompt.
fn subcommand_line(args: &[OsString]) -> &[OsString] {
    let mut at = 0;
    for flag in flags(args) {
        if flag.range.start != at {
            break;
        }
        let is_print = flag.name == PRINT || short_switches(&args[at]).contains(&b'p');
        if is_print || BACKGROUND_FLAGS.iter().any(|name| flag.name == *name) {
            return &[];
        }
        at = flag.range.end;
    }
    let (in_front, line) = args.split_at(at);
    let is_prompt = match first_two(line) {
        _ if in_front.is_empty() => false,
        ["daemon", _] => !in_front.iter().all(|flag| skips_permissions(flag)),
        ["remote" | "bridge" | "sync" | "self-hosted-runner", _] => true,
        [name, job] if JOB_SUBCOMMANDS.contains(&name) => job.len() != JOB_ID_LENGTH || hex::decode(job).is_err(),
        _ => false,
    };
    if is_prompt { &[] } else { line }
}

/// A subcommand's name and its first argument.
fn subcommand(args: &[OsString]) -> [&str; 2] {
    first_two(subcommand_line(args))
}

/// The arguments of `purge`, or of its earlier name `project purge`, if that is the subcommand.
pub fn of_purge(args: &[OsString]) -> Option<&[OsString]> {
    let line = subcommand_line(args);
    match first_two(line) {
        ["purge", _] => line.get(1..),
        ["project", "purge"] => line.get(2..),
        _ => None,
    }
}

/// Whether the subcommand acts on one background job, which the next argument names.
pub fn names_a_job(args: &[OsString]) -> bool {
    JOB_SUBCOMMANDS.contains(&subcommand(args)[0])
}

/// Whether the subcommand only inspects or stops what runs already, so that no rule applies to it.
pub fn starts_no_session(args: &[OsString]) -> bool {
    names_a_job(args) || matches!(subcommand(args), ["daemon", "status" | "stop" | "logs"])
}

/// The background job that the subcommand acts on.
pub fn job(args: &[OsString]) -> Option<&str> {
    let [_, job] = subcommand(args);
    if names_a_job(args) && !job.is_empty() && !job.starts_with('-') { Some(job) } else { None }
}

/// Whether flags may be put in front. They would make some subcommands a prompt, or an error.
pub fn takes_flags_in_front(args: &[OsString]) -> bool {
    let others = ["daemon", "remote-control", "rc", "remote", "bridge", "sync", "self-hosted-runner"];
    !names_a_job(args) && !others.contains(&subcommand(args)[0])
}

/// One use of a flag.
struct FlagUse<'a> {
    /// The long name.
    name: &'a OsStr,
    values: Vec<&'a OsStr>,
    /// The arguments that hold the flag and its values.
    range: Range<usize>,
}

/// Reads the flags up to any `--`, as Claude's parser does.
fn flags(args: &[OsString]) -> Vec<FlagUse<'_>> {
    let mut flags = Vec::new();
    let mut at = 0;
    while let Some(arg) = args.get(at).filter(|arg| *arg != "--") {
        let start = at;
        at += 1;
        let Some((name, attached)) = split_flag(arg) else { continue };
        let values = match attached {
            Some(value) => vec![value],
            None => {
                let following = &args[at..at + count_values(name, &args[at..])];
                at += following.len();
                following.iter().map(OsString::as_os_str).collect()
            }
        };
        flags.push(FlagUse { name, values, range: start..at });
    }
    flags
}

/// A flag's long name, and the value that is attached to it as in `--long=VALUE` or `-sVALUE`.
fn split_flag(arg: &OsStr) -> Option<(&OsStr, Option<&OsStr>)> {
    let bytes = arg.as_bytes();
    if bytes.starts_with(b"--") {
        let mut parts = bytes.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        return Some((parts.next()?, parts.next()));
    }
    let letters = bytes.strip_prefix(b"-")?;
    let (name, value): (_, &[u8]) = match &letters[short_switches(arg).len()..] {
        [b'r', value @ ..] => (RESUME, value),
        [b'w', value @ ..] => (WORKTREE, value),
        [b'n', value @ ..] => ("--name", value),
        [b'd', value @ ..] => ("--debug", value),
        [] if letters.contains(&b'p') => (PRINT, &[]),
        [] if letters.contains(&b'c') => ("--continue", &[]),
        _ => return None,
    };
    Some((name.as_ref(), if value.is_empty() { None } else { Some(OsStr::from_bytes(value)) }))
}

/// The letters that lead an argument such as `-pr`, and take no value.
fn short_switches(arg: &OsStr) -> &[u8] {
    let letters = arg.as_bytes().strip_prefix(b"-").unwrap_or_default();
    &letters[..letters.iter().take_while(|letter| SHORT_SWITCHES.contains(letter)).count()]
}

/// How many of the arguments that follow a flag are its values. A flag that we do not know may take one, so that its
/// value is never taken for a subcommand.
fn count_values(flag: &OsStr, following: &[OsString]) -> usize {
    let words = following.iter().take_while(|arg| !arg.as_bytes().starts_with(b"-")).count();
    match flag.to_str().unwrap_or_default() {
        settings::FLAG | SETTING_SOURCES | PLUGIN_DIR => following.len().min(1),
        name if skips_permissions(flag) || is_among(SWITCHES, name) => 0,
        name if is_among(LIST_FLAGS, name) => words,
        _ => words.min(1),
    }
}

fn uses_of<'a>(args: &'a [OsString], name: &str) -> impl DoubleEndedIterator<Item = FlagUse<'a>> {
    flags(args).into_iter().filter(move |flag| flag.name == name)
}

fn has_flag(args: &[OsString], name: &str) -> bool {
    uses_of(args, name).next().is_some()
}

/// Whether a switch is given, by its long name or by its letter in an argument such as `-pc`.
fn has_switch(args: &[OsString], name: &str, letter: u8) -> bool {
    flags(args).iter().any(|flag| flag.name == name || short_switches(&args[flag.range.start]).contains(&letter))
}

/// The values of each use of a flag.
pub fn values_of<'a>(args: &'a [OsString], name: &str) -> impl Iterator<Item = &'a OsStr> {
    uses_of(args, name).flat_map(|flag| flag.values)
}

/// Takes out each use of a flag that has a value.
pub fn remove(args: &mut Vec<OsString>, name: &str) {
    let uses = uses_of(args, name).filter(|flag| !flag.values.is_empty());
    let ranges: Vec<_> = uses.map(|flag| flag.range).collect();
    for range in ranges.into_iter().rev() {
        args.drain(range);
    }
}

/// With `=`, a flag cannot swallow the argument after it.
pub fn with_value(name: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_ref()])
}

/// How the arguments lead back into a conversation.
pub enum Resumed<'a> {
    Id(String),
    File(&'a Path),
    /// Its title, or anything else that Claude looks up by itself.
    Name(&'a OsStr),
    /// `--continue`.
    Latest,
    /// The user chooses from Claude's own list.
    Picker,
}

pub fn resumed(args: &[OsString]) -> Option<Resumed<'_>> {
    let value = uses_of(args, RESUME).next_back().and_then(|mut flag| flag.values.pop());
    let Some(value) = value.filter(|value| !value.is_empty()) else {
        if has_flag(args, RESUME) || has_flag(args, "--from-pr") {
            return Some(Resumed::Picker);
        }
        return has_switch(args, "--continue", b'c').then_some(Resumed::Latest);
    };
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
    name.to_str().filter(|name| name.len() >= SHORTEST_ID && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

pub fn forks(args: &[OsString]) -> bool {
    has_flag(args, "--fork-session")
}

pub fn prints(args: &[OsString]) -> bool {
    has_switch(args, PRINT, b'p')
}

/// Replaces the value of `--resume`.
pub fn set_resumed(args: &mut [OsString], id_or_file: impl AsRef<OsStr>) {
    let Some(FlagUse { values, range, .. }) = uses_of(args, RESUME).next_back() else { return };
    let Some(value) = values.first() else { return };
    let at = range.end - 1;
    let flag = &args[at].as_bytes()[..args[at].len() - value.len()];
    args[at] = OsString::from_iter([OsStr::from_bytes(flag), id_or_file.as_ref()]);
}

/// The name of the worktree that Claude is to enter or create. It is empty if Claude is to make one up.
pub fn worktree(args: &[OsString]) -> Option<&OsStr> {
    Some(uses_of(args, WORKTREE).next_back()?.values.pop().unwrap_or_default())
}

/// The permission rules and the added folders on the command line.
pub fn permissions(args: &[OsString]) -> Settings {
    let folders = values_of(args, ADD_DIR).map(|folder| folder.to_string_lossy().into()).collect();
    Settings::of_flags(rules_after(DENY_FLAGS, args), rules_after(ALLOW_FLAGS, args), folders)
}

/// A comma or a space ends a rule, except in its brackets.
fn rules_after(flags: [&str; 2], args: &[OsString]) -> Vec<String> {
    let mut rules = Vec::new();
    for value in flags.iter().flat_map(|flag| values_of(args, flag)) {
        let mut is_in_brackets = false;
        let ends_a_rule = |c| {
            is_in_brackets = c == '(' || (is_in_brackets && c != ')');
            !is_in_brackets && matches!(c, ',' | ' ')
        };
        rules.extend(value.to_string_lossy().split(ends_a_rule).filter(|rule| !rule.is_empty()).map(String::from));
    }
    rules
}

/// Whether Claude is to run a conversation on this machine, or the agent view, which starts such conversations.
pub fn runs_conversation(args: &[OsString]) -> bool {
    const SUBCOMMANDS: &str = "accept-program auth auto-mode doctor gateway import install mcp plugin plugins purge \
        setup-token ultrareview update upgrade";
    const FLAGS: &str = "--chrome-native-host --claude-in-chrome-mcp --cloud --desktop --environment --help --remote \
        --update --upgrade --version";
    let first = subcommand(args)[0];
    !is_among(SUBCOMMANDS, first)
        && !flags(args).iter().any(|flag| is_among(FLAGS, flag.name))
        && (first != "agents" || opens_agent_view(args))
}

/// Whether Claude is to show a conversation in this terminal, if it has one.
pub fn is_interactive(args: &[OsString]) -> bool {
    runs_conversation(args) && !prints(args) && !starts_in_daemon(args)
}

/// Whether Claude is to start again in a tmux server, which has an environment of its own.
pub fn starts_in_tmux(args: &[OsString]) -> bool {
    has_flag(args, "--tmux")
}

/// Whether sessions are to run under Claude's daemon, which keeps the environment of an earlier launch.
pub fn starts_in_daemon(args: &[OsString]) -> bool {
    BACKGROUND_FLAGS.iter().any(|flag| has_flag(args, flag)) || opens_agent_view(args)
}

pub fn opens_agent_view(args: &[OsString]) -> bool {
    subcommand(args)[0] == "agents" && !has_flag(args, "--json")
}

/// Whether the agent view hands a `--flag` or `--flag=value` on to its sessions. It ignores any other.
pub fn passes_agent_view(flag: &str) -> bool {
    const PASSED: &str = "--add-dir --agent --allow-dangerously-skip-permissions --dangerously-skip-permissions --effort \
        --mcp-config --model --permission-mode --plugin-dir --restricted --setting-sources --settings --strict-mcp-config";
    is_among(PASSED, flag.split('=').next().unwrap_or_default())
}

/// Whether Claude reads the `user`, `project` or `local` settings and instructions. `--setting-sources` can leave any out.
pub fn reads_settings(args: &[OsString], wanted: &str) -> bool {
    let sources = values_of(args, SETTING_SOURCES).last();
    sources.is_none_or(|sources| sources.to_string_lossy().split(',').any(|source| source.trim() == wanted))
}

pub fn logs_in(args: &[OsString]) -> bool {
    subcommand(args) == ["auth", "login"] && !args.iter().any(|arg| arg == "--help" || arg == "-h")
}

pub fn changes_login(args: &[OsString]) -> bool {
    matches!(subcommand(args), ["auth", "login" | "logout"])
}
