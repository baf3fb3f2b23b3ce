//! The one table of modes. Parsing, help, completions and the man page all go by it.

use std::ffi::OsString;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueEnum, ValueHint};
use itertools::Itertools;

use super::shell::Shell;
use crate::commands;
use crate::commands::run::Run;
use crate::failure::ExitStatus;
use crate::resolve::Choice;
use crate::ui;

pub struct Mode {
    pub flag: &'static str,
    pub group: Group,
    pub summary: &'static str,
    /// More for the man page and for the mode's own `--help`.
    details: &'static str,
    example: &'static str,
    /// The launch modes that may stand before this one.
    prefixes: &'static [&'static str],
    pub kind: ModeKind,
}

#[derive(Clone, Copy)]
pub enum ModeKind {
    /// Changes how Claude is launched. It may take a value, of this name.
    Launch(Option<&'static str>),
    Command(Handler),
    /// Needs the table of modes itself to run.
    Builtin(Builtin),
}

/// A [`Run`] type as a value, which a table can hold.
#[derive(Clone, Copy)]
pub struct Handler {
    pub is_read_only: bool,
    define: fn(Command) -> Command,
    pub run: fn(&Choice, &ArgMatches) -> Result<ExitStatus>,
}

impl Handler {
    const fn of<C: Run>() -> Self {
        Self {
            is_read_only: false,
            define: C::augment_args,
            run: |choice, matches| C::from_arg_matches(matches)?.run(choice),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Help,
    Version,
    ShellInit,
    Generate,
    Complete,
}

/// The heading under which `--help` lists a mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Everyday,
    Launch,
    History,
    Upkeep,
    Hidden,
}

impl Group {
    pub const HEADINGS: [(Self, &str); 4] = [
        (Self::Everyday, "Everyday"),
        (Self::Launch, "Other ways to start Claude"),
        (Self::History, "Keep, move and erase history"),
        (Self::Upkeep, "Set up and inspect"),
    ];
}

/// A command that a confined window refuses, since it would take the hidden projects for absent.
const fn command<C: Run>() -> ModeKind {
    ModeKind::Command(Handler::of::<C>())
}

/// A command that only reads the store, and so can work on the part that a confined window sees.
const fn read_only<C: Run>() -> ModeKind {
    ModeKind::Command(Handler { is_read_only: true, ..Handler::of::<C>() })
}

const fn mode(flag: &'static str, group: Group, kind: ModeKind, summary: &'static str, details: &'static str) -> Mode {
    Mode { flag, group, summary, details, example: "", prefixes: &[], kind }
}

pub const ACCOUNT: &str = "--account";
pub const INSTANCE: &str = "--instance";
pub const TEMP: &str = "--temp";
pub const PLAIN: &str = "--plain";
pub const EXEC: &str = "--exec";
pub const HELP: &str = "--help";
pub const PURGE: &str = "purge";

#[rustfmt::skip]
pub static MODES: &[Mode] = &[
    mode("--find", Group::Everyday, read_only::<commands::find::Find>(),
        "Find a conversation in any project, and go back to it",
        "On a terminal this is a picker: type to narrow, Enter to resume, Esc to leave. Elsewhere it prints a table. With \
         no word it lists the latest. No match exits 1.")
        .example("claudebox --find webhook --since 2w").after(&[ACCOUNT]),
    mode("--show", Group::Everyday, read_only::<commands::show::Show>(),
        "Print a conversation as Markdown",
        "Rewound turns are left out. On a terminal it goes through $PAGER. An unknown or ambiguous ID exits 1.")
        .example("claudebox --show 02c8fc3e --last 4"),
    mode("--usage", Group::Everyday, read_only::<commands::usage::Usage>(),
        "Add up what each project, client, model or day cost",
        "The tokens and list prices are Claude's own records, and every call counts once. Days are local.")
        .example("claudebox --usage --by day --since 1w"),
    mode("--windows", Group::Everyday, read_only::<commands::windows::Windows>(),
        "List each running Claude, those that wait for you first",
        "A filter that matches none exits 1.")
        .example("claudebox --windows --all"),
    mode("--doctor", Group::Everyday, read_only::<commands::doctor::Doctor>(),
        "Check the installation, and say how to fix what is wrong",
        "Exits 1 if a check fails. Advice is not failure.")
        .example("claudebox --doctor").after(&[ACCOUNT]),

    mode(ACCOUNT, Group::Launch, ModeKind::Launch(Some("ACCOUNT")),
        "Start with another login; add `auth login` to create it",
        "The project, its conversations and the set-up stay the same. It beats the account that your config chooses, and \
         `default` is plain Claude's login.")
        .example("claudebox --account work --continue").after(&[INSTANCE, TEMP, PLAIN]),
    mode(INSTANCE, Group::Launch, ModeKind::Launch(Some("NAME")),
        "Start with a second, separate history for this project",
        "It starts with the project's trust and local MCP servers, and no conversations or memory.")
        .example("claudebox --instance review").after(&[ACCOUNT]),
    mode(TEMP, Group::Launch, ModeKind::Launch(None),
        "Start with an empty history that is thrown away later",
        "--gc deletes it once it has gone unwritten for a day.")
        .example("claudebox --temp 'explain this repository'").after(&[ACCOUNT]),
    mode(PLAIN, Group::Launch, ModeKind::Launch(None),
        "Start with plain Claude's history, in ~/.claude",
        "The account, base and env that your config gives this project still apply.")
        .example("claudebox --plain --resume").after(&[ACCOUNT]),
    mode(EXEC, Group::Launch, ModeKind::Launch(Some("COMMAND")),
        "Run an editor, a shell or npx in Claude's place",
        "Any Claude that COMMAND starts has this project's history.")
        .example("claudebox --exec code .").after(&[ACCOUNT, INSTANCE, TEMP]),

    mode("--backup", Group::History, read_only::<commands::backup::Backup>(),
        "Write every project's history to one file",
        "With PATH, only the projects under it. The file is a gzipped tar, and - is stdout. It holds no login, and \
         appears whole or not at all. An earlier backup that holds something more is kept beside it, under a dated name.")
        .example("claudebox --backup ~/all.tgz --setup"),
    mode("--restore", Group::History, command::<commands::restore::Restore>(),
        "Merge in a backup, or a copy of another ~/.claude",
        "The old home maps to this one. What is here stays, and a project that is not here yet waits for its clone. \
         A FILE of - is stdin.")
        .example("claudebox --restore ~/all.tgz --dry-run"),
    mode("--keep-history", Group::History, command::<commands::keep_history::KeepHistory>(),
        "Have Claude keep conversations for longer than 30 days",
        "That is for AGE, or else for ten years. This sets cleanupPeriodDays in your settings.json, and says if a policy \
         or this project overrides it.")
        .example("claudebox --keep-history 2y"),
    mode("--import", Group::History, command::<commands::import::Import>(),
        "Copy this project's history from plain Claude", "")
        .example("claudebox --import --dry-run").after(&[INSTANCE]),
    mode("--export", Group::History, command::<commands::export::Export>(),
        "Copy history back to plain Claude",
        "That of this project, of another by its path or by its id in --list, or of all.")
        .example("claudebox --export --all").after(&[INSTANCE]),
    mode("--adopt", Group::History, command::<commands::adopt::Adopt>(),
        "Copy another project's history into this one",
        "The source may be in the trash, and goes there if its project is gone. It may also be a config dir.")
        .example("claudebox --adopt /mnt/old/app").after(&[INSTANCE]),
    mode("--move", Group::History, command::<commands::move_conversation::MoveConversation>(),
        "Give one conversation to this project, or to another",
        "Its rewind points, tasks, plans and prompts go with it, and --continue finds it there. It must be closed.")
        .example("claudebox --move 02c8fc3e ~/src/api"),
    mode("--gc", Group::History, command::<commands::gc::Gc>(),
        "Move the history of deleted projects to the trash",
        "It comes back if the project does. Nothing in use is touched, nor anything on a disk that is not mounted. It \
         asks no questions, so cron can run it.")
        .example("claudebox --gc --idle 90d --dry-run"),
    mode("--remove", Group::History, command::<commands::remove::Remove>(),
        "Move one project's history to the trash",
        "That of this project, or of another by its path or by its id in --list. The next launch there starts empty.")
        .example("claudebox --remove ~/src/experiment").after(&[INSTANCE]),
    mode("--forget", Group::History, command::<commands::forget::Forget>(),
        "Erase the history of some projects, or one conversation",
        "That is the projects under PATH: their instances, the trash, plain Claude's copy, claudebox's backups of \
         .claude.json and the logs of MCP servers. It lists what it will take, and asks first.")
        .example("claudebox --forget ~/clients/acme --dry-run"),
    mode(PURGE, Group::History, command::<commands::forget::Purge>(),
        "Erase one project's history, or all, as `claude purge`",
        "`claudebox --plain purge` is Claude's own, which erases only plain Claude's copy.")
        .example("claudebox purge ~/src/experiment"),

    mode("--info", Group::Upkeep, read_only::<commands::info::Info>(),
        "Show how Claude would start here, and why", "")
        .example("claudebox --account work --info").after(&[ACCOUNT, INSTANCE]),
    mode("--list", Group::Upkeep, read_only::<commands::list::List>(),
        "List the projects that have history, then the trash", "")
        .example("claudebox --list ~/src --sort size"),
    mode("--accounts", Group::Upkeep, command::<commands::accounts::Accounts>(),
        "List your logins, or delete one", "")
        .example("claudebox --accounts --remove work"),
    mode("--shell-init", Group::Upkeep, ModeKind::Builtin(Builtin::ShellInit),
        "Print the shell code that makes `claude` run claudebox",
        "It keeps the folder of --install-shim first on PATH, and sets up completion. Put the example's line at the end \
         of ~/.bashrc, or with `zsh` of ~/.zshrc. For fish: claudebox --shell-init fish | source. For nushell, save the \
         output, and source it at the end of config.nu.")
        .example("eval \"$(claudebox --shell-init bash)\""),
    mode("--install-shim", Group::Upkeep, command::<commands::shim::InstallShim>(),
        "Print a PATH line that sends editors to claudebox too",
        "It links claude and claudebox-exec to this program in ~/.claude/claudebox/bin. The line is for programs that are \
         not started from a shell which has run --shell-init.")
        .example("claudebox --install-shim >> ~/.profile"),
    mode("--uninstall", Group::Upkeep, command::<commands::uninstall::Uninstall>(),
        "Go back to plain Claude, with all history",
        "It exports everything, checks each conversation at its destination, and only then deletes claudebox's folder. If \
         anything would be lost, it stops and says what.")
        .example("claudebox --uninstall --dry-run"),
    mode("--generate", Group::Upkeep, ModeKind::Builtin(Builtin::Generate),
        "Print a shell's completions, or with `man` the man page", "")
        .example("claudebox --generate man > ~/.local/share/man/man1/claudebox.1"),
    mode(HELP, Group::Upkeep, ModeKind::Builtin(Builtin::Help), "Print claudebox's help, as does -h", ""),
    mode("--version", Group::Upkeep, ModeKind::Builtin(Builtin::Version), "Print this version, then Claude's", ""),
    mode("--complete", Group::Hidden, ModeKind::Builtin(Builtin::Complete), "Print what the completions offer", ""),
];

pub const TAGLINE: &str = "Claude Code with each project's state kept apart";
pub const DESCRIPTION: &str = "Type claudebox where you typed claude. Each git project, its worktrees together, gets its own \
    conversations, memory, prompt history, trust and local MCP servers, in a folder that is called its instance. Your login \
    and set-up stay shared, in the base, which is plain Claude's ~/.claude. Only the first arguments can be claudebox's; all \
    else reaches Claude unchanged.";

impl Mode {
    const fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    const fn after(self, prefixes: &'static [&'static str]) -> Self {
        Self { prefixes, ..self }
    }

