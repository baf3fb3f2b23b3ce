//! Every conversation in the store and in the bases that it uses, and the one that an id names.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::transcript::{self, Transcript};
use crate::claude::{self, Base, folder, records, turns};
use crate::failure::Failure;
use crate::model::Account;
use crate::os::path::{expand, resolve};
use crate::os::workers;
use crate::resolve::Resolver;
use crate::store::trash::TrashEntry;
use crate::store::{Instance, InstanceKey, Store};

/// A config dir that can hold conversations.
pub enum Place {
    /// An instance in the trash counts too, if a launch would bring it back.
    Instance(Box<Instance>),
    Base(InstanceKey),
}

impl Place {
    pub fn dir(&self) -> &Path {
        match self {
            Self::Instance(instance) => &instance.dir,
            Self::Base(key) => key.base.dir(),
        }
    }

    pub fn instance(&self) -> Option<&Instance> {
        if let Self::Instance(instance) = self { Some(instance) } else { None }
    }
}

/// The default base, and those that the config, the variable or one of these instances names. Then the
/// accounts' own folders, in which Claude runs under `--plain`.
pub fn bases<'i>(
    store: &Store,
    resolver: &Resolver,
    instances: impl Iterator<Item = &'i Instance>,
    accounts: Vec<Account>,
) -> Vec<InstanceKey> {
    let recorded = instances.filter(|it| store.has_same_home(it)).map(|it| it.record.key.spelling.clone());
    let variable = resolver.env.path(claude::CONFIG_DIR).map(|dir| expand(&dir, &store.home));
    let spellings: BTreeSet<_> =
        resolver.config.bases().chain(variable).chain(recorded).filter(|dir| dir.is_absolute()).collect();
    let custom =
        spellings.into_iter().filter(|dir| !store.encloses(dir)).map(|dir| InstanceKey::usual(Base::custom(&dir), dir));
    let accounts = accounts.into_iter().map(|it| InstanceKey::usual(Base::custom(&it.dir), it.dir));
    let default = InstanceKey::usual(Base::default_in(&store.home), PathBuf::new());
    chain!([default], custom, accounts).unique_by(|key| resolve(key.base.dir())).collect()
}

/// One file of a conversation.
#[derive(Clone)]
pub struct TranscriptCopy {
    pub transcript: Transcript,
    pub place: Arc<Place>,
}

impl TranscriptCopy {
    /// The folder in which the conversation would be resumed. `None` for a file that holds no turn.
    pub fn cwd(&self, finder: &mut folder::Finder) -> io::Result<Option<PathBuf>> {
        let origin = records::origin(&self.transcript.file)?;
        Ok(origin.and_then(|origin| self.transcript.resumed_in(&origin.cwd, finder).into_iter().next()))
    }
}

/// The files that share an id, the latest first. There are several if a copy has gone on by itself.
#[derive(Clone)]
pub struct Conversation(pub Vec<TranscriptCopy>);

impl Conversation {
    pub fn id(&self) -> &str {
        self.0.first().and_then(|version| version.transcript.id()).unwrap_or_default()
    }

    /// Sorts the files, and leaves out a base's original if the usual instance has an unchanged copy. A copy keeps its
    /// source's mtime.
    pub fn of(mut versions: Vec<TranscriptCopy>) -> Self {
        versions.sort_by_key(|version| {
            let is_live = version.place.instance().map(|instance| TrashEntry::at(&instance.dir).is_none());
            Reverse((version.transcript.modified, is_live))
        });
        versions.dedup_by(|later, kept| {
            let is_in_usual = kept.place.instance().is_none_or(|instance| instance.record.key.name.is_none());
            later.transcript.modified == kept.transcript.modified && later.place.instance().is_none() && is_in_usual
        });
        Self(versions)
    }
}

/// The conversations in these places, the latest first, and what could not be listed.
pub fn conversations(places: Vec<Place>) -> (Vec<Conversation>, Vec<io::Error>) {
    let (all, errors) = all_copies(places);
    let mut all: Vec<_> = all.into_iter().map(|copies| Conversation::of(copies.0)).collect();
    all.sort_by_key(|conversation| Reverse(conversation.0.first().map(|latest| latest.transcript.modified)));
    (all, errors)
}

/// As [`conversations`], but in no order, and with the originals that [`Conversation::of`] leaves out.
pub fn all_copies(places: Vec<Place>) -> (Vec<Conversation>, Vec<io::Error>) {
    let listed = workers::map(&places, |place| transcript::conversations_in(place.dir()));
    let mut by_id = IndexMap::<String, Vec<TranscriptCopy>>::new();
    let mut errors = Vec::new();
    for (place, transcripts) in places.into_iter().map(Arc::new).zip(listed) {
        let (transcripts, unlisted): (Vec<_>, Vec<_>) = transcripts.into_iter().partition_result();
        errors.extend(unlisted);
        for transcript in transcripts {
            let versions = by_id.entry(transcript.id().unwrap_or_default().into()).or_default();
            versions.push(TranscriptCopy { transcript, place: Arc::clone(&place) });
        }
    }
    (by_id.into_values().map(Conversation).collect(), errors)
}

/// Fails unless exactly one of `conversations` has an id that starts with `start`.
pub fn by_id(mut conversations: Vec<Conversation>, start: &str) -> Result<Conversation, Failure> {
    const MOST_LISTED: usize = 20;
    let wanted = start.to_ascii_lowercase();
    conversations.retain(|it| !wanted.is_empty() && it.id().to_ascii_lowercase().starts_with(&wanted));
    match conversations.len() {
        0 => {
            Err(Failure::general(format!("no conversation has the id `{start}`")).hint("`claudebox --find` lists them"))
        }
        1 => Ok(conversations.remove(0)),
        count => {
            let mut listed: Vec<_> = conversations.iter().take(MOST_LISTED).map(id_and_title).collect();
            if count > MOST_LISTED {
                listed.push(format!("and {} more", count - MOST_LISTED));
            }
            let message = format!("{count} conversations have an id that starts with `{start}`: {}", listed.join(", "));
            Err(Failure::general(message).hint("give more of the id"))
        }
    }
}

fn id_and_title(conversation: &Conversation) -> String {
    const TITLE_LENGTH: usize = 30;
    let title = match turns::title(&conversation.0[0].transcript.file) {
        Ok(title) => title.chars().take(TITLE_LENGTH).collect(),
        Err(e) => e.kind().to_string(),
    };
    format!("{} ({title})", conversation.id())
}
