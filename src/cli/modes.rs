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
    pub details: &'static str,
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
    /// Whether `--instance NAME` may come first.
    acts_on_one_instance: bool,
    define: fn(Command) -> Command,
    pub run: fn(&Choice, &ArgMatches) -> Result<ExitStatus>,
}

impl Handler {
    const fn of<C: Run>() -> Self {
        Self {
            is_read_only: false,
            acts_on_one_instance: C::ACTS_ON_ONE_INSTANCE,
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
    Launch,
    Look,
    History,
    Upkeep,
    Hidden,
}

impl Group {
    pub const HEADINGS: [(Self, &str); 4] = [
        (Self::Launch, "Launch differently"),
        (Self::Look, "Find and look"),
        (Self::History, "Move and keep history"),
        (Self::Upkeep, "Set up and tidy"),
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
    Mode { flag, group, summary, details, kind }
}

#[rustfmt::skip]
pub static MODES: &[Mode] = &[
    mode("--account", Group::Launch, ModeKind::Launch(Some("ACCOUNT")),
        "Launch with another login; `auth login` after it creates one",
        "The project, its conversations and the set-up stay the same. It beats a rule's account, and `default` is the \
         base's own login. It combines with the other ways to launch, and with --info and --find."),
    mode("--instance", Group::Launch, ModeKind::Launch(Some("NAME")),
        "Launch in a second, separate instance of this project",
        "It starts with the project's trust and local MCP servers, and no history. May be followed by --exec, --info, \
         --import, --export, --adopt or --remove."),
    mode("--temp", Group::Launch, ModeKind::Launch(None),
        "Launch in a throwaway instance",
        "--gc deletes it once it has gone unwritten for a day. May be followed by --exec."),
    mode("--plain", Group::Launch, ModeKind::Launch(None),
        "Launch on your ordinary config, with no instance",
        "A rule's base and env still apply."),
    mode("--exec", Group::Launch, ModeKind::Launch(Some("COMMAND")),
        "As a launch, but run COMMAND: an editor, a shell, npx", ""),

    mode("--find", Group::Look, read_only::<commands::find::Find>(),
        "Find a conversation in any project, and go back to it",
        "On a terminal this is a picker: type to narrow, Enter to resume, Esc to leave. Elsewhere it prints a table. With \
         no word it lists the latest. No match exits 1."),
    mode("--show", Group::Look, read_only::<commands::show::Show>(),
        "Print a conversation as Markdown",
        "Rewound turns are left out. On a terminal it goes through $PAGER. An unknown or ambiguous ID exits 1."),
    mode("--usage", Group::Look, read_only::<commands::usage::Usage>(),
        "Add up what each project, client, model or day cost",
        "The tokens and list prices are Claude's own records, and every call counts once. Days are local."),
    mode("--windows", Group::Look, read_only::<commands::windows::Windows>(),
        "List the open windows, those that wait for you first",
        "A filter that matches none exits 1."),
    mode("--list", Group::Look, read_only::<commands::list::List>(),
        "List the instances, latest first, then the trash", ""),
    mode("--accounts", Group::Look, command::<commands::accounts::Accounts>(),
        "List the accounts, or delete one", ""),
    mode("--info", Group::Look, read_only::<commands::info::Info>(),
        "Show what a launch here would do, and why", ""),

    mode("--backup", Group::History, read_only::<commands::backup::Backup>(),
        "Write every project's history to one file, or that under PATH",
        "The file is a gzipped tar, and - is stdout. It holds no login and no API key, and appears whole or not at all."),
    mode("--restore", Group::History, command::<commands::restore::Restore>(),
        "Merge in a backup, or a copied store or config dir",
        "The old home maps to this one. What is here stays, and a project that is not here yet waits for its clone. \
         A FILE of - is stdin."),
    mode("--keep-history", Group::History, command::<commands::keep_history::KeepHistory>(),
        "Have Claude keep conversations for ten years, or for AGE",
        "By itself, Claude deletes one 30 days after its last turn. This sets cleanupPeriodDays in your settings.json, \
         and says if a policy or this project overrides it."),
    mode("--import", Group::History, command::<commands::import::Import>(),
        "Copy this project's history from your ordinary config", ""),
    mode("--export", Group::History, command::<commands::export::Export>(),
        "Copy history back to your ordinary config",
        "That of this project, of another by its path or its instance's id, or of all."),
    mode("--adopt", Group::History, command::<commands::adopt::Adopt>(),
        "Copy another path's or instance's history into this project",
        "The source may be in the trash, and goes there if its project is gone. It may also be a config dir."),
    mode("--move", Group::History, command::<commands::move_conversation::MoveConversation>(),
        "Give one conversation to the project at PATH, or to this one",
        "Its rewind points, tasks, plans and prompts go with it, and --continue finds it there. It must be closed."),
    mode("--remove", Group::History, command::<commands::remove::Remove>(),
        "Move this project's instance, or that one, to the trash",
        "The next launch there starts empty."),
    mode("--forget", Group::History, command::<commands::forget::Forget>(),
        "Erase the projects under PATH, or a conversation, everywhere",
        "That is their instances, the trash, your ordinary config, claudebox's backups of its state file and the logs of \
         MCP servers. It lists what it will take, and asks first."),
    mode("purge", Group::History, command::<commands::forget::Purge>(),
        "The same for one project or for all, with Claude's flags",
        "`claudebox --plain purge` is Claude's own, which sees one config dir."),

    mode("--shell-init", Group::Upkeep, ModeKind::Builtin(Builtin::ShellInit),
        "Print a `claude` function and completion, for your rc file",
        "For bash and zsh: eval \"$(claudebox --shell-init bash)\". For fish: claudebox --shell-init fish | source. \
         For nushell, save the output, and source it on the first line of config.nu."),
    mode("--install-shim", Group::Upkeep, command::<commands::shim::InstallShim>(),
        "Send scripts and editors that run `claude` through claudebox",
        "Links claude and claudebox-exec to this program in the store's bin folder, and prints the PATH line to add."),
    mode("--doctor", Group::Upkeep, read_only::<commands::doctor::Doctor>(),
        "Check the installation, and say how to fix what is wrong",
        "Exits 1 if a check fails. Advice is not failure."),
    mode("--gc", Group::Upkeep, command::<commands::gc::Gc>(),
        "Prune the instances of deleted projects",
        "They go to the trash, and come back if the project does. Nothing in use is touched, nor anything on a disk that \
         is not mounted. It asks no questions, so cron can run it."),
    mode("--uninstall", Group::Upkeep, command::<commands::uninstall::Uninstall>(),
        "Go back to plain Claude, with all history",
        "It exports everything, checks each conversation at its destination, and only then deletes the store. If \
         anything would be lost, it stops and says what."),
    mode("--generate", Group::Upkeep, ModeKind::Builtin(Builtin::Generate),
        "Print a shell's completions, or with `man` the man page", ""),
    mode("--help", Group::Upkeep, ModeKind::Builtin(Builtin::Help), "Print Claude's help, then this", ""),
    mode("--version", Group::Upkeep, ModeKind::Builtin(Builtin::Version), "Print this version, then Claude's", ""),
    mode("--complete", Group::Hidden, ModeKind::Builtin(Builtin::Complete), "Print what the completions offer", ""),
];

pub const TAGLINE: &str = "Claude Code with each project's state kept apart";
pub const DESCRIPTION: &str = "Type claudebox where you typed claude. Each git project, its worktrees together, gets its own \
    conversations, memory, prompt history, trust and local MCP servers. Your login and set-up stay shared. Only the first \
    arguments can be claudebox's; all else reaches Claude unchanged.";

impl Mode {
    pub fn named(flag: &str) -> Option<&'static Self> {
        MODES.iter().find(|mode| mode.flag == flag)
    }

    pub fn documented() -> impl Iterator<Item = &'static Self> {
        MODES.iter().filter(|mode| mode.group != Group::Hidden)
    }

    /// Whether this mode's flag is claudebox's after the `earlier` launch modes. If not, it goes to Claude.
    pub fn may_follow(&self, earlier: &[&str]) -> bool {
        let instance = earlier.iter().find(|flag| **flag != "--account");
        match (self.flag, self.kind, instance) {
            ("--account", ..) => !earlier.contains(&self.flag),
            (_, _, None) => true,
            ("--exec", _, Some(instance)) => *instance != "--plain",
            (_, ModeKind::Command(handler), Some(&"--instance")) => handler.acts_on_one_instance,
            _ => false,
        }
    }

    /// The flag and its values, without its options.
    pub fn short_usage(&self) -> String {
        self.definition().get_positionals().fold(self.flag.into(), |line, value| line + &usage_of(value))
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
        command.about(self.summary).long_about(format!("{}. {}", self.summary, self.details).trim_end().to_owned())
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
