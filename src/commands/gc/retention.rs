//! The conversations that have outlived a `cleanupPeriodDays` that somebody chose.
//!
//! Plain Claude applies the period to every project at each start. Under claudebox it sees one instance, so idle
//! instances and the originals in a base would keep their conversations for ever.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::catalog::{self, Conversation, Place, Sweep, SweepSources, TranscriptCopy};
use crate::claude::entries::SETTINGS;
use crate::claude::folder::Finder;
use crate::claude::settings::DAY;
use crate::claude::turns;
use crate::disposal;
use crate::lifecycle::discard::Overdue;
use crate::os::fs::{self, Optional};
use crate::ownership::conversations::Attribution;
use crate::ownership::{Status, Survey};
use crate::store::{Instance, OpenConversations};

/// Grouped by config dir, project and period. A conversation is overdue only once all its copies are, since
/// plain Claude would have had one file, with the latest turn's time.
pub fn overdue(attribution: &mut Attribution, conversations: &[Conversation]) -> io::Result<Vec<Overdue>> {
    let mut judge = Judge::new(attribution)?;
    let mut groups = BTreeMap::<_, Overdue>::new();
    for conversation in conversations {
        for (copy, root, sweep) in judge.overdue_copies(conversation)?.unwrap_or_default() {
            let group = groups.entry((copy.place.dir(), root.clone(), sweep.after)).or_insert_with(|| Overdue {
                place: copy.place.clone(),
                billed_to: copy.place.instance().or_else(|| instance_at(&judge.attribution.survey, &root)).cloned(),
                root,
                sweep,
                transcripts: Vec::new(),
            });
            group.transcripts.push(copy.transcript.clone());
        }
    }
    Ok(groups.into_values().collect())
}

/// Every conversation of the live instances and the bases, with all its copies. What is out of reach stays.
pub fn all_conversations(survey: &Survey) -> io::Result<Vec<Conversation>> {
    let mut places = survey.places();
    places.retain(|place| !place.instance().is_some_and(Instance::is_in_trash));
    places.extend(survey.bases()?.into_iter().map(Place::Base));
    let (all, errors) = catalog::all_copies(places);
    errors.into_iter().find(|e| !fs::is_unusable(e)).map_or(Ok(all), Err)
}

fn instance_at<'s>(survey: &'s Survey, root: &Path) -> Option<&'s Instance> {
    survey.current().filter(|it| survey.root_now(it) == root).min_by_key(|it| it.record.key.name.is_some())
}

type OverdueCopy<'c> = (&'c TranscriptCopy, PathBuf, Sweep);

struct Judge<'j, 'a> {
    attribution: &'j mut Attribution<'a>,
    /// By the instance's folder. A damaged instance has none.
    statuses: HashMap<PathBuf, Status>,
    /// The roots whose settings cannot be seen from here, as on a disk that is not mounted, or after a rename.
    out_of_sight: Vec<PathBuf>,
    /// By config dir, root and working directory.
    periods: HashMap<(PathBuf, PathBuf, PathBuf), Option<Sweep>>,
    finder: Finder,
}

impl<'j, 'a> Judge<'j, 'a> {
    fn new(attribution: &'j mut Attribution<'a>) -> io::Result<Self> {
        let survey = &attribution.survey;
        let windows = survey.ws.store.open_windows()?;
        let (mut statuses, mut out_of_sight) = (HashMap::new(), Vec::new());
        for surveyed in survey.instances.iter().filter(|it| !it.instance.is_in_trash()) {
            match survey.status(surveyed, &windows) {
                Ok(Status::Offline | Status::Waiting | Status::Moved(_) | Status::OtherHost | Status::Foreign(_))
                | Err(_) => {
                    out_of_sight.extend(Some(surveyed.instance.root.clone()).filter(|root| !root.is_dir()));
                }
                Ok(status) => _ = statuses.insert(surveyed.instance.dir.clone(), status),
            }
        }
        Ok(Self { attribution, statuses, out_of_sight, periods: HashMap::new(), finder: Finder::default() })
    }

