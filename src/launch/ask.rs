//! Running Claude as a child process, to read what it prints.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use super::find_claude::ExecChain;
use crate::claude::help::Help;
use crate::model::{Account, short_digest};
use crate::os::{draft, fs};
use crate::resolve::Workspace;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A version manager's shim stays the same file when Claude is updated.
const HELP_LIFE: Duration = Duration::from_hours(24);

pub struct Answer {
    pub status: ExitStatus,
    pub stdout: String,
}

/// Stdout goes to a file, since a child of Claude's could hold a pipe open for ever.
pub fn run(mut command: Command, args: &[&str]) -> Result<Answer> {
    let mut output = tempfile::tempfile()?;
    command.args(args).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn()?;
    let Some(status) = child.wait_timeout(TIMEOUT)? else {
        killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
        child.wait()?;
        bail!("`claude {}` timed out after {} s", args.join(" "), TIMEOUT.as_secs());
    };
    let mut bytes = Vec::new();
    output.rewind()?;
    output.take(fs::SMALL).read_to_end(&mut bytes)?;
    Ok(Answer { status, stdout: String::from_utf8_lossy(&bytes).into_owned() })
}

/// Ends an account's login, which on macOS is a Keychain item and outlasts the account's folder.
pub fn log_out(account: &Account) -> Result<()> {
    let mut claudebox = Command::new(std::env::current_exe()?);
    // A launch finds Claude past any shim. In `/`, no project's rule applies to it.
    claudebox.arg0("claudebox").args(["--account", &account.name, "--plain"]).current_dir("/");
    let Answer { status, .. } = run(claudebox, &["auth", "logout"])?;
    ensure!(status.success(), "`claude auth logout` ended with {status}");
    Ok(())
}

/// Claude's help, or that of one of its subcommands. A launch fetches it, since that finds Claude past any shim.
fn help_text(subcommand: &[&str]) -> Result<String> {
    let mut claudebox = Command::new(std::env::current_exe()?);
    claudebox.arg0("claude");
    if !subcommand.is_empty() {
        claudebox.arg("--plain");
    }
    Ok(run(claudebox, &[subcommand, &["--help"]].concat())?.stdout)
}

/// [`help_text`], parsed, and cached for each version of Claude.
pub fn help(ws: Workspace, subcommand: &[&str]) -> Result<Help> {
    let (claude, _) = ExecChain::inherited(&ws.resolver.env).find(ws.resolver)?;
    let version = format!("{:016x}\n", fs::stamp_at(&claude)?);
    let file = ws.store.cache_dir().join(format!("help-{}", short_digest(subcommand.join(" ").as_bytes())));
    if let Ok((cached, metadata)) = fs::read_with_metadata(&file, fs::SMALL)
        && let Some(text) = cached.strip_prefix(version.as_bytes())
        && fs::time_between(metadata.modified()?, ws.store.now) < HELP_LIFE
    {
        return Ok(Help::parse(&String::from_utf8_lossy(text)));
    }
    let text = help_text(subcommand)?;
    if !text.is_empty() {
        // Only a cache: if this write fails, Claude is asked again.
        let folder = ws.store.create().and_then(|()| fs::create_private_dir(&ws.store.cache_dir()));
        _ = folder.and_then(|()| draft::write(&file, (version + &text).as_bytes()));
    }
    Ok(Help::parse(&text))
}
