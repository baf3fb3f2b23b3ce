//! Reading and saving `.claude.json`, and which keys are the user's, which a project's, and which the file's own.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::claude::json::{Json, Object, child, put};
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};

const LIMIT: u64 = 512 << 20;
pub const SERVERS: &str = "mcpServers";
pub(super) const PROJECTS: &str = "projects";
/// The paths at which each GitHub repository has been seen.
pub(super) const CHECKOUTS: &str = "githubRepoPaths";
const STARTED: &str = "firstStartTime";
/// Ours, for a file that claudebox starts. Claude takes a file that has [`STARTED`] for an old install's.
const STARTED_BY_US: &str = "firstStartByClaudebox";
pub const API_KEY: &str = "primaryApiKey";
const PROFILE: &str = "oauthAccount";
const ACCOUNT: [&str; 3] = [PROFILE, API_KEY, "customApiKeyResponses"];

/// `/logout` resets this, though it is no part of the account.
pub const ONBOARDED: &str = "hasCompletedOnboarding";

/// What else Claude keeps about the account and its organisation, and drops at a logout.
fn is_about_account(key: &str) -> bool {
    matches!(key, "clientDataCacheSlots" | "managedSettingsNoticeSeenOrg" | "lowerAutoWindowAskedOf")
        || key.starts_with("additionalModel")
}

/// Any cache may have been fetched for the account.
fn is_cache(key: &str) -> bool {
    key.starts_with("cached") || key.ends_with("Cache")
}

fn is_per_project(key: &str) -> bool {
    matches!(key, PROJECTS | CHECKOUTS)
}

/// Counters, caches and ids. Releases keep adding user-wide keys, so every key that is not listed is taken for one.
fn is_local(key: &str) -> bool {
    matches!(key, "numStartups" | "promptQueueUseCount" | "userID" | "machineID")
        || ["tip", "firstStart"].iter().any(|start| key.starts_with(start))
        || key.ends_with("Usage")
        || is_cache(key)
}

/// A piece of user-wide state that moves as one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Key(String),
    Server(String),
    Account,
}

impl Unit {
    pub fn belongs_to_account(&self) -> bool {
        matches!(self, Self::Account) || matches!(self, Self::Key(key) if is_about_account(key))
    }
}

/// The bytes of a state file, which may be missing.
#[derive(Clone)]
pub struct StateFile {
    pub path: PathBuf,
    pub metadata: Option<Metadata>,
    bytes: Vec<u8>,
}

impl StateFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        let (bytes, metadata) = fs::read_with_metadata(path, LIMIT).optional()?.unzip();
        Ok(Self { path: path.into(), metadata, bytes: bytes.unwrap_or_default() })
    }

    pub fn parse(&self) -> io::Result<State<'_>> {
        if self.metadata.is_none() {
            return Ok(State::default());
        }
        State::parse(fs::without_bom(&self.bytes)).map_err(|cause| fs::error(&self.path, ErrorKind::InvalidData, cause))
    }

    /// Goes by the bytes, so that it works on a torn file too.
    pub fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.metadata.as_ref()?.modified().ok()
    }
}

#[derive(Clone, Default)]
pub struct State<'a>(pub(super) Object<'a>);

