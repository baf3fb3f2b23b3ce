//! Where a file goes when the destination may have a version of it already.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use super::rewrite::Rewriter;
use crate::claude::reader::Reader;
use crate::model::digest;
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::inventory::{SizeAndTime, size_and_time};

/// What happens where both sides have a plain file, and neither version just continues the other.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// The source's is added as `NAME.from-<label>.EXT`.
    KeepBoth,
    /// For the files that Claude keeps beside a conversation, and for caches.
    LaterWins,
}

/// The path that is to hold a plain file, and what is there now. `common` is the last version that both sides have had,
/// which gives way to the other side's. `label` is the source's, and `planned` has the source of each earlier copy by
/// its destination.
pub fn place_file(
    from: &Path,
    to: &Path,
    clash: Clash,
    common: Option<SizeAndTime>,
    label: &str,
    planned: &HashMap<PathBuf, PathBuf>,
) -> io::Result<(PathBuf, Placement)> {
    let is_in = |other: &Path| matches!(compare_bytes(from, other), Ok(Overlap::Contained));
    if let Some(original) = original_name(to).filter(|it| is_in(it) && !planned.contains_key(it)) {
        return Ok((original, Placement::Known));
    }
    let mut target = to.to_owned();
    let mut attempt = 0;
    loop {
        let placement = match planned.get(&target) {
            Some(other) if clash == Clash::KeepBoth => is_in(other).then_some(Placement::Known),
            _ => place_at(from, &target, clash, common)?,
        };
        if let Some(placement) = placement {
            return Ok((target, placement));
        }
        attempt += 1;
        target = second_name(to, label, attempt);
    }
}

/// `None` if `target` has another version, which is to stay.
fn place_at(from: &Path, target: &Path, clash: Clash, common: Option<SizeAndTime>) -> io::Result<Option<Placement>> {
    let Some(existing) = fs_err::metadata(target).optional()? else { return Ok(Some(Placement::New)) };
    let offered = fs_err::metadata(from)?;
    let is_known = match compare_bytes(from, target)? {
        _ if common == Some(size_and_time(&offered)) => true,
        _ if common == Some(size_and_time(&existing)) => false,
        Overlap::Contained => true,
        Overlap::Extends => false,
        Overlap::Differs if clash == Clash::LaterWins => offered.modified()? <= existing.modified()?,
        Overlap::Differs => return Ok(None),
    };
    Ok(Some(if is_known { Placement::Known } else { Placement::replacing(existing) }))
}

/// `NAME.from-<label>.EXT`, with a number from the second attempt on.
pub fn second_name(file: &Path, label: &str, attempt: usize) -> PathBuf {
    let number = if attempt > 1 { format!("-{attempt}") } else { String::new() };
    file.with_extension(format!("from-{label}{number}")).with_added_extension(file.extension().unwrap_or_default())
}

/// `NAME.EXT` for `NAME.from-<label>.EXT`. A file that returns to where it came from must not become a third copy.
pub fn original_name(file: &Path) -> Option<PathBuf> {
    let (stem, _) = path::name(file).rsplit_once(".from-")?;
    Some(file.with_file_name(stem).with_added_extension(file.extension()?))
}

enum Overlap {
    /// The destination starts with all of the source.
    Contained,
    /// The source starts with all of the destination, and goes on.
    Extends,
    Differs,
}

fn compare_bytes(source: &Path, destination: &Path) -> io::Result<Overlap> {
    let mut source = BufReader::new(fs::open(source)?.0);
    let mut destination = BufReader::new(fs::open(destination)?.0);
    loop {
        let source_bytes = source.fill_buf()?;
        let destination_bytes = destination.fill_buf()?;
        let length = source_bytes.len().min(destination_bytes.len());
        if length == 0 {
            return Ok(if source_bytes.is_empty() { Overlap::Contained } else { Overlap::Extends });
        }
        if source_bytes[..length] != destination_bytes[..length] {
            return Ok(Overlap::Differs);
        }
        source.consume(length);
        destination.consume(length);
    }
}

pub enum Placement {
    New,
    /// The source has all that the destination has, and more.
    Replaces(Box<Replaced>),
    /// The destination has all that the source has.
    Known,
}

