//! Who each named account is logged in as, and who it was when it was first used. A browser that is signed in as
//! another client makes a new login someone else's, and Claude says nothing.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::claude::Base;
use crate::claude::state::StateFile;
use crate::model::{Account, short_digest};
use crate::os::{draft, fs};
use crate::store::Store;

/// One person in one organisation, which is the party that pays.
#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    id: String,
    organization: Option<String>,
    email: Option<String>,
    organization_name: Option<String>,
}

impl Person {
    /// `None` while the config dir has no profile, as after a logout.
    pub fn logged_in_at(folder: &Base) -> io::Result<Option<Self>> {
        let file = StateFile::read(&folder.state_file())?;
        let state = file.parse()?;
        Ok(state.account_id().map(|id| Self {
            id,
            organization: state.profile_field("organizationUuid"),
            email: state.profile_field("emailAddress"),
            organization_name: state.profile_field("organizationName"),
        }))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id && self.organization.as_ref().zip(other.organization.as_ref()).is_none_or(|(a, b)| a == b)
    }

    /// With the organisation, where the address alone would not tell this one from `other`.
    pub fn name_beside(&self, other: Option<&Self>) -> String {
        let name = self.email.as_ref().unwrap_or(&self.id);
        match self.organization_name.as_ref().or(self.organization.as_ref()) {
            Some(organization) if other.is_some_and(|it| it.email == self.email) => format!("{name} in {organization}"),
            _ => name.clone(),
        }
    }

    /// A damaged record counts as none, and is written again.
    pub fn remembered(store: &Store, account: &Account) -> Option<Self> {
        fs::read_json(&record(store, account)).ok()?
    }

    pub fn remember(&self, store: &Store, account: &Account) -> io::Result<()> {
        store.create()?;
        fs::create_private_dir(&store.bases_dir())?;
        draft::write_json(&record(store, account), self)
    }
}

/// It is kept in the store, since the account's folder may be the user's own.
pub fn record(store: &Store, account: &Account) -> PathBuf {
    let key = [b"person at ", account.dir.as_os_str().as_encoded_bytes()].concat();
    store.bases_dir().join(format!("{}.json", short_digest(&key)))
}
