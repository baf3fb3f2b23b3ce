//! Every copy of one conversation: in any instance, in the trash, in a base or in an account's folder.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::plan::{Erasure, ForgetPlan};
use crate::catalog::{self, Conversation, Place, TranscriptCopy};
use crate::claude::records;
use crate::commands::leftovers;
use crate::ownership::Survey;
use crate::resolve::Workspace;
use crate::resolve::search::Reach;
use crate::store::receipts;
use crate::{lifecycle, transfer};

pub fn plan(ws: Workspace, start_of_id: &str) -> Result<ForgetPlan> {
    let mut plan = ForgetPlan::default();
    let survey = Survey::new(ws, Reach::Beside, [])?;
    plan.note_unreadable(&survey);
    let instances = || survey.instances.iter().map(|it| &it.instance);
    let in_instances = instances().map(|instance| Place::Instance(instance.clone().into()));
    let places: Vec<_> = in_instances.chain(survey.bases()?.into_iter().map(Place::Base)).collect();
    let mut dirs: Vec<PathBuf> = places.iter().map(|place| place.dir().into()).collect();
    for holder in ws.store.receipt_holders() {
        dirs.push(holder?.dir);
    }
    let (all, errors) = catalog::all_copies(places);
    plan.exceptions.failures.extend(errors);

    // Claude's sweep takes a transcript long before its prompts, so a whole id needs none.
    let id = if records::is_conversation_id(start_of_id) {
        start_of_id.to_ascii_lowercase()
    } else if let Some(id) = only_on_a_receipt(start_of_id, &all, &dirs)? {
        id
    } else {
        catalog::by_id(all.clone(), start_of_id)?.id().into()
    };
    let (copies, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| is_a_copy(it, &id));
    let ids: HashSet<String> = copies.iter().map(|it| it.id().into()).chain([id]).collect();
    let copies: Vec<_> = copies.into_iter().flat_map(|conversation| conversation.0).collect();
    for copy in &copies {
        lifecycle::check_closed(ws.store, copy)?;
    }

    for dir in &dirs {
        let here = copies.iter().filter(|copy| copy.place.dir() == dir);
        let transcripts: Vec<_> = here.map(|copy| copy.transcript.file.clone()).collect();
        plan.add_belongings(dir, &transcripts, &ids)?;
        plan.add_prompts(dir, |prompt| prompt.conversation().is_some_and(|id| ids.contains(&id)))?;
        // A folder of subagents and tool results can outlast the transcript beside it.
        for folder in catalog::folders(dir, |_| true)? {
            ids.iter().for_each(|id| plan.add_files(dir, folder.join(id)));
        }
        // The transcripts go last, since a second run goes by them.
        transcripts.into_iter().for_each(|transcript| plan.add_files(dir, transcript));
    }
    name_branches(&copies, &others, &mut plan)?;
    if !plan.erasures.is_empty() {
        plan.erasures.extend(leftovers::find(ws.store, instances()).into_iter().map(Erasure::Leftover));
    }
    Ok(plan)
}

/// `--usage` still lists a conversation that has been deleted, by the start of its id.
fn only_on_a_receipt(start: &str, all: &[Conversation], dirs: &[PathBuf]) -> io::Result<Option<String>> {
    let start = start.to_ascii_lowercase();
    let mut ids = HashSet::new();
    for dir in dirs {
        ids.extend(receipts::all_in(dir)?.into_iter().map(|it| it.conversation).filter(|id| id.starts_with(&start)));
    }
    let is_clear = ids.len() == 1 && !start.is_empty() && !all.iter().any(|it| it.id().starts_with(&start));
    Ok(if is_clear { ids.into_iter().next() } else { None })
}

/// Where two copies had both gone on, a merge has kept the second under a new id.
fn is_a_copy(conversation: &Conversation, id: &str) -> bool {
    let original = PathBuf::from(format!("{id}.jsonl"));
    conversation.id() == id || conversation.0.iter().any(|it| transfer::is_fork(&it.transcript.file, &original))
}

/// Claude's `/branch` and `--fork-session` begin a conversation of its own with the same turns, in whatever project it is now.
fn name_branches(copies: &[TranscriptCopy], others: &[Conversation], plan: &mut ForgetPlan) -> io::Result<()> {
    let mut first_turns = HashSet::new();
    for copy in copies {
        first_turns.extend(records::first_uuid(&copy.transcript.file)?);
    }
    for file in others.iter().flat_map(|other| &other.0).map(|version| &version.transcript.file) {
        match records::first_uuid(file) {
            Ok(Some(first)) if first_turns.contains(&first) => {
                plan.leave(file.clone(), "a conversation with an id of its own, which begins with the same turns");
            }
            Ok(_) => {}
            Err(_) => plan.leave(file.clone(), "it cannot be read, and may be a branch of this conversation"),
        }
    }
    Ok(())
}
