//! The projects that a command's path stands for.

use std::path::{Path, PathBuf};

use crate::resolve::Resolver;

/// All paths are canonical.
#[derive(Clone)]
pub enum Projects {
    /// Those whose roots are at or under `folder`, and the one that it is a part of, if that is given.
    Under {
        folder: PathBuf,
        enclosing: Option<PathBuf>,
    },
    /// The one with this root.
    At(PathBuf),
    All,
}

impl Projects {
    pub fn under(folder: PathBuf) -> Self {
        Self::Under { folder, enclosing: None }
    }

    /// For a command that only reads, a subfolder or a worktree stands for its project too.
    pub fn under_or_around(resolver: &Resolver, folder: PathBuf) -> Self {
        Self::Under { enclosing: folder.is_dir().then(|| resolver.project_at(&folder).root), folder }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Under { folder: path, .. } | Self::At(path) => Some(path),
            Self::All => None,
        }
    }

    pub fn include(&self, root: &Path) -> bool {
        self.name_only(root)
            || matches!(self, Self::Under { folder, .. } if root.starts_with(folder))
            || matches!(self, Self::All)
    }

    /// Whether the user has named this very root, and so means the project that is there now.
    pub(super) fn name_only(&self, root: &Path) -> bool {
        self.path() == Some(root) || matches!(self, Self::Under { enclosing: Some(enclosing), .. } if enclosing == root)
    }
}
