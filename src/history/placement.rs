//! Where a transcript goes when the destination may have a version of it already.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use super::Run;
use super::plans::note_plan;
use super::rewrite::Edited;
use crate::claude::records::{self, Lines, Record};
use crate::os::fs::Optional;
use crate::os::path;

pub enum Placement {
    New,
    /// The source has all the records that the destination has, and more.
    Replaces(Box<Replaced>),
    Known,
}

pub struct Replaced {
    pub metadata: Metadata,
    /// The digests of the lines without a `uuid` that only the destination has.
    pub own_lines: HashSet<u64>,
}

/// What a transcript holds, by digest.
struct Index {
    /// The records that have a `uuid`, in order.
    records: IndexSet<u64>,
    /// The other whole lines, such as titles and rewind points.
    loose: HashSet<u64>,
    metadata: Metadata,
}

impl Run<'_> {
    /// Compares `source` with `target`, and if they have diverged, with the fork that it would become.
    /// `original` is the transcript whose id the records of `source` carry.
    pub(super) fn place(
        &mut self,
        source: &Path,
        mut target: PathBuf,
        original: Option<PathBuf>,
    ) -> io::Result<(PathBuf, Placement)> {
        let original = original.filter(|original| is_fork(source, original) && !target.exists() && original.exists());
        if !target.exists() && original.is_none() {
            return Ok((target, Placement::New));
        }
        let theirs = self.index(source, true)?;
        // A fork that goes back to where it came from is nothing new there.
        if let Some(original) = original
            && theirs.records.is_subset(&self.index(&original, false)?.records)
        {
            return Ok((original, Placement::Known));
        }
        while let Some(ours) = self.index(&target, false).optional()? {
            match (theirs.records.difference(&ours.records).next(), ours.records.is_subset(&theirs.records)) {
                (Some(&first), false) => target = fork(&target, first),
                (None, false) => return Ok((target, Placement::Known)),
                (None, true) if theirs.loose.is_subset(&ours.loose) => return Ok((target, Placement::Known)),
                (_, true) => {
                    let replaced = Replaced { metadata: ours.metadata, own_lines: &ours.loose - &theirs.loose };
                    return Ok((target, Placement::Replaces(replaced.into())));
                }
            }
        }
        Ok((target, Placement::New))
    }

    fn index(&mut self, file: &Path, is_source: bool) -> io::Result<Index> {
        let mut lines = Lines::open(file)?;
        let mut index = Index { records: IndexSet::new(), loose: HashSet::new(), metadata: lines.metadata.clone() };
        while let Some(line) = lines.read()? {
            if is_source {
                note_plan(line, &mut self.plans);
            }
            if let Some(uuid) = records::parse::<Record>(line).and_then(|record| record.uuid) {
                index.records.insert(digest(uuid.get().as_bytes()));
            } else if line.ends_with(b"\n") {
                let mut copy = Vec::new();
                if is_source { self.rewriter.record(line) } else { Edited::new(line) }.write_to(&mut copy)?;
                index.loose.insert(digest(&copy));
            }
        }
        Ok(index)
    }
}

/// The name for a diverged version. It stays the same while that version grows, and its last bytes
/// say what it is a fork of.
fn fork(transcript: &Path, first_difference: u64) -> PathBuf {
    let name = Sha256::new_with_prefix(path::name(transcript));
    let (own, family) = (name.chain_update(first_difference.to_be_bytes()).finalize(), family(transcript));
    let id = uuid::Builder::from_random_bytes(std::array::from_fn(|i| if i < 12 { own[i] } else { family[i - 12] }));
    transcript.with_file_name(format!("{}.jsonl", id.into_uuid()))
}

fn is_fork(transcript: &Path, original: &Path) -> bool {
    path::name(transcript).ends_with(&format!("{}.jsonl", hex::encode(family(original))))
}

fn family(transcript: &Path) -> [u8; 4] {
    (digest(path::name(transcript).as_bytes()) as u32).to_be_bytes()
}

pub fn digest(bytes: &[u8]) -> u64 {
    let hash = Sha256::digest(bytes);
    u64::from_be_bytes(std::array::from_fn(|i| hash[i]))
}
