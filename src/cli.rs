//! The one definition of the command line. Help, completions and the man page are made from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Command, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};

/// The ways to launch. They are here to be documented: `invocation` parses them.
#[derive(Subcommand)]
enum Launcher {
    /// Launch in a second, separate instance of this project
    ///
    /// It starts with the project's trust and local MCP servers, and no history. May be followed by
    /// --exec, --info, --import, --export, --adopt or --remove.
    #[command(name = "--instance")]
    Instance { name: String },
    /// Launch in a throwaway instance
    ///
    /// --gc deletes it once it has gone unwritten for a day. May be followed by --exec.
    #[command(name = "--temp")]
    Temp,
    /// Launch on your ordinary config, with no instance
    ///
    /// A rule's base and env still apply.
    #[command(name = "--plain")]
    Plain,
    /// As a launch, but run COMMAND: an editor, a shell, npx
    #[command(name = "--exec")]
    Exec {
        #[arg(value_hint = ValueHint::CommandName)]
        command: OsString,
    },
}

#[derive(Subcommand)]
enum About {
    /// Print this help, then Claude's
    #[command(name = "--help")]
    Help,
    /// Print this version, then Claude's
    #[command(name = "--version")]
    Version,
}

/// Claude Code with each project's state kept apart
///
/// Type claudebox where you typed claude. Each git project, its worktrees together, gets its own
/// conversations, memory, prompt history, trust and local MCP servers. Your login and set-up stay
/// shared. Only the first argument can be claudebox's; all else reaches Claude unchanged.
#[derive(Parser)]
#[command(name = "claudebox", disable_help_subcommand = true)]
pub enum Tool {
    /// Show what a launch here would use, and why
    #[command(name = "--info")]
    Info(Format),
    /// List the instances, latest first, then the trash
    #[command(name = "--list")]
    List(List),
    /// List the open windows
    ///
    /// A filter that matches none exits 1.
    #[command(name = "--windows")]
    Windows(Windows),
    /// Prune the instances of deleted projects
    ///
    /// They go to the trash, and come back if the project does. Nothing in use is touched, nor anything
    /// on a disk that is not mounted. It asks no questions, so cron can run it.
    #[command(name = "--gc")]
    Gc(Gc),
    /// Move this project's instance, or that one, to the trash
    ///
    /// The next launch there starts empty.
    #[command(name = "--remove")]
    Remove {
        #[arg(value_hint = ValueHint::Other)]
        id: Option<String>,
    },
    /// Copy this project's history from your ordinary config
    #[command(name = "--import")]
    Import(Rehearsal),
    /// Copy this project's history back to your ordinary config
    #[command(name = "--export")]
    Export(Rehearsal),
    /// Copy the history of another path or instance into this project
    ///
    /// The source may be in the trash, and goes there if its project is gone.
    #[command(name = "--adopt")]
    Adopt {
        #[arg(value_hint = ValueHint::DirPath)]
        path_or_id: PathBuf,
        #[command(flatten)]
        rehearsal: Rehearsal,
    },
    /// Check the installation, and say how to fix what is wrong
    ///
    /// Exits 1 if a check fails. Advice is not failure.
    #[command(name = "--doctor")]
    Doctor(Format),
    /// Make scripts and editors that run `claude` go through claudebox
    ///
    /// Links claude and claudebox-exec to this program in the store's bin folder, and prints the PATH
    /// line to add.
    #[command(name = "--install-shim")]
    InstallShim,
    /// Print shell completions or the man page
    #[command(name = "--generate")]
    Generate { what: Artifact },
    /// The values that the completions offer, one to a line.
    #[command(name = "--complete", hide = true)]
    Complete { what: Values },
}

#[derive(Args)]
pub struct Format {
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Rehearsal {
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    pub format: Format,
    /// Print the instances' paths joined by commas, as ccusage takes them
    #[arg(long, conflicts_with = "json")]
    pub paths: bool,
}

#[derive(Args)]
pub struct Windows {
    #[command(flatten)]
    pub format: Format,
    /// Only the windows in this tmux pane
    #[arg(long, value_name = "ID", value_hint = ValueHint::Other)]
    pub pane: Option<String>,
    /// Only the windows on this terminal
    #[arg(long, value_name = "PATH", conflicts_with = "pane")]
    pub tty: Option<PathBuf>,
}

#[derive(Args)]
pub struct Gc {
    #[command(flatten)]
    pub rehearsal: Rehearsal,
    /// Also trash the instances unused for this long, such as 90d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, value_hint = ValueHint::Other)]
    pub idle: Option<Duration>,
    /// Wait for nothing: skip the trash, empty it, and delete closed temps
    #[arg(long)]
    pub now: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Artifact {
    Bash,
    Zsh,
    Fish,
    Man,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Values {
    Ids,
    Names,
}

/// Exits with code 2 on bad usage.
pub fn parse(args: Vec<OsString>) -> Tool {
    Tool::parse_from(["claudebox".into()].into_iter().chain(args))
}

/// The program, without its modes.
pub fn program() -> Command {
    let tool = Tool::command();
    let text = |about: Option<&clap::builder::StyledStr>| about.cloned().unwrap_or_default();
    Command::new("claudebox").about(text(tool.get_about())).long_about(text(tool.get_long_about()))
}

/// Every documented first argument, each a command named as its flag.
pub fn modes() -> Vec<Command> {
    let all = About::augment_subcommands(Tool::augment_subcommands(Launcher::augment_subcommands(Command::new(""))));
    all.get_subcommands().filter(|mode| !mode.is_hide_set()).cloned().collect()
}
