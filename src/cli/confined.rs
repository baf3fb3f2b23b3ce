//! The gate that every command passes inside a window that has the guard or `recall`.

use anyhow::{Result, bail};

use crate::commands::context::Context;
use crate::failure::Failure;
use crate::resolve::env::Env;
use crate::ui;

/// The commands that only read the store, and so can work with the part of it that they are shown. Any other
/// would take what is hidden for absent, and is refused.
const NARROWED: [&str; 9] =
    ["--find", "--show", "--usage", "--windows", "--list", "--info", "--doctor", "--backup", "--complete"];

/// Says what the command will see, or refuses it.
pub fn admit(flag: &str) -> Result<()> {
    let Some(confinement) = Env::default().confinement() else { return Ok(()) };
    let cx = Context::without_config()?;
    let sight = match &confinement.folder {
        Some(folder) => format!("this window sees only the projects under {}", cx.short(folder)),
        None => format!("this window sees only {}", cx.short(&confinement.root)),
    };
    if !NARROWED.contains(&flag) {
        bail!(Failure::usage(format!("{sight}, and {flag} needs to see them all")).hint("run it outside Claude"));
    }
    ui::note(sight);
    Ok(())
}
