//! Keeping Anthropic's keys and tokens out of a backup, wherever in the set-up someone has pasted one.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::claude::entries::LOGIN_KEY;
use crate::claude::json::Object;
use crate::claude::state::API_KEY;

/// Takes a key's place. With no value there, Claude would fall back to another login.
pub const PLACEHOLDER: &str = "sk-ant-left-out-of-the-backup";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{6,}").expect("the pattern is valid"));

/// `None` if `content` has no key.
pub fn masked(content: &[u8]) -> Option<Vec<u8>> {
    if KEY.is_match(content) { Some(KEY.replace_all(content, PLACEHOLDER.as_bytes()).into()) } else { None }
}

/// People who switch accounts by hand keep copies of the login and the state file under names of their own.
pub fn is_a_login(content: &[u8]) -> bool {
    serde_json::from_slice::<Object>(content).is_ok_and(|it| it.contains_key(LOGIN_KEY) || it.contains_key(API_KEY))
}

pub fn was_masked(content: &[u8]) -> bool {
    memchr::memmem::find(content, PLACEHOLDER.as_bytes()).is_some()
}
