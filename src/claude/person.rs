//! Who is logged in, and who began a conversation.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::reader::{Escaped, LineKind, Reader};
use super::state::StateFile;

/// One person in one organisation, which is the party that pays.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    id: String,
    organization: Option<String>,
    pub email: Option<String>,
    organization_name: Option<String>,
}

impl Person {
    /// Older versions of Claude, and launches with no profile, record none.
    pub fn that_began(transcript: &Path) -> io::Result<Option<Self>> {
        Reader::open(transcript)?.find_map("\"session-owner\"", |line| {
            if line.kind != LineKind::Owner {
                return None;
            }
            let organization = line.organization.map(Escaped::decode);
            Some(Self { id: line.whole(line.account)?, organization, ..Self::default() })
        })
    }

    /// `None` while the file has no profile, as after a logout.
    pub fn in_state_file(file: &Path) -> io::Result<Option<Self>> {
        let file = StateFile::read(file)?;
        let state = file.parse()?;
        Ok(state.account_id().map(|id| Self {
            id,
            organization: state.profile_field("organizationUuid"),
            email: state.profile_field("emailAddress"),
            organization_name: state.profile_field("organizationName"),
        }))
    }

    /// An organisation that only one side has recorded is no difference.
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
}
