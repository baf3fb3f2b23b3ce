//! Which conversation a launch goes back into. Unless it is named by its id or its file, Claude picks it only after the
//! account and the rules are set. So this lists each that Claude may pick.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::request::Request;
use crate::catalog::{self, Transcript};
use crate::claude::args::{self, Resumed};
use crate::claude::{folder, jobs, records, turns};
use crate::lifecycle::copies;
use crate::lifecycle::inbox::{self, Inbox};
use crate::os::path;
use crate::ownership::choose::Preparation;
use crate::ownership::route::Fork;
use crate::resolve::{PathMap, Target, Workspace};
use crate::transfer::Item;

/// A launch with `--resume` or `--continue`.
pub struct Resume<'a> {
    pub ws: Workspace<'a>,
    pub way: Resumed<'a>,
    pub request: &'a Request,
    pub cwd: &'a Path,
    pub preparation: &'a Preparation,
    pub fork: Option<&'a Fork>,
}

/// A conversation that the instance will have when Claude starts.
struct Conversation {
    /// Where it can be read now.
    transcript: Transcript,
    /// The folder of `projects/` that it will be in.
    folder: String,
}

impl Resume<'_> {
    /// The transcripts that Claude may open, or those that they are about to be copied from.
    pub fn candidates(&self, target: &Target) -> Result<Vec<Transcript>> {
        if let Some(copy) = self.fork.map(|fork| &fork.original).or(self.preparation.resumed.as_ref()) {
            return Ok(vec![copy.transcript.clone()]);
        }
        let transcripts = |all: Vec<Conversation>| all.into_iter().map(|it| it.transcript).collect_vec();
        Ok(match &self.way {
            Resumed::Id(id) => {
                self.preparation.recorded.iter().filter_map(|it| catalog::with_id(&it.dir, id).pop()).collect()
            }
            Resumed::File(file) => Vec::from_iter(Transcript::at(self.cwd.join(file))?),
            Resumed::Latest if args::worktree(&self.request.args).is_none() => self.latest(self.all(target)?)?,
            Resumed::Name(name) => with_title(&name.to_string_lossy(), transcripts(self.all(target)?))?,
            Resumed::Latest | Resumed::Picker => transcripts(self.all(target)?),
        })
    }

    /// Those in the instance and those that this launch is about to copy into it, the latest first. A copy keeps its
    /// mtime.
    fn all(&self, target: &Target) -> Result<Vec<Conversation>> {
        let Preparation { wanted, recorded, .. } = self.preparation;
        let renames = PathMap::new(wanted.record.unfollowed_renames());
        let mut all = Vec::new();
        for transcript in recorded.iter().flat_map(|instance| catalog::conversations_in(&instance.dir)) {
            let transcript = transcript?;
            all.push(Conversation { folder: renames.folder(transcript.folder_name()), transcript });
        }
        let inboxes = inbox::with_news(self.ws, target, wanted)?;
        let mut plans: Vec<_> = inboxes.iter().map(Inbox::plan_for_news).try_collect()?;
        for pending in &wanted.record.pending {
            plans.extend(copies::plans(self.ws, target, wanted, pending)?.into_iter().map(|(_, plan)| plan));
        }
        for copy in plans.into_iter().flat_map(|plan| plan.copies).filter(|copy| copy.item == Item::Conversation) {
            let folder = renames.folder(copy.to.parent().map_or("", path::name));
            all.extend(Transcript::at(copy.from)?.map(|transcript| Conversation { transcript, folder }));
        }
        all.sort_by_key(|conversation| Reverse(conversation.transcript.modified));
        Ok(all)
    }

    /// What `--continue` may take: the current folder's latest, up to the first that Claude is sure not to pass over.
    fn latest(&self, all: Vec<Conversation>) -> io::Result<Vec<Transcript>> {
        let instance = self.preparation.recorded.as_ref().unwrap_or(&self.preparation.wanted);
        let here = folder::name(self.cwd);
        let mut latest = Vec::new();
        for Conversation { transcript, .. } in all.into_iter().filter(|conversation| conversation.folder == here) {
            let Some(turn) = turns::first_turn(&transcript.file)? else { continue };
            // Claude passes over a background job while that runs. Some versions leave what `-p` began to another `-p`.
            let may_be_skipped = transcript.id().is_some_and(|id| jobs::has(&instance.dir, id))
                || (turn.is_scripted && !args::prints(&self.request.args));
            latest.push(transcript);
            if !may_be_skipped {
                break;
            }
        }
        Ok(latest)
    }

    /// From the paths in the candidates to those of today.
    pub fn moves_since(&self, target: &Target) -> PathMap {
        let Preparation { resumed, recorded, wanted, .. } = self.preparation;
        let holder = resumed.as_ref().and_then(|copy| copy.place.instance()).or(recorded.as_ref());
        let since_launch = holder.map(|holder| PathMap::of_instance(holder, Some(&target.project)));
        PathMap::new(wanted.record.seen.former_renames()).then(since_launch.unwrap_or_default())
    }
}

/// All of them if none has this title, since Claude then opens its list.
fn with_title(title: &str, all: Vec<Transcript>) -> io::Result<Vec<Transcript>> {
    let title = title.split_whitespace().join(" ").to_lowercase();
    let mut matching = Vec::new();
    for transcript in &all {
        if turns::title(&transcript.file)?.to_lowercase() == title {
            matching.push(transcript.clone());
        }
    }
    Ok(if matching.is_empty() { all } else { matching })
}

/// The folders that these conversations last ran in, by the paths of that time.
pub fn ran_in(transcripts: &[Transcript]) -> io::Result<Vec<PathBuf>> {
    let mut begun = Vec::new();
    for transcript in transcripts {
        begun.extend(records::origin(&transcript.file)?.map(|origin| (transcript, origin.cwd)));
    }
    let mut finder = folder::Finder::default();
    let distinct = begun.iter().unique_by(|(transcript, cwd)| (transcript.folder_name(), cwd));
    Ok(distinct.flat_map(|(transcript, cwd)| transcript.resumed_in(cwd, &mut finder)).unique().collect())
}
