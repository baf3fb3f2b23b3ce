//! Whether a dotfile manager would delete the store.

use std::io;
use std::path::{Path, PathBuf};

use crate::claude::Base;
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::resolve::Workspace;

const IGNORE_FILES: [&str; 2] = [".chezmoiignore", ".chezmoiignore.tmpl"];

/// chezmoi keeps `~/.claude` exact, which deletes whatever it does not manage or ignore.
pub struct Pruning {
    /// The file to add a line to.
    pub ignore_file: PathBuf,
    /// The entry of `~/.claude` that holds the store.
    pub entry: String,
}

pub fn pruning(ws: Workspace) -> io::Result<Option<Pruning>> {
    let base = Base::default_in(&ws.store.home);
    let inside = ws.store.dir.strip_prefix(base.dir()).ok().and_then(|inside| inside.iter().next()?.to_str());
    let Some(entry) = inside else { return Ok(None) };
    let source = chezmoi_source(ws)?;
    let is_exact_base = |dir: &PathBuf| {
        path::name(dir).strip_suffix("dot_claude").is_some_and(|attributes| attributes.contains("exact_"))
    };
    let Some(managed) = fs::entries(&source)?.into_iter().find(is_exact_base) else { return Ok(None) };
    if ignores(&managed, entry)? || ignores(&source, &format!(".claude/{entry}"))? {
        return Ok(None);
    }
    Ok(Some(Pruning { ignore_file: managed.join(IGNORE_FILES[0]), entry: entry.into() }))
}

fn chezmoi_source(ws: Workspace) -> io::Result<PathBuf> {
    let data = ws.resolver.env.path("XDG_DATA_HOME").unwrap_or(ws.store.home.join(".local/share"));
    let source = data.join("chezmoi");
    let subfolder = fs::read_small(&source.join(".chezmoiroot")).optional()?.unwrap_or_default();
    Ok(source.join(path::from_bytes(subfolder.trim_ascii().into())))
}

/// Whether an ignore file in `dir` has a line for this path.
fn ignores(dir: &Path, relative: &str) -> io::Result<bool> {
    for name in IGNORE_FILES {
        let bytes = fs::read_small(&dir.join(name)).optional()?.unwrap_or_default();
        let text = String::from_utf8_lossy(fs::without_bom(&bytes));
        let mut patterns = text.lines().filter_map(|line| line.split_whitespace().next());
        if patterns.any(|pattern| pattern.trim_end_matches(['/', '*']) == relative) {
            return Ok(true);
        }
    }
    Ok(false)
}