impl<'a> State<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        // serde's own message may quote the text, which holds secrets.
        let cause = |e: serde_json::Error| format!("not a whole JSON object (line {})", e.line());
        let mut object: Object = serde_json::from_slice(bytes).map_err(cause)?;
        if object.get_mut(SERVERS).is_some_and(|servers| servers.open().is_none()) {
            return Err(format!("`{SERVERS}` is not an object"));
        }
        Ok(Self(object))
    }

    /// Replaces the file at `path`. Where Claude may run, the caller holds its lock.
    #[expect(clippy::disallowed_methods, reason = "the caller has read the file, and keeps what it must")]
    pub fn save(&self, path: &Path) -> io::Result<Metadata> {
        let mut draft = Draft::revise(path)?;
        self.write_to(&mut draft)?;
        draft.replace()
    }

    pub fn write_to(&self, writer: impl Write) -> io::Result<()> {
        Ok(serde_json::to_writer_pretty(writer, &self.0)?)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whoever starts a file writes this once, so another value means that the file was started afresh.
    pub fn started(&self) -> Option<String> {
        Some(self.0.get(STARTED_BY_US).or(self.0.get(STARTED))?.text().trim_matches('"').into())
    }

    pub fn start(&mut self, now: SystemTime) {
        self.0.insert(STARTED_BY_US.into(), Json::Text(humantime::format_rfc3339_micros(now).to_string()));
    }

    /// A copy that knows of no project.
    pub fn without_projects(&self) -> Self {
        Self(self.0.iter().filter(|(key, _)| !is_per_project(key)).map(|(k, v)| (k.clone(), v.clone())).collect())
    }

    pub fn without_api_key(mut self) -> Self {
        self.0.shift_remove(API_KEY);
        self
    }

    pub fn has_api_key(&self) -> bool {
        self.0.contains_key(API_KEY)
    }

    /// For showing Claude that there is a key, without the key.
    pub fn with_api_key_masked(mut self) -> Self {
        if let Some(key) = self.0.get_mut(API_KEY) {
            *key = Json::Text("sk-ant-api03-masked".into());
        }
        self
    }

    pub fn profile_field(&self, field: &str) -> Option<String> {
        serde_json::from_str(&self.0.get(PROFILE)?.clone().open()?.get(field)?.text()).ok()
    }

    pub fn account_id(&self) -> Option<String> {
        self.profile_field("accountUuid").or_else(|| self.profile_field("emailAddress"))
    }

    /// A digest of who is logged in and with which key. Unlike the account as a whole, it stays the same
    /// when Claude refreshes the profile. `None` when logged out.
    pub fn login(&self) -> Option<String> {
        let is_logged_in = self.0.contains_key(PROFILE) || self.has_api_key();
        is_logged_in.then(|| digest(&[self.0.get(API_KEY), self.account_id().map(Json::Text).as_ref()]))
    }

    pub fn is_onboarded(&self) -> bool {
        self.0.get(ONBOARDED).is_some_and(|flag| flag.text() == "true")
    }

    /// Replaces every cache with those of `other`.
    pub fn take_caches(&mut self, other: &Self) {
        self.0.retain(|key, _| !is_cache(key));
        self.0.extend(other.0.iter().filter(|(key, _)| is_cache(key)).map(|(key, value)| (key.clone(), value.clone())));
    }

    /// Drops the units that `keep` turns down.
    pub fn retain(&mut self, keep: impl Fn(&Unit) -> bool) {
        for unit in self.units().keys().filter(|unit| !keep(unit)) {
            self.take_over(unit, &Self::default());
        }
    }

    /// Moves the user-scope MCP servers into a state of their own.
    pub fn take_servers(&mut self) -> Self {
        Self(self.0.shift_remove_entry(SERVERS).into_iter().collect())
    }

    /// The text of a state file that has only its user-scope servers.
    pub fn servers_as_text(mut self) -> io::Result<String> {
        Ok(serde_json::to_string_pretty(&self.take_servers().0)?)
    }

    fn servers(&self) -> Option<&Object<'a>> {
        if let Json::Object(servers) = self.0.get(SERVERS)? { Some(servers) } else { None }
    }

    fn shared_keys(&self) -> impl Iterator<Item = (&String, &Json<'a>)> {
        self.0.iter().filter(|(key, _)| !is_per_project(key) && !is_local(key) && *key != SERVERS)
    }

    /// Every user-wide unit, with a digest of its value that ignores formatting.
    pub fn units(&self) -> IndexMap<Unit, String> {
        let keys = self.shared_keys().filter(|(key, _)| !ACCOUNT.contains(&key.as_str()));
        let keys = keys.map(|(key, value)| (Unit::Key(key.clone()), digest(&[Some(value)])));
        let servers = self.servers().into_iter().flatten();
        let servers = servers.map(|(name, value)| (Unit::Server(name.clone()), digest(&[Some(value)])));
        let account = ACCOUNT.map(|key| self.0.get(key));
        let account = account.iter().any(Option::is_some).then(|| (Unit::Account, digest(&account)));
        keys.chain(servers).chain(account).collect()
    }

    /// A quick number that stays the same while only counters, caches and projects change.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.started().hash(&mut hasher);
        for (key, value) in self.shared_keys() {
            (key, value.text()).hash(&mut hasher);
        }
        for (name, server) in self.servers().into_iter().flatten() {
            (SERVERS, name, server.text()).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Makes `unit` what it is in `other`, which may be absent.
    pub fn take_over(&mut self, unit: &Unit, other: &Self) {
        match unit {
            Unit::Key(key) => put(&mut self.0, key, other.0.get(key)),
            Unit::Account => ACCOUNT.iter().for_each(|&key| put(&mut self.0, key, other.0.get(key))),
            Unit::Server(name) => {
                if let Some(servers) = child(&mut self.0, SERVERS) {
                    put(servers, name, other.servers().and_then(|others| others.get(name)));
                }
            }
        }
    }
}

pub(super) fn digest(values: &[Option<&Json>]) -> String {
    let mut hasher = Sha256::new();
    for value in values {
        let text = value.map(Json::text).unwrap_or_default();
        // A parsed value takes many times the memory of its text, so a large one is taken as written.
        let parsed = if text.len() < 1 << 16 { serde_json::from_str::<serde_json::Value>(&text).ok() } else { None };
        hasher.update(parsed.map(|value| value.to_string()).as_deref().unwrap_or(&text));
        hasher.update([0]);
    }
    hex::encode(&hasher.finalize()[..16])
}
