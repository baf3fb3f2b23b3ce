//! Telling which home folder the paths in a copied config dir were written in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The first of the candidates that holds one of the paths, or else the usual home that holds most of them.
pub fn guess<'a>(mut candidates: impl Iterator<Item = &'a Path>, paths: &'a BTreeSet<PathBuf>) -> Option<PathBuf> {
    let held_by = |home: &Path| paths.iter().filter(|path| path.starts_with(home)).count();
    let usual: BTreeSet<_> = paths.iter().filter_map(|path| path.ancestors().find(|dir| is_usual(dir))).collect();
    let likeliest = || usual.iter().copied().max_by_key(|home| held_by(home));
    candidates.find(|home| held_by(home) > 0).or_else(likeliest).map(Into::into)
}

/// Whether Linux or macOS would put a home folder there.
fn is_usual(dir: &Path) -> bool {
    dir == "/root" || dir.parent().is_some_and(|parent| ["/home", "/Users", "/var/home"].iter().any(|it| parent == *it))
}
