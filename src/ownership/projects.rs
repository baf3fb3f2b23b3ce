//! The projects that a command's path stands for.

use std::path::{Path, PathBuf};

use crate::resolve::Resolver;
use crate::store::{Confinement, Store};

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

    /// Those of them that this run may see. `None` if there can be none.
    pub fn seen_in(&self, store: &Store) -> Option<Self> {
        let Some(confinement @ Confinement { root, folder }) = &store.confinement else { return Some(self.clone()) };
        let own = self.include(root).then(|| root.clone());
        match (self, folder) {
            (Self::At(wanted), _) => confinement.includes(wanted).then(|| self.clone()),
            (Self::Under { folder: wanted, enclosing }, Some(top)) if wanted.starts_with(top) => {
                let enclosing = enclosing.clone().filter(|root| confinement.includes(root));
                Some(Self::Under { folder: wanted.clone(), enclosing })
            }
            (_, Some(top)) if self.path().is_none_or(|wanted| top.starts_with(wanted)) => {
                Some(Self::Under { folder: top.clone(), enclosing: own })
            }
            (Self::Under { enclosing: Some(around), .. }, _) if confinement.includes(around) => {
                Some(Self::At(around.clone()))
            }
            _ => own.map(Self::At),
        }
    }

    /// Whether the user has named this very root, and so means the project that is there now.
    pub(super) fn name_only(&self, root: &Path) -> bool {
        self.path() == Some(root) || matches!(self, Self::Under { enclosing: Some(enclosing), .. } if enclosing == root)
    }
}
