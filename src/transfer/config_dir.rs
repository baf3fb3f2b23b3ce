//! One end of a copy.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history_index::ProjectIndex;
use super::prompts;
use crate::catalog::belongings;
use crate::claude::Base;
use crate::claude::entries::PER_CONVERSATION;
use crate::claude::records::{self, Prompt};
use crate::model::Account;
use crate::os::path::rebase;
use crate::store::inventory::{self, Entry};
use crate::store::{Instance, InstanceKey, Store, Taken};
use crate::user_state::servers;

#[derive(Clone)]
pub struct ConfigDir {
    /// Where its files are now.
    pub dir: PathBuf,
    pub state_file: PathBuf,
    /// The path by which Claude knows it, and which its transcripts therefore name.
    pub known_as: PathBuf,
    /// Marks its version of a file where both versions are kept.
    pub label: String,
    /// The root of the one project whose history it holds.
    pub root: Option<PathBuf>,
    /// The base that its links lead to, unless it is a base.
    pub base: Option<PathBuf>,
    /// The file for the user-scope servers that only its project has. A base has none.
    pub private_servers: Option<PathBuf>,
    /// False for a backup. Its links would lead nowhere, or anywhere, on another machine.
    pub has_links: bool,
    /// Files and folders in it that no copy is to take. With a transcript goes all that belongs to it.
    pub withheld: Vec<PathBuf>,
    /// Where the prompts, plans and settings of the project to be copied are, if they have been indexed.
    pub index: Option<Arc<ProjectIndex>>,
    /// What the other end of the copy has taken from it before, and is not to get again.
    pub taken: Arc<Taken>,
    /// The task lists in it that the project to be copied uses by name.
    pub task_lists: Vec<PathBuf>,
}

impl ConfigDir {
    pub fn base(base: &Base) -> Self {
        let dir = base.dir().to_owned();
        Self {
            known_as: dir.clone(),
            dir,
            state_file: base.state_file(),
            label: "base".into(),
            root: None,
            base: None,
            private_servers: None,
            has_links: true,
            withheld: Vec::new(),
            index: None,
            taken: Arc::default(),
            task_lists: Vec::new(),
        }
    }

    /// A place in a backup that is being written. It holds nothing, so a plan lists all that there is to copy.
    pub fn empty() -> Self {
        let nowhere = Self::base(&Base::Custom("/dev/null".into()));
        Self { has_links: false, private_servers: Some(servers::aside_in(&nowhere.dir)), ..nowhere }
    }

    pub fn base_of(key: &InstanceKey) -> Self {
        Self { known_as: key.base_as_spelled(), ..Self::base(&key.base) }
    }

    /// An account's own folder, which has links to `base`.
    pub fn account(account: &Account, base: &Base) -> Self {
        Self { base: Some(base.dir().into()), ..Self::base(&Base::Custom(account.dir.clone())) }
    }

    pub fn instance(store: &Store, instance: &Instance) -> Self {
        let here = store.instance_dir(instance.id);
        // In a home that was copied, the transcripts still name the old one.
        let in_its_home = instance.record.home().and_then(|home| rebase(&here, &store.home, home));
        Self {
            state_file: instance.state_file(),
            known_as: in_its_home.unwrap_or(here),
            label: instance.id.to_string(),
            root: Some(instance.root.clone()),
            base: Some(instance.base().dir().into()),
            private_servers: Some(servers::private_file(instance)),
            ..Self::base(&Base::Custom(instance.dir.clone()))
        }
    }

    pub fn inventory(&self) -> io::Result<Vec<Entry>> {
        inventory::of(&self.dir, self.base.as_deref())
    }

    /// What this config dir keeps outside `projects/` for these conversations and for no other, but for their prompts.
    pub fn belongings(&self, transcripts: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        let ids: HashSet<_> =
            transcripts.iter().filter_map(|it| records::conversation_id(it)).map(String::from).collect();
        let is_theirs = |prompt: &Prompt| prompt.conversation().is_some_and(|id| ids.contains(&id));
        let mut found = prompts::pastes_of_only(&self.dir, is_theirs)?;
        found.extend(belongings::named_by_id(&self.dir, &PER_CONVERSATION, &ids)?);
        found.extend(belongings::plans_of_only(&self.dir, transcripts)?);
        Ok(found)
    }

    pub fn is_above_root(&self, path: &Path) -> bool {
        self.root.as_ref().and_then(|root| root.parent()).is_some_and(|parent| parent.starts_with(path))
    }
}
