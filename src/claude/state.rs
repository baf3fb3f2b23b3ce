//! `.claude.json`: which keys are the user's, which a project's, and which the file's own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::json::{Json, Object, child, put};
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};

const LIMIT: u64 = 512 << 20;
pub const SERVERS: &str = "mcpServers";
const PROJECTS: &str = "projects";
/// The paths at which each GitHub repository has been seen.
const CHECKOUTS: &str = "githubRepoPaths";
const STARTED: &str = "firstStartTime";
/// Ours, for a file that claudebox starts. Claude takes a file that has [`STARTED`] for an old install's.
const STARTED_BY_US: &str = "firstStartByClaudebox";
const TRUST: &str = "hasTrustDialogAccepted";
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
pub struct State<'a>(Object<'a>);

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

    /// The `projects` entries, by path.
    pub fn projects(&self) -> Object<'a> {
        self.0.get(PROJECTS).cloned().and_then(|mut projects| projects.open().map(std::mem::take)).unwrap_or_default()
    }

    /// Removes every mention of the paths that `is_erased` picks, and returns those paths.
    pub fn remove_projects(&mut self, is_erased: impl Fn(&str) -> bool) -> Vec<String> {
        let mut erased = BTreeSet::new();
        let mut stays = |path: &String| {
            if is_erased(path) {
                erased.insert(path.clone());
            }
            !erased.contains(path)
        };
        if let Some(projects) = self.0.get_mut(PROJECTS).and_then(Json::open) {
            projects.retain(|path, _| stays(path));
        }
        if let Some(repositories) = self.0.get_mut(CHECKOUTS).and_then(Json::open) {
            repositories.retain(|_, list| {
                let Ok(mut paths) = serde_json::from_str::<Vec<String>>(&list.text()) else { return true };
                let before = paths.len();
                paths.retain(&mut stays);
                *list = Json::Texts(paths.clone());
                paths.len() == before || !paths.is_empty()
            });
        }
        erased.into_iter().collect()
    }

    /// The local servers of `entry` whose names this file's entry for `path` gives to other servers.
    pub fn clashing_servers(&mut self, path: &str, entry: Json) -> Vec<String> {
        let servers = |mut entry: Json| {
            let servers = entry.open()?.get_mut(SERVERS)?.open()?.iter();
            Some(servers.map(|(name, server)| (name.clone(), digest(&[Some(server)]))).collect::<IndexMap<_, _>>())
        };
        let Some(mut incoming) = servers(entry).filter(|servers| !servers.is_empty()) else { return Vec::new() };
        let existing = child(&mut self.0, PROJECTS).and_then(|projects| servers(projects.get(path)?.clone()));
        let existing = existing.unwrap_or_default();
        incoming.retain(|name, server| existing.get(name).is_some_and(|other| other != server));
        incoming.into_keys().collect()
    }

    /// Removes each part of the entry for `path` that has its digest in `outdated`, and says whether there was any.
    pub fn remove_outdated(&mut self, path: &str, outdated: &EntryDigests) -> bool {
        let entry = child(&mut self.0, PROJECTS).and_then(|projects| projects.get_mut(path));
        let is_outdated = |name: &str, digest: &str| outdated.get(name).is_some_and(|it| it == digest);
        !outdated.is_empty() && entry.is_some_and(|entry| remove_parts(entry, is_outdated))
    }

    /// Adds what this file's entry for `path` lacks, and says whether there was any such thing.
    pub fn add_project(&mut self, path: &str, entry: Json<'a>) -> bool {
        let Some(projects) = child(&mut self.0, PROJECTS) else { return false };
        match projects.get_mut(path) {
            Some(existing) => fill(existing, entry),
            None => {
                projects.insert(path.into(), entry);
                true
            }
        }
    }
}

/// A digest of each value in a project's entry, and of each of its local servers.
pub type EntryDigests = BTreeMap<String, String>;

pub fn entry_digests(mut entry: Json) -> EntryDigests {
    let mut digests = EntryDigests::new();
    remove_parts(&mut entry, |name, digest| {
        digests.insert(name.into(), digest.into());
        false
    });
    digests
}

pub fn lacks_a_server(entry: Json, of: Json) -> bool {
    let own = entry_digests(entry);
    entry_digests(of).keys().any(|name| name.starts_with(SERVERS) && !own.contains_key(name))
}

/// The entry, less each part that is as it was `before`.
pub fn changes_in<'a>(mut entry: Json<'a>, before: &EntryDigests) -> Json<'a> {
    remove_parts(&mut entry, |name, digest| before.get(name).is_some_and(|it| it == digest));
    entry
}

/// Offers `is_removed` the name and digest of each value and each server, and returns whether it picked any.
fn remove_parts(entry: &mut Json, mut is_removed: impl FnMut(&str, &str) -> bool) -> bool {
    let Some(entry) = entry.open() else { return false };
    let mut removed =
        entry.extract_if(.., |key, value| key != SERVERS && is_removed(key, &digest(&[Some(value)]))).count();
    if let Some(servers) = entry.get_mut(SERVERS).and_then(Json::open) {
        let is_picked =
            |name: &String, server: &mut Json| is_removed(&format!("{SERVERS}.{name}"), &digest(&[Some(server)]));
        removed += servers.extract_if(.., is_picked).count();
    }
    removed > 0
}

/// Takes the servers whose text is picked out of a state file or a project's entry, and returns their names.
pub fn take_servers_if(holder: &mut Json, is_picked: impl Fn(&str) -> bool) -> Vec<String> {
    let Some(servers) = holder.open().and_then(|holder| holder.get_mut(SERVERS)?.open()) else { return Vec::new() };
    servers.extract_if(.., |_, server| is_picked(&server.text())).map(|(name, _)| name).collect()
}

/// An entry that holds nothing but the trust flag, if `entry` has it set.
pub fn trust_only(mut entry: Json<'_>) -> Option<Json<'_>> {
    let trusted = entry.open()?.get(TRUST)?.text() == "true";
    trusted.then(|| Json::Object([(TRUST.into(), Json::Raw(RawValue::TRUE))].into()))
}

/// Adds to a project's entry what it lacks of `source`, and returns whether there was any such thing.
fn fill<'a>(entry: &mut Json<'a>, mut source: Json<'a>) -> bool {
    let (Some(entry), Some(source)) = (entry.open(), source.open()) else { return false };
    let mut added = false;
    for (key, value) in source {
        // Claude fills an entry with defaults on first use, so no trust and an empty list count as lacking too.
        let is_lacking = entry.get(key).is_none_or(|present| match (&*present.text(), &*value.text()) {
            ("false", "true") => key == TRUST,
            (present, offered) => present == "[]" && offered != "[]",
        });
        if is_lacking {
            entry.insert(key.clone(), value.clone());
            added = true;
        } else if key == SERVERS
            && let (Some(servers), Some(offered)) = (child(entry, key), value.open())
        {
            let before = servers.len();
            for (name, server) in offered.drain(..) {
                servers.entry(name).or_insert(server);
            }
            added |= servers.len() > before;
        }
    }
    added
}

fn digest(values: &[Option<&Json>]) -> String {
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
