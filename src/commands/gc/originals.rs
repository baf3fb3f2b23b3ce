//! The history that deleted projects still have in a base. Plain Claude wrote it, so `--gc` only names it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::catalog::{Conversation, Footprint};
use crate::commands::context::Context;
use crate::ownership::Status;
use crate::ownership::conversations::Attribution;
use crate::ui::{self, count};

#[derive(Default)]
pub struct Originals {
    conversations: usize,
    /// The folders of `projects/` that hold them.
    folders: BTreeSet<PathBuf>,
    bases: BTreeSet<PathBuf>,
}

/// By the root of the deleted project. One that lay inside another counts with that, as it does for `--forget`.
pub fn of_deleted_projects<'c>(
    attribution: &mut Attribution,
    conversations: impl Iterator<Item = &'c Conversation>,
) -> std::io::Result<BTreeMap<PathBuf, Originals>> {
    let survey = &attribution.survey;
    let windows = survey.ws.store.open_windows()?;
    let is_missing = |root: &Path| root.is_absolute() && matches!(root.try_exists(), Ok(false));
    let mut not_deleted = Vec::new();
    for surveyed in survey.instances.iter().filter(|it| is_missing(&it.instance.root)) {
        if !matches!(survey.status(surveyed, &windows), Ok(Status::Lost)) {
            not_deleted.push(surveyed.instance.root.clone());
        }
    }

    let mut found = Vec::new();
    for Conversation(copies) in conversations {
        let Some(original) = copies.iter().find(|copy| copy.place.instance().is_none()) else { continue };
        let owner = copies.iter().find(|copy| copy.place.instance().is_some()).unwrap_or(original);
        found.extend(attribution.root(owner).filter(|root| is_missing(root)).map(|root| (root, original)));
    }
    found.retain(|(root, _)| !not_deleted.iter().any(|kept| kept.starts_with(root)));
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut by_root = BTreeMap::<PathBuf, Originals>::new();
    for (root, original) in found {
        let outermost = by_root.keys().next_back().filter(|last| root.starts_with(last)).cloned().unwrap_or(root);
        let originals = by_root.entry(outermost).or_default();
        originals.conversations += 1;
        originals.folders.extend(original.transcript.file.parent().map(PathBuf::from));
        originals.bases.insert(original.place.dir().into());
    }
    Ok(by_root)
}

pub fn text(cx: &Context, by_root: &BTreeMap<PathBuf, Originals>) -> String {
    let bases: BTreeSet<_> = by_root.values().flat_map(|it| &it.bases).map(|base| cx.short(base)).collect();
    if bases.is_empty() {
        return String::new();
    }
    let bases = Vec::from_iter(bases).join(" and ");
    let mut text = format!("\nThese folders are gone, and their history is still in {bases}. To erase it:\n");
    for (root, originals) in by_root {
        let size = ui::size(originals.folders.iter().map(|folder| Footprint::of(folder).bytes).sum());
        let conversations = count(originals.conversations, "conversation");
        text += &format!("  claudebox --forget {}  # {conversations}, {size}\n", ui::quote(root));
    }
    text + "If one was only renamed, fetch its history in the new folder: claudebox --adopt OLD_PATH\n"
}
