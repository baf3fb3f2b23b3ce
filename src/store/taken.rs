//! What an instance has taken from the bases, in `.claudebox/taken.json`. By this, only a change there is taken again.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::instance::Instance;
use super::inventory::{SizeAndTime, size_and_time};
use crate::os::draft;
use crate::os::fs::{self, Optional};

const FILE: &str = "taken.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Taken {
    /// Each file by its absolute path, as it was when it was taken.
    files: BTreeMap<String, SizeAndTime>,
}

impl Taken {
    /// Without the record, everything is compared again, which adds nothing twice.
    pub fn of(instance: &Instance) -> io::Result<Self> {
        let read = fs::read_with_metadata(&instance.our_file(FILE), 256 << 20).optional()?;
        Ok(read.and_then(|(bytes, _)| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub fn save(&self, instance: &Instance) -> io::Result<()> {
        draft::write(&instance.our_file(FILE), &serde_json::to_vec(self)?)
    }

    pub fn add(&mut self, file: &Path, metadata: &std::fs::Metadata) {
        self.files.insert(file.to_string_lossy().into(), size_and_time(metadata));
    }
}
