//! Keeping Anthropic's keys and tokens out of a backup, wherever outside the history someone has pasted one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::claude::entries::{Kind, LOGIN_KEY};
use crate::claude::json::{Json, Object};
use crate::claude::state::{self, API_KEY};
use crate::os::fs;
use crate::store::inventory;
use crate::transfer::{CopyPlan, Report};

/// A file is read whole, to look for keys and paths in it.
pub const LARGEST: u64 = 64 << 20;

/// Takes a key's place. With no value there, Claude would fall back to another login.
pub const PLACEHOLDER: &str = "sk-ant-left-out-of-the-backup";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{6,}").expect("the pattern is valid"));

/// A gateway's key has no form of its own, so it goes by the variable that is set to it, in JSON, TOML or a shell.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u) \b (?:ANTHROPIC_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN)
        (?: ["']? \s* [:=] [\ \t]* (?: "([\w+/-] (?:[^"\\\n]|\\.)*)" | '([\w+/-] [^'\n]*)' )
          | = ([\w+/=-]{8,}[\w+/=.-]*) (?:[\s";]|$) )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// `None` if `content` has no key.
pub fn masked(content: &[u8]) -> Option<Vec<u8>> {
    let without_keys = KEY.replace_all(content, PLACEHOLDER.as_bytes());
    let masked = ASSIGNMENT.replace_all(&without_keys, |found: &Captures| {
        // An address, such as `op://vault/key`, only says where the key is.
        let value = found.iter().skip(1).flatten().find(|it| memchr::memmem::find(it.as_bytes(), b"://").is_none());
        let Some(value) = value else { return found[0].to_vec() };
        let whole = found.get_match();
        [&without_keys[whole.start()..value.start()], PLACEHOLDER.as_bytes(), &without_keys[value.end()..whole.end()]]
            .concat()
    });
    if *masked == *content { None } else { Some(masked.into()) }
}

/// Takes the local servers and the project's own files that hold a key or a login out of `plan`, and names them.
/// Masked, they would clash with their originals at a restore.
pub(super) fn leave_out(plan: &mut CopyPlan) -> io::Result<()> {
    let CopyPlan { from, project_entries, copies, exceptions, .. } = plan;
    for entry in project_entries.lacking.values_mut() {
        *entry = without_keyed_servers(entry, &from.state_file, exceptions)?;
    }
    let is_own_file = |file: &Path| {
        let top = file.strip_prefix(&from.dir).ok().and_then(|inside| inside.iter().next());
        top.is_some_and(|top| inventory::kind(top) != Kind::History)
    };
    // The copy itself reports a file that cannot be read.
    let holds_a_key = |file: &Path| {
        fs::read_with_metadata(file, LARGEST)
            .is_ok_and(|(content, _)| is_a_login(&content) || masked(&content).is_some())
    };
    let keyed = copies.extract_if(.., |copy| is_own_file(&copy.from) && holds_a_key(&copy.from));
    exceptions.left.extend(keyed.map(|copy| (copy.from, "it holds an API key or a login")));
    Ok(())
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
