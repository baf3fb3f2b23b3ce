//! Who began a conversation, and who is logged in.

use std::io;
use std::path::Path;

use serde::Deserialize;

use super::records;
use super::state::StateFile;
use crate::os::lines::Lines;

/// One person can be in several organisations, each with a login of its own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoginId {
    account_uuid: String,
    organization_uuid: Option<String>,
}

impl LoginId {
    /// Older versions of Claude, and launches with no profile, record none.
    pub fn that_began(transcript: &Path) -> io::Result<Option<Self>> {
        #[derive(Deserialize)]
        #[serde(tag = "type", rename_all = "kebab-case")]
        enum OwnerRecord {
            SessionOwner(LoginId),
        }
        let mut lines = Lines::open(transcript)?;
        let kind = memchr::memmem::Finder::new(b"\"session-owner\"");
        while let Some(line) = lines.read()? {
            if let Some(OwnerRecord::SessionOwner(login)) = kind.find(line).and_then(|_| records::parse(line)) {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }

    /// The login whose profile is in a state file.
    pub fn in_state_file(file: &Path) -> io::Result<Option<Self>> {
        let file = StateFile::read(file)?;
        let state = file.parse()?;
        let organization_uuid = state.profile_field("organizationUuid");
        Ok(state.profile_field("accountUuid").map(|account_uuid| Self { account_uuid, organization_uuid }))
    }

    pub fn matches(&self, other: &Self) -> bool {
        let organizations = self.organization_uuid.as_ref().zip(other.organization_uuid.as_ref());
        self.account_uuid == other.account_uuid && organizations.is_none_or(|(ours, theirs)| ours == theirs)
    }
}
