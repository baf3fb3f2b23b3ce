//! Whatever an instance holds beyond its history: carried along by a move, and otherwise named.

use std::io;
use std::path::Path;

use super::files::Clash;
use super::{Cargo, Run};
use crate::claude::entries::{self, Kind, PROJECTS};
use crate::os::{draft, fs, path};
use crate::store::instance;

impl Run<'_> {
    pub(super) fn copy_rest(&mut self) -> io::Result<()> {
        if self.transfer.owner().is_some() {
            return Ok(());
        }
        for entry in fs::entries(&self.transfer.from.dir)? {
            let (name, to) = (path::name(&entry), self.transfer.to.dir.join(entry.file_name().unwrap_or_default()));
            match entries::kind(name) {
                _ if instance::is_our_entry(name) || draft::is_draft(&entry) => {}
                Kind::Fixed => {}
                Kind::History => self.copy_strays(&entry, &to)?,
                Kind::Runtime if !matches!(self.transfer.cargo, Cargo::Everything) => {}
                Kind::Runtime => self.copy_or_name(&entry, &to, Clash::LaterWins)?,
                Kind::Setup | Kind::Unknown
                    if self.transfer.from.shared.iter().any(|shared| shared == name) && entry.is_symlink() => {}
                // Writing through a link would hand this project's own files to every other.
                Kind::Setup | Kind::Unknown if to.is_symlink() && !entry.is_symlink() => {
                    self.copy_or_name(&entry, &self.second_name(&to, 1), Clash::KeepBoth)?;
                }
                Kind::Setup | Kind::Unknown => self.copy_or_name(&entry, &to, Clash::KeepBoth)?,
            }
        }
        Ok(())
    }

    /// The files among the history that belong to no conversation.
    fn copy_strays(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        if self.handled.contains(from) || draft::is_draft(from) {
            return Ok(());
        }
        let is_top = from.parent() == Some(&self.transfer.from.dir);
        if !from.is_dir() || (from.is_symlink() && !is_top) {
            return self.copy_or_name(from, to, Clash::KeepBoth);
        }
        for entry in self.report.attempt(fs::entries(from))?.unwrap_or_default() {
            let to = match entry.file_name().unwrap_or_default().to_str() {
                Some(name) if is_top && from.ends_with(PROJECTS) => to.join(self.rewriter.folder(name)),
                _ => to.join(entry.file_name().unwrap_or_default()),
            };
            self.copy_strays(&entry, &to)?;
        }
        Ok(())
    }

    fn copy_or_name(&mut self, from: &Path, to: &Path, clash: Clash) -> io::Result<()> {
        if !matches!(self.transfer.cargo, Cargo::Everything) {
            let is_empty = from.read_dir().is_ok_and(|mut inside| inside.next().is_none());
            self.report.left.extend((!is_empty).then(|| (from.into(), "not part of any conversation")));
        } else if from.is_symlink() {
            let copied = self.copy_link(from, to);
            self.report.other_files += usize::from(self.report.attempt(copied)? == Some(true));
        } else {
            self.report.other_files += self.copy_tree(from, to, clash)?;
        }
        Ok(())
    }
}
