//! The reasons for which something may be deleted.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::verify::Verified;
use crate::os::fs;
use crate::store::Store;

#[derive(Clone, Copy)]
pub enum Grounds<'a> {
    /// All that it holds is elsewhere too.
    Copied(&'a Verified),
    /// The user has seen it listed, and agreed.
    Confirmed(&'a Consent),
    /// Its time is up: in the trash, as a temporary instance, or because `--gc --now` waits for nothing.
    Expired,
    /// The inventory has it as a cache, a record of ours, or a stray copy of a secret.
    Derived,
}

/// The user's yes to a listing. It covers only what was listed.
#[derive(Default)]
pub struct Consent {
    listed: HashSet<PathBuf>,
}

impl Consent {
    /// `confirm` asks the user about a listing that names these paths. With a yes, they are covered from now on.
    pub fn ask<E>(
        &mut self,
        listed: impl IntoIterator<Item = PathBuf>,
        confirm: impl FnOnce() -> Result<bool, E>,
    ) -> Result<(), E> {
        if confirm()? {
            self.listed.extend(listed);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.listed.contains(path)
    }
}

impl Grounds<'_> {
    pub fn check(self, store: &Store, path: &Path) -> io::Result<()> {
        let (holds, otherwise) = match self {
            Self::Copied(verified) => (verified.covers(path)?, "has been used since it was copied"),
            Self::Confirmed(consent) => (consent.covers(path), "was not in the listing"),
            Self::Expired => (path.parent().and_then(Path::parent) == Some(&store.dir), "is not an instance"),
            Self::Derived => (store.is_derived(path), "is not a file of ours"),
        };
        if holds { Ok(()) } else { Err(fs::error(path, ErrorKind::ResourceBusy, format!("{otherwise}, so it stays"))) }
    }
}