    pub fn named(flag: &str) -> Option<&'static Self> {
        MODES.iter().find(|mode| mode.flag == flag)
    }

    pub fn documented() -> impl Iterator<Item = &'static Self> {
        MODES.iter().filter(|mode| mode.group != Group::Hidden)
    }

    /// The first of the `earlier` launch modes that may not stand before this mode.
    pub fn refused_prefix<'a>(&self, earlier: &[&'a str]) -> Option<&'a str> {
        earlier.iter().copied().find(|flag| !self.prefixes.contains(flag))
    }

    /// Whether Claude has a flag or subcommand of this name, which is the one meant after the `earlier` launch modes.
    pub fn is_claudes_after(&self, earlier: &[&str]) -> bool {
        match self.kind {
            ModeKind::Builtin(Builtin::Help | Builtin::Version) => !earlier.is_empty(),
            _ => self.flag == PURGE && earlier.contains(&PLAIN),
        }
    }

    pub fn may_follow(&self, earlier: &[&str]) -> bool {
        self.refused_prefix(earlier).is_none()
    }

    pub fn takes_a_value(&self) -> bool {
        match self.kind {
            ModeKind::Launch(value) => value.is_some(),
            _ => self.definition().get_positionals().next().is_some(),
        }
    }

    /// The flag and the values that it needs.
    pub fn short_usage(&self) -> String {
        let definition = self.definition();
        let values = definition.get_positionals().filter(|value| value.is_required_set()).map(spelled);
        // Of `PATH|INSTANCE_ID`, the usual one.
        values.fold(self.flag.into(), |line, value| format!("{line} {}", value.split('|').next().unwrap_or_default()))
    }

    /// What the mode's help and the man page say after its description: its prefixes and its example.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.prefixes.is_empty() {
            notes.push(format!("May stand after: {}", self.prefixes.join(", ")));
        }
        if !self.example.is_empty() {
            notes.push(format!("Example: {}", self.example));
        }
        notes
    }

    /// The mode's arguments, as clap has them. A launch never calls this.
    pub fn definition(&self) -> Command {
        let command = Command::new(self.flag).bin_name(format!("claudebox {}", self.flag)).no_binary_name(true);
        let value = |name: &'static str| Arg::new(name).value_name(name).required(true);
        let command = match self.kind {
            ModeKind::Command(handler) => (handler.define)(command),
            ModeKind::Launch(Some(name @ "COMMAND")) => command.arg(value(name).value_hint(ValueHint::CommandName)),
            ModeKind::Launch(name) => command.args(name.map(value)),
            ModeKind::Builtin(Builtin::Generate) => {
                let shells = Shell::value_variants().iter().filter_map(Shell::to_possible_value);
                command.arg(value("WHAT").value_parser(shells.chain(["man".into()]).collect_vec()))
            }
            ModeKind::Builtin(Builtin::ShellInit) => {
                command.arg(value("SHELL").value_parser(clap::value_parser!(Shell)))
            }
            ModeKind::Builtin(Builtin::Complete) => command
                .arg(value("WHAT").value_parser(["line"]))
                .arg(Arg::new("WORDS").num_args(0..).value_parser(clap::value_parser!(OsString))),
            ModeKind::Builtin(Builtin::Help | Builtin::Version) => command,
        };
        let long_about = format!("{}. {}", self.summary, self.details).trim_end().to_owned();
        command.about(self.summary).long_about(long_about).after_help(self.notes().join("\n"))
    }

    /// Exits with code 2 on bad usage.
    pub fn parse(&self, args: Vec<OsString>) -> ArgMatches {
        self.definition().try_get_matches_from(args).unwrap_or_else(|mut error| {
            // clap quotes a bad argument as it is, control characters and all, and again in its tip.
            for (kind, value) in error.context().map(|(kind, value)| (kind, value.clone())).collect_vec() {
                if let ContextValue::String(text) = value
                    && ui::printable(&text) != text
                {
                    error.remove(ContextKind::Suggested);
                    error.insert(kind, ContextValue::String(ui::printable(text)));
                }
            }
            error.exit()
        })
    }
}

/// An argument as a usage line shows it, after a space.
pub fn usage_of(arg: &Arg) -> String {
    let more = if matches!(arg.get_action(), ArgAction::Append) { "..." } else { "" };
    if arg.is_required_set() { format!(" {}", spelled(arg)) } else { format!(" [{}{more}]", spelled(arg)) }
}

/// As `-y|--yes`, `--limit N` or `PATH`.
pub fn spelled(arg: &Arg) -> String {
    let name = arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str());
    let short = arg.get_short().map(|short| format!("-{short}|")).unwrap_or_default();
    match arg.get_long() {
        Some(long) if arg.get_action().takes_values() => format!("{short}--{long} {name}"),
        Some(long) => format!("{short}--{long}"),
        None => name.into(),
    }
}
