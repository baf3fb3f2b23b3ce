//! `--install-shim`: links in the store's own `bin`. No other file is touched.

use anyhow::{Result, ensure};

use crate::context::Context;
use crate::invocation::{AS_CLAUDE, AS_EXEC};
use crate::os::{draft, fs};
use crate::ui;

pub fn run(cx: &Context) -> Result<u8> {
    let (us, bin) = (fs_err::canonicalize(std::env::current_exe()?)?, cx.store.dir.join("bin"));
    cx.store.create()?;
    fs::create_private_dir(&bin)?;
    for link in [AS_CLAUDE, AS_EXEC].map(|name| bin.join(name)) {
        ensure!(link.is_symlink() || !link.exists(), "{} is not a link; move it away first", link.display());
        draft::relink(&link, &us)?;
    }
    ui::note(format_args!("linked {AS_CLAUDE} and {AS_EXEC} in {}; add this to your shell's profile:", cx.short(&bin)));
    ui::print(format!("export PATH={}:\"$PATH\"\n", ui::quote(&bin)))?;
    Ok(0)
}
