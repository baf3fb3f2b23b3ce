//! Keeping keys out of a backup. Outside the history, one of Anthropic's is masked wherever it stands, and so is the
//! value of a credential variable. A script can spell a key in any way, so one that names such a variable is also listed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::claude::credentials::{HELPER_KEY, SECRETS};
use crate::claude::entries::{Kind, LOGIN_KEY};
use crate::claude::json::{Json, Object};
use crate::claude::state::{self, API_KEY};
use crate::os::fs::{self, Optional};
use crate::os::path;
use crate::store::inventory;
use crate::transfer::{CopyPlan, Report};

/// A file is read whole, to look for keys and paths in it.
pub const LARGEST: u64 = 64 << 20;

/// Takes a key's place. With no value there, Claude would fall back to another login.
pub const PLACEHOLDER: &str = "sk-ant-left-out-of-the-backup";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{6,}").expect("the pattern is valid"));

/// A credential variable and its value, in JSON, TOML or a shell.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"["']?\s*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)')"#;
    let bare = r#"=([\w+/=-]{8,}[\w+/=.-]*)(?:[\s";]|$)"#;
    Regex::new(&format!(r"(?-u)\b(?:{})(?:{quoted}|{bare})", SECRETS.join("|"))).expect("the pattern is valid")
});

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{}|{HELPER_KEY}", SECRETS.join("|"))).expect("the pattern is valid"));

fn is_settings(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "json" || extension == "toml")
}

/// `None` if `content` has no key that can be masked.
pub fn masked(content: &[u8]) -> Option<Vec<u8>> {
    let without_keys = KEY.replace_all(content, PLACEHOLDER.as_bytes());
    let mask = |found: &Captures| {
        // `${NAME}` and `op://vault/key` only say where a key is.
        let is_a_reference = |value: &[u8]| value.starts_with(b"$") || value.starts_with(b"op://");
        let value = found.iter().skip(1).flatten().find(|value| !is_a_reference(value.as_bytes()));
        let Some(value) = value else { return found[0].to_vec() };
        let whole = found.get_match();
        [&without_keys[whole.start()..value.start()], PLACEHOLDER.as_bytes(), &without_keys[value.end()..whole.end()]]
            .concat()
    };
    let masked = SETTING.replace_all(&without_keys, mask);
    if *masked == *content { None } else { Some(masked.into()) }
}

/// Whether `file` may still hold a key once it has been masked.
pub fn may_hold_a_key(file: &Path, content: &[u8]) -> bool {
    let rest = if is_settings(file) { SETTING.replace_all(content, b"") } else { content.into() };
    MENTION.is_match(&rest) || path::name(file).starts_with(".env")
}

/// Takes the local servers and the project's own files that hold a key or a login out of `plan`, and names them.
/// Masked, they would clash with their originals at a restore. Returns the files that stay in and may hold a key.
pub(super) fn leave_out(plan: &mut CopyPlan) -> io::Result<Vec<PathBuf>> {
    let CopyPlan { from, project_entries, copies, exceptions, .. } = plan;
    for entry in project_entries.lacking.values_mut() {
        *entry = without_keyed_servers(entry, &from.state_file, exceptions)?;
    }
    let is_own_file = |file: &Path| {
        let top = file.strip_prefix(&from.dir).ok().and_then(|inside| inside.iter().next());
        top.is_some_and(|top| inventory::kind(top) != Kind::History)
    };
    let mut doubtful = Vec::new();
    for copy in std::mem::take(copies) {
        if is_own_file(&copy.from) && copy.bytes <= LARGEST {
            let Some((content, _)) = fs::read_with_metadata(&copy.from, LARGEST).optional()? else { continue };
            if is_a_login(&content) || masked(&content).is_some() {
                exceptions.left.push((copy.from, "it holds an API key or a login; copy it by hand"));
                continue;
            } else if may_hold_a_key(&copy.from, &content) {
                doubtful.push(copy.from.clone());
            }
        }
        copies.push(copy);
    }
    Ok(doubtful)
}

/// `holder` is the text of `state_file`, or of a project's entry in it.
pub(super) fn without_keyed_servers(holder: &str, state_file: &Path, report: &mut Report) -> io::Result<String> {
    let mut holder: Json = serde_json::from_str(holder)?;
    for name in state::take_servers_if(&mut holder, |server| masked(server.as_bytes()).is_some()) {
        let mut what = state_file.as_os_str().to_owned();
        what.push(format!(", the MCP server {name}"));
        report.left.push((PathBuf::from(what), "it holds an API key; add it again after a restore"));
    }
    Ok(holder.text().into())
}

/// People who switch accounts by hand keep copies of the login and the state file under names of their own.
pub fn is_a_login(content: &[u8]) -> bool {
    serde_json::from_slice::<Object>(content).is_ok_and(|it| it.contains_key(LOGIN_KEY) || it.contains_key(API_KEY))
}

pub fn was_masked(content: &[u8]) -> bool {
    memchr::memmem::find(content, PLACEHOLDER.as_bytes()).is_some()
}
