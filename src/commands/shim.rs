//! `--install-shim`: links in the store's own `bin`. No other file is touched.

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

#[derive(Args)]
pub struct InstallShim {}

impl Run for InstallShim {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = Context::without_config()?;
        let program = fs_err::canonicalize(std::env::current_exe()?)?;
        let bin = cx.store.shim_dir();
        let links = [AS_CLAUDE, AS_EXEC].map(|name| bin.join(name));
        for link in links.iter().filter(|link| link.exists()) {
            let is_ours =
                link.read_link().is_ok_and(|target| target == program || path::name(&target).starts_with("claudebox"));
            ensure!(is_ours, "{} is not a link to claudebox; move it away first", link.display());
        }
        cx.store.create()?;
        fs::create_private_dir(&bin)?;
        links.iter().try_for_each(|link| draft::relink(link, &program))?;
        ui::note(format_args!(
            "linked {AS_CLAUDE} and {AS_EXEC} in {}; add this to your shell's profile:",
            cx.short(&bin)
        ));
        ui::print(format!("export PATH={}:\"$PATH\"\n", ui::quote(&bin)))?;
        Ok(ExitStatus::Success)
    }
}
