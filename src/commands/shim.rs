//! The shim: a link named `claude` that leads to claudebox, in the store's own `bin`. No other file is touched.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::context::Context;
use super::run::Run;
use crate::failure::ExitStatus;
use crate::os::{draft, fs, path};
use crate::resolve::Choice;
use crate::ui;

/// The names of the two links, by which claudebox knows how it was called.
pub const AS_CLAUDE: &str = "claude";
pub const AS_EXEC: &str = "claudebox-exec";

const RC_FILES: [&str; 8] = [
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".config/fish/config.fish",
    ".config/nushell/config.nu",
];

#[derive(Args)]
pub struct InstallShim {}

impl Run for InstallShim {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = Context::without_config()?;
        let bin = install(&cx)?;
        let folder = cx.short(&bin);
        ui::note(format_args!("`claude` in {folder} runs claudebox; this line in your shell's profile puts it first:"));
        ui::print(format!("export PATH={}:\"$PATH\"\n", ui::quote(&bin)))?;
        Ok(ExitStatus::Success)
    }
}

/// Makes the links lead to this program, and returns their folder. Every new shell runs this, and seldom has to write.
pub fn install(cx: &Context) -> Result<PathBuf> {
    let program = fs_err::canonicalize(std::env::current_exe()?)?;
    let bin = cx.store.shim_dir();
    for link in [AS_CLAUDE, AS_EXEC].map(|name| bin.join(name)) {
        if path::resolve(&link) == program {
            continue;
        }
        let is_ours = link.read_link().is_ok_and(|target| path::name(&target).starts_with("claudebox"));
        ensure!(is_ours || !link.exists(), "{} is not a link to claudebox; move it away first", link.display());
        // Homebrew and Nix keep each version in a folder of its own, and only the name on PATH outlasts an upgrade.
        let mut on_path = which::which_in_global("claudebox", cx.resolver.env.get("PATH")).into_iter().flatten();
        let lasting = on_path.find(|found| found.is_absolute() && path::resolve(found) == program);
        cx.store.create()?;
        fs::create_private_dir(&bin)?;
        draft::relink(&link, lasting.as_ref().unwrap_or(&program))?;
    }
    Ok(bin)
}

pub struct RcLine {
    /// As `~/.zshrc:12`.
    pub place: String,
    pub text: String,
}

/// The lines of the shells' usual rc files, without comments. They serve only hints, so an unreadable file has none.
pub fn rc_lines(cx: &Context) -> Vec<RcLine> {
    let mut lines = Vec::new();
    for file in RC_FILES.map(|name| cx.store.home.join(name)) {
        let bytes = fs::read_small(&file).unwrap_or_default();
        for (number, text) in (1..).zip(String::from_utf8_lossy(&bytes).lines()) {
            if !text.trim_start().starts_with('#') {
                lines.push(RcLine { place: format!("{}:{number}", cx.short(&file)), text: text.into() });
            }
        }
    }
    lines
}
