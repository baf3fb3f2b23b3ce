//! Taking history away: an instance with all that it holds, or conversations that are past their time.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::Result;

use super::event::Event;
use super::hold::Hold;
use super::{claims, handover, receipts};
use crate::catalog::{Place, Sweep, Transcript, belongings, salvage};
use crate::claude::entries::{NAMED_BY_CONVERSATION, PER_CONVERSATION};
use crate::disposal::{self, Grounds};
use crate::os::fs;
use crate::os::lock::{Access, LockBudget};
use crate::resolve::Workspace;
use crate::store::trash::{Reason, TrashEntry};
use crate::store::{Instance, OUR_DIR, OpenConversations, Store};

/// For one that is in the trash already, only the reason changes.
pub fn trash(ws: Workspace, hold: Hold, reason: Reason) -> Result<Vec<Event>> {
    if let Some(instance) = undamaged(hold.dir)? {
        handover::check_done(ws, &instance)?;
        claims::note_departure(ws.store, &instance, reason == Reason::Removed)?;
    }
    if TrashEntry::at(hold.dir).is_some() {
        reason.record(hold.dir)?;
        return Ok(Vec::new());
    }
    hold.trash(reason)
}

pub fn delete(ws: Workspace, hold: Hold, grounds: Grounds) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    // An export has taken every conversation to the base, filed under the path where it goes on.
    if !matches!(grounds, Grounds::Copied(_))
        && let Some(instance) = undamaged(hold.dir)?
    {
        handover::check_done(ws, &instance)?;
        if matches!(grounds, Grounds::Expired) {
            match receipts::outlive(ws, &instance) {
                // Deleting is how the user makes room.
                Err(e) if fs::is_out_of_room(&e) => events.push(Event::warning(format_args!(
                    "--usage will no longer count all that {} cost: {e}",
                    instance.root.display()
                ))),
                kept => kept?,
            }
        }
        claims::note_departure(ws.store, &instance, false)?;
    }
    events.extend(hold.delete(grounds)?);
    Ok(events)
}

/// An instance with a damaged record can still be taken away. One whose record a failing disk hides must wait.
fn undamaged(dir: &Path) -> Result<Option<Instance>> {
    match Instance::load(dir) {
        Err(e) if !salvage::is_damage(&e) => Err(e),
        loaded => Ok(loaded.ok()),
    }
}

/// One project's conversations in one config dir that are older than the period that was chosen for them.
pub struct Overdue {
    pub place: Arc<Place>,
    pub root: PathBuf,
    /// The instance that keeps what they cost.
    pub billed_to: Option<Instance>,
    pub sweep: Sweep,
    pub transcripts: Vec<Transcript>,
}

impl Overdue {
    /// What Claude's own sweep would take, which leaves memory, prompts and our receipts. The transcripts come last, since a second run
    /// goes by them.
    pub fn files(&self, store: &Store) -> io::Result<Vec<PathBuf>> {
        let top = self.place.dir();
        let transcripts: Vec<_> = self.transcripts.iter().map(|transcript| transcript.file.clone()).collect();
        let ids: HashSet<_> = self.transcripts.iter().filter_map(Transcript::id).map(String::from).collect();
        let mut files = belongings::named_by_id(top, &[&PER_CONVERSATION[..], &NAMED_BY_CONVERSATION].concat(), &ids)?;
        files.extend(belongings::plans_of_only(top, &transcripts)?);
        files.extend(transcripts.iter().map(|transcript| transcript.with_extension("")));
        files.retain(|file| {
            !file.starts_with(top.join(OUR_DIR))
                && disposal::link_above(top, file).is_none()
                && self.grounds(store).check(store, file).is_ok()
        });
        Ok([files, transcripts].concat())
    }

    /// Leaves out the conversations that have been opened since they were judged.
    pub fn delete(&mut self, ws: Workspace) -> Result<()> {
        let store = ws.store;
        let place = Arc::clone(&self.place);
        let (_hold, open) = match place.instance() {
            Some(instance) => {
                let hold = Hold::take(store, &instance.dir, &LockBudget::none())?;
                if hold.is_none() || store.is_in_use_now(&instance.dir)? {
                    self.transcripts.clear();
                    return Ok(());
                }
                handover::check_done(ws, instance)?;
                (hold, OpenConversations::of(store, instance)?)
            }
            None => (None, OpenConversations::in_base(store, place.dir())?),
        };
        let grounds = self.grounds(store);
        self.transcripts
            .retain(|it| matches!(open.includes(&it.file), Ok(false)) && grounds.check(store, &it.file).is_ok());
        if !self.transcripts.is_empty() {
            // An adopted instance's receipts are not counted, so it cannot keep one for a base.
            let billed_to =
                self.billed_to.clone().filter(|it| it.dir == place.dir() || !TrashEntry::is_adopted(&it.dir));
            let holder = billed_to.map_or_else(|| receipts::holder_without_instance(ws, &self.root), Ok)?;
            self.transcripts.iter().try_for_each(|transcript| receipts::before_deleting(&transcript.file, &holder))?;
        }
        let _no_backup_reads = store.lock_history(Access::Exclusive, &store.budget)?;
        Ok(self.files(store)?.iter().try_for_each(|file| disposal::delete_in(store, place.dir(), file, grounds))?)
    }

    fn grounds(&self, store: &Store) -> Grounds<'static> {
        Grounds::WrittenBefore(store.now.checked_sub(self.sweep.after).unwrap_or(UNIX_EPOCH))
    }
}
