//! Telling this machine from others that share the same files.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Stored as `NAME` or `NAME#ID`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Machine {
    pub name: String,
    /// A digest of the system's own id, which outlasts a change of name and is meant to stay private.
    pub id: Option<String>,
}

pub static THIS: LazyLock<Machine> = LazyLock::new(this_machine);

#[cfg(not(target_os = "macos"))]
fn this_machine() -> Machine {
    let name = nix::sys::utsname::uname().map(|system| system.nodename().to_string_lossy().into_owned());
    let id = super::fs::read_small("/etc/machine-id".as_ref()).ok().and_then(|id| digest_of_id(&id));
    Machine { name: name.unwrap_or_default(), id }
}

#[cfg(target_os = "macos")]
fn this_machine() -> Machine {
    let mut uuid = [0; 16];
    let wait = nix::libc::timespec { tv_sec: 1, tv_nsec: 0 };
    // SAFETY: it writes 16 bytes to `uuid`, and only reads `wait`.
    let status = unsafe { nix::libc::gethostuuid(uuid.as_mut_ptr(), &wait) };
    Machine::mac((status == 0).then_some(uuid))
}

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
    /// A Mac's own name follows its network, so all Macs are recorded under one. Up to version 0.2.0 that
    /// name was all, and such a record counts as local on every Mac.
    #[cfg(any(target_os = "macos", test))]
    fn mac(hardware_uuid: Option<[u8; 16]>) -> Self {
        Self { name: "macos".into(), id: hardware_uuid.and_then(|uuid| digest_of_id(hex::encode(uuid).as_bytes())) }
    }

    pub fn is_this(&self) -> bool {
        self.is_same_as(&THIS)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        match (&self.id, &other.id) {
            (Some(id), Some(other_id)) => id == other_id,
            _ => self.name == other.name,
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

#[test]
fn each_mac_is_a_machine_of_its_own_and_a_record_without_an_id_stays_local() {
    let mac = Machine::mac(Some([1; 16]));
    let is_local = |recorded: String| Machine::from(recorded).is_same_as(&mac);
    assert!(is_local(mac.clone().into()));
    assert!(!is_local(Machine::mac(Some([2; 16])).into()));
    assert!(is_local("macos".into()));
    assert!(!is_local("a-linux-host".into()));
}
