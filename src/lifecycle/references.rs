//! Files outside the store that name a path inside an instance, and so break when it goes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::claude::Base;
use crate::claude::entries::{SETTINGS, chrome_manifests};
use crate::model::Id;
use crate::os::fs;
use crate::store::Store;

pub struct Reference {
    pub file: PathBuf,
    pub instance: Id,
    pub is_chrome_manifest: bool,
}

pub fn find(store: &Store, base: &Base) -> Vec<Reference> {
    let prefix = format!("{}/", store.instances_dir().display());
    let in_file = |(file, is_chrome_manifest): (PathBuf, bool)| {
        let text = String::from_utf8_lossy(&fs::read_small(&file).unwrap_or_default()).into_owned();
        let ids: BTreeSet<_> = text.split(&prefix).skip(1).filter_map(|rest| Id::parse(rest.get(..16)?)).collect();
        ids.into_iter().map(move |instance| Reference { file: file.clone(), instance, is_chrome_manifest })
    };
    let manifests = chrome_manifests(&store.home).map(|file| (file, true));
    manifests.chain([(base.dir().join(SETTINGS), false)]).flat_map(in_file).collect()
}

impl Reference {
    pub fn fix(&self, base: &Base) -> String {
        if self.is_chrome_manifest {
            "run `claudebox --plain --chrome` once, which points Chrome's manifest at the base".into()
        } else {
            format!("in that file, put {} in place of the instance's path", base.dir().display())
        }
    }
}
