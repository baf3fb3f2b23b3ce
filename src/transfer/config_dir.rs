//! One end of a copy.

use std::path::{Path, PathBuf};

use crate::claude::Base;
use crate::claude::entries::AGENT_MEMORY;
use crate::os::path::rebase;
use crate::store::{Instance, Store, Which};

#[derive(Clone)]
pub struct ConfigDir {
    /// Where its files are now.
    pub dir: PathBuf,
    pub state_file: PathBuf,
    /// The path by which Claude knows it, and which its transcripts therefore name.
    pub known_as: PathBuf,
    /// Marks its version of a file where both versions are kept.
    pub label: String,
    /// An instance's root and base.
    pub instance_of: Option<(PathBuf, PathBuf)>,
    pub isolates_agent_memory: bool,
    /// False for a backup. Its links would lead nowhere, or anywhere, on another machine.
    pub has_links: bool,
}

impl ConfigDir {
    pub fn base(base: &Base) -> Self {
        let dir = base.dir().to_owned();
        Self {
            known_as: dir.clone(),
            dir,
            state_file: base.state_file(),
            label: "base".into(),
            instance_of: None,
            isolates_agent_memory: false,
            has_links: true,
        }
    }

    /// A place in a backup that is being written. It holds nothing, so a plan lists all that there is to copy.
    pub fn empty() -> Self {
        Self { has_links: false, ..Self::base(&Base::Custom("/dev/null".into())) }
    }

    pub fn base_of(which: &Which) -> Self {
        Self { known_as: which.base_as_spelled(), ..Self::base(&which.base) }
    }

    pub fn instance(store: &Store, instance: &Instance) -> Self {
        let here = store.instance_dir(instance.id);
        // In a home that was copied, the transcripts still name the old one.
        let in_its_home = instance.record.home().and_then(|home| rebase(&here, &store.home, home));
        Self {
            dir: instance.dir.clone(),
            state_file: instance.state_file(),
            known_as: in_its_home.unwrap_or(here),
            label: instance.id.to_string(),
            instance_of: Some((instance.root.clone(), instance.base().dir().into())),
            isolates_agent_memory: instance.record.rules.isolates(AGENT_MEMORY),
            has_links: true,
        }
    }

    pub fn is_above_root(&self, path: &Path) -> bool {
        self.instance_of.as_ref().and_then(|(root, _)| root.parent()).is_some_and(|parent| parent.starts_with(path))
    }
}