    /// The copies to delete now. `None` if any copy is still to be kept, or may be.
    fn overdue_copies<'c>(
        &mut self,
        Conversation(copies): &'c Conversation,
    ) -> io::Result<Option<Vec<OverdueCopy<'c>>>> {
        let store = self.attribution.survey.ws.store;
        let last_written = copies.iter().map(|copy| copy.transcript.modified).max().unwrap_or(store.now);
        if (Sweep { after: DAY }).keeps(last_written, store.now) {
            return Ok(None);
        }
        let holder = copies.iter().find_map(|copy| copy.place.instance());
        let mut overdue = Vec::new();
        for copy in copies {
            let root = match copy.place.instance().or(holder) {
                Some(holder) => Some(self.attribution.survey.root_now(holder)),
                None => self.attribution.root(copy),
            };
            let Some(root) = root.filter(|root| !self.out_of_sight.contains(root)) else { return Ok(None) };
            let sweep = match self.exceeded_period(copy, &root, last_written).optional() {
                // Claude deletes nothing either while it cannot use a settings file.
                Err(e) if fs::is_unusable(&e) => None,
                sweep => sweep?.flatten(),
            };
            let Some(sweep) = sweep else { return Ok(None) };
            let (open, is_idle) = match copy.place.instance() {
                Some(instance) => {
                    let Some(status) = self.statuses.get(&instance.dir) else { return Ok(None) };
                    // A lost instance goes to the trash whole, and one in use is swept by its own Claude.
                    let is_settled = instance.record.pending.is_empty() && instance.record.moves.is_empty();
                    (
                        OpenConversations::of(store, instance)?,
                        is_settled && ![Status::InUse, Status::Lost].contains(status),
                    )
                }
                None => (OpenConversations::in_base(store, copy.place.dir())?, true),
            };
            if open.includes(&copy.transcript.file)? {
                return Ok(None);
            }
            if is_idle && disposal::link_above(copy.place.dir(), &copy.transcript.file).is_none() {
                overdue.push((copy, root, sweep));
            }
        }
        for (copy, ..) in &overdue {
            let turns = [turns::first_turn(&copy.transcript.file)?, turns::last_turn(&copy.transcript.file)?];
            if turns.into_iter().flatten().any(|turn| turn.is_from_desktop) {
                return Ok(None);
            }
        }
        Ok(Some(overdue))
    }

    /// A worktree or a subfolder may have settings of its own, so the folder of the conversation has to agree.
    fn exceeded_period(
        &mut self,
        copy: &TranscriptCopy,
        root: &Path,
        last_written: SystemTime,
    ) -> io::Result<Option<Sweep>> {
        let now = self.attribution.survey.ws.store.now;
        let is_exceeded = |sweep: &Sweep| !sweep.keeps(last_written, now);
        if self.period(&copy.place, root, root)?.filter(is_exceeded).is_none() {
            return Ok(None);
        }
        let cwd = copy.cwd(&mut self.finder)?;
        Ok(self.period(&copy.place, root, cwd.as_deref().unwrap_or(root))?.filter(is_exceeded))
    }

    fn period(&mut self, place: &Place, root: &Path, cwd: &Path) -> io::Result<Option<Sweep>> {
        let unknown = match self.periods.entry((place.dir().into(), root.into(), cwd.into())) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(unknown) => unknown,
        };
        let rules = self.attribution.survey.ws.resolver.config.settings_for(root);
        // `--settings` and `--setting-sources` can give Claude any period.
        if rules.args().iter().any(|flag| flag.starts_with("--setting")) {
            return Ok(None);
        }
        let layers: Vec<_> = rules.layers().map(|layer| layer.value).collect();
        let sources = match place.instance() {
            Some(instance) => SweepSources::of(instance),
            None => SweepSources { user: place.dir().join(SETTINGS), policy_caches: vec![place.dir()] },
        };
        Ok(*unknown.insert(sources.chosen(&[root, cwd], &layers)?))
    }
}
