//! Who began a conversation, and who is logged in.

use std::io;
use std::path::Path;

use super::reader::{Escaped, LineKind, Reader};
use super::state::StateFile;

/// One person can be in several organisations, each with a login of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LoginId {
    account_uuid: String,
    organization_uuid: Option<String>,
}

impl LoginId {
    /// Older versions of Claude, and launches with no profile, record none.
    pub fn that_began(transcript: &Path) -> io::Result<Option<Self>> {
        Reader::open(transcript)?.find_map("\"session-owner\"", |line| {
            if line.kind != LineKind::Owner {
                return None;
            }
            let account_uuid = line.whole(line.account)?;
            Some(Self { account_uuid, organization_uuid: line.organization.map(Escaped::decode) })
        })
    }

    /// The login whose profile is in a state file.
    pub fn in_state_file(file: &Path) -> io::Result<Option<Self>> {
        let file = StateFile::read(file)?;
        let state = file.parse()?;
        let organization_uuid = state.profile_field("organizationUuid");
        Ok(state.profile_field("accountUuid").map(|account_uuid| Self { account_uuid, organization_uuid }))
    }

    /// An organisation that only one side has recorded is no difference.
    pub fn matches(&self, other: &Self) -> bool {
        let organizations = self.organization_uuid.as_ref().zip(other.organization_uuid.as_ref());
        self.account_uuid == other.account_uuid && organizations.is_none_or(|(a, b)| a == b)
    }
}