impl Placement {
    pub fn replacing(metadata: Metadata) -> Self {
        Self::Replaces(Replaced { metadata, own_lines: HashSet::new() }.into())
    }
}

pub struct Replaced {
    pub metadata: Metadata,
    /// The digests of the lines without a `uuid` that only the destination has.
    pub own_lines: HashSet<u64>,
}

/// What a transcript holds, by digest.
struct Digests {
    /// The records that have a `uuid`, in order.
    records: IndexSet<u64>,
    /// The other whole lines, such as titles and rewind points.
    other_lines: HashSet<u64>,
    metadata: Metadata,
}

/// Compares the transcript `from` with `to`, and if they have diverged, with the fork that it would become.
/// `original` is the transcript whose id the records of `from` carry.
pub fn place_transcript(
    from: &Path,
    mut to: PathBuf,
    original: Option<PathBuf>,
    rewriter: &Rewriter,
) -> io::Result<(PathBuf, Placement)> {
    let original = original.filter(|original| is_fork(from, original) && !to.exists() && original.exists());
    if original.is_none() && !fs::exists(&to)? {
        return Ok((to, Placement::New));
    }
    let source = Digests::of(from, Some(rewriter))?;
    // A fork that goes back to where it came from is nothing new there.
    if let Some(original) = original
        && source.records.is_subset(&Digests::of(&original, None)?.records)
    {
        return Ok((original, Placement::Known));
    }
    while let Some(existing) = Digests::of(&to, None).optional()? {
        match (source.records.difference(&existing.records).next(), existing.records.is_subset(&source.records)) {
            (Some(&first), false) => to = fork(&to, first),
            (None, false) => return Ok((to, Placement::Known)),
            (None, true) if source.other_lines.is_subset(&existing.other_lines) => return Ok((to, Placement::Known)),
            (_, true) => {
                let replaced =
                    Replaced { metadata: existing.metadata, own_lines: &existing.other_lines - &source.other_lines };
                return Ok((to, Placement::Replaces(replaced.into())));
            }
        }
    }
    Ok((to, Placement::New))
}

pub fn has_every_turn(transcript: &Path, of: &Path) -> io::Result<bool> {
    Ok(Digests::of(of, None)?.records.is_subset(&Digests::of(transcript, None)?.records))
}

impl Digests {
    /// With a rewriter, the digests are those that the file's copy would have.
    fn of(file: &Path, rewriter: Option<&Rewriter>) -> io::Result<Self> {
        let mut reader = Reader::open(file)?;
        let mut records = IndexSet::new();
        let mut other_lines = HashSet::new();
        while let Some(line) = reader.next_line()? {
            if let Some(uuid) = line.whole(line.uuid) {
                // The names of forks on disk are made from this digest, quotes included.
                records.insert(digest(format!("\"{uuid}\"").as_bytes()));
            } else if line.bytes.ends_with(b"\n") {
                let rewritten = rewriter.map(|rewriter| rewriter.record(line.bytes).into_bytes());
                other_lines.insert(digest(rewritten.as_deref().unwrap_or(line.bytes)));
            }
        }
        Ok(Self { records, other_lines, metadata: reader.metadata().clone() })
    }
}

/// The name for a diverged version of `transcript`. The name stays the same while that version grows, and its last four
/// bytes are the [`family`] of `transcript`.
fn fork(transcript: &Path, first_difference: u64) -> PathBuf {
    let name = Sha256::new_with_prefix(path::name(transcript));
    let own = name.chain_update(first_difference.to_be_bytes()).finalize();
    let family = family(transcript);
    let id = uuid::Builder::from_random_bytes(std::array::from_fn(|i| if i < 12 { own[i] } else { family[i - 12] }));
    transcript.with_file_name(format!("{}.jsonl", id.into_uuid()))
}

/// Whether the name of `transcript` was made for a diverged version of `original`.
pub fn is_fork(transcript: &Path, original: &Path) -> bool {
    path::name(transcript).ends_with(&format!("{}.jsonl", hex::encode(family(original))))
}

/// Four bytes that the names of all forks of `transcript` end in.
fn family(transcript: &Path) -> [u8; 4] {
    (digest(path::name(transcript).as_bytes()) as u32).to_be_bytes()
}
