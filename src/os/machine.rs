//! Telling this machine from others that share the same files.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Stored as `NAME` or `NAME#ID`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Machine {
    pub name: String,
    /// A digest of `/etc/machine-id`, which outlasts a change of name and is meant to stay private.
    pub id: Option<String>,
}

pub static THIS: LazyLock<Machine> = LazyLock::new(|| {
    // A Mac's name follows its network, so it cannot identify the machine.
    if cfg!(target_os = "macos") {
        return Machine { name: "macos".into(), id: None };
    }
    let name = nix::sys::utsname::uname().map(|system| system.nodename().to_string_lossy().into_owned());
    let id = super::fs::read_small("/etc/machine-id".as_ref()).ok().and_then(|id| digest_of_id(&id));
    Machine { name: name.unwrap_or_default(), id }
});

/// `None` unless `id` has the form of `/etc/machine-id`.
pub fn digest_of_id(id: &[u8]) -> Option<String> {
    let id = id.trim_ascii();
    (id.len() == 32).then(|| hex::encode(&Sha256::digest(id)[..8]))
}

/// As `pid:[4026531836]`; empty where there are no PID namespaces.
pub static PID_NAMESPACE: LazyLock<String> = LazyLock::new(|| {
    let link = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    link.to_string_lossy().into_owned()
});

impl Machine {
    pub fn is_this(&self) -> bool {
        match (&self.id, &THIS.id) {
            (Some(theirs), Some(ours)) => theirs == ours,
            _ => self.name == THIS.name,
        }
    }
}

impl From<String> for Machine {
    fn from(text: String) -> Self {
        match text.rsplit_once('#') {
            Some((name, id)) => Self { name: name.into(), id: Some(id.into()) },
            None => Self { name: text, id: None },
        }
    }
}

impl From<Machine> for String {
    fn from(Machine { name, id }: Machine) -> Self {
        id.map_or(name.clone(), |id| format!("{name}#{id}"))
    }
}
