//! Applying copy plans to a backup, which is whole only once it has its manifest.

use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::keys;
use super::manifest::{self, BackupPart, FORMAT, Limits, MANIFEST, Manifest, SetupManifest};
use crate::claude::entries::{PROMPTS, STATE};
use crate::claude::state::{State, StateFile};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::progress::Progress;
use crate::transfer::copy_plan::{CopyPlan, Payload};
use crate::transfer::prompts;
use crate::user_state::servers;

/// On transcripts, this takes three fifths of the time of gzip's usual level 6, for an archive that is a tenth larger.
const LEVEL: Compression = Compression::new(2);

pub struct Writer<'a> {
    tar: tar::Builder<GzEncoder<&'a mut dyn Write>>,
    /// A folder with room for a long prompt history.
    spool_dir: PathBuf,
    parts: Vec<BackupPart>,
    pub setup: Option<SetupManifest>,
    /// The files that went in as they are, though they may hold a key.
    pub may_hold_keys: Vec<PathBuf>,
    limits: Limits,
    now: SystemTime,
    progress: &'a dyn Progress,
}

impl<'a> Writer<'a> {
    pub fn new(output: &'a mut dyn Write, spool_dir: PathBuf, now: SystemTime, progress: &'a dyn Progress) -> Self {
        let tar = tar::Builder::new(GzEncoder::new(output, LEVEL));
        Self {
            tar,
            spool_dir,
            parts: Vec::new(),
            setup: None,
            may_hold_keys: Vec::new(),
            limits: Limits::default(),
            now,
            progress,
        }
    }

    /// Adds the plan's files as they are, but for those with keys. Their paths are rewritten by the restore, which
    /// knows the new ones.
    pub fn add(&mut self, mut part: BackupPart, plan: &mut CopyPlan) -> io::Result<()> {
        self.may_hold_keys.extend(keys::leave_out(plan)?);
        part.folder = manifest::folder_name(self.parts.len() + 1, &part.root).into();

        let mut state = State::default();
        let mut text = Vec::new();
        for (path, entry) in &plan.project_entries.lacking {
            state.add_project(path, serde_json::from_str(entry)?);
        }
        state.write_to(&mut text)?;
        self.add_file(&part.folder.join(STATE), &text, 0o600)?;
        if plan.adds_servers
            && let Some(file) = &plan.from.private_servers
        {
            let all = StateFile::read(file)?.parse()?.servers_as_text()?;
            let kept = keys::without_keyed_servers(&all, file, &mut plan.exceptions)?;
            self.add_file(&servers::aside_in(&part.folder), kept.as_bytes(), 0o600)?;
        }

        for copy in &plan.copies {
            // Claude's sweep may have taken it since.
            let Some((file, metadata)) = fs::open(&copy.from).optional()? else { continue };
            let name = path::rebase(&copy.to, &plan.to.dir, &part.folder).unwrap_or_default();
            let (modified, mode) = (metadata.modified()?, metadata.mode());
            match &copy.content {
                Payload::Merged(text) => self.append(&name, &text[..], text.len() as u64, modified, mode)?,
                _ => self.append(&name, file, metadata.len(), modified, mode)?,
            }
        }
        if let Some(new) = &plan.prompts {
            // A tar gives each size before the content.
            let mut spool = io::BufWriter::new(tempfile::spooled_tempfile_in(4 << 20, &self.spool_dir));
            new.each(&plan.rewriter, |_, line| prompts::write_line(&mut spool, line))?;
            let mut spool = spool.into_inner()?;
            let bytes = spool.stream_position()?;
            spool.rewind()?;
            self.append(&part.folder.join(PROMPTS), spool, bytes, self.now, 0o600)?;
        }
        self.parts.push(part);
        Ok(())
    }

    pub fn add_file(&mut self, name: &Path, content: &[u8], mode: u32) -> io::Result<()> {
        self.append(name, content, content.len() as u64, self.now, mode)
    }

    /// Takes the first `bytes` of the content, since Claude may be adding to it.
    fn append(&mut self, name: &Path, content: impl Read, bytes: u64, time: SystemTime, mode: u32) -> io::Result<()> {
        self.limits.add(bytes)?;
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes);
        header.set_mode(mode & 0o777);
        header.set_mtime(time.as_secs());
        header.set_uid(0);
        header.set_gid(0);
        self.append_exact_time(time)?;
        let mut content = self.progress.reading(content).take(bytes);
        self.tar.append_data(&mut header, name, &mut content)?;
        match content.limit() {
            0 => Ok(()),
            _ => Err(fs::error(name, ErrorKind::ResourceBusy, "shrank while it was being read; run this again")),
        }
    }

    /// A PAX record for the next file. Its own header has whole seconds only, and `--continue` takes the
    /// very latest conversation. `append_pax_extensions` would leave the record unnamed, which BusyBox refuses.
    fn append_exact_time(&mut self, time: Duration) -> io::Result<()> {
        // A record starts with its own length.
        let record = format!("40 mtime={:020}.{:09}\n", time.as_secs(), time.subsec_nanos());
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::XHeader);
        header.set_size(record.len() as u64);
        self.tar.append_data(&mut header, "PaxHeader", record.as_bytes())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let manifest = Manifest { format: FORMAT, parts: std::mem::take(&mut self.parts), setup: self.setup.take() };
        self.add_file(MANIFEST.as_ref(), &serde_json::to_vec_pretty(&manifest)?, 0o600)?;
        self.tar.into_inner()?.finish()?.flush()
    }
}
