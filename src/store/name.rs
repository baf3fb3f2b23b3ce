//! The names of instances.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The name of a second instance. It is safe as it stands in a shell line.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
            && name.chars().count() <= 64;
        let rule = "a name is a letter or digit, then up to 63 letters, digits, `.`, `_` or `-`";
        valid.then_some(Self(name)).ok_or(rule)
    }
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl Name {
    pub fn temp() -> Self {
        Self(format!("temp-{:08x}", fastrand::u32(..)))
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
