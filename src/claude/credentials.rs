//! What Claude prefers to a stored login.

use std::path::Path;

use serde_json::Value;

use super::STORAGE_DIR;
use crate::os::fs;

/// Each sends a token or a key of its own, or selects another provider.
pub const VARIABLES: [&str; 15] = [
    AUTH_TOKEN,
    API_KEY,
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
    "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_GATEWAY",
];
/// The variables whose value is itself a secret with which Claude, or its provider's library, logs in.
pub const SECRETS: [&str; 22] = [
    AUTH_TOKEN,
    API_KEY,
    HEADERS,
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_ENVIRONMENT_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
    "AZURE_CLIENT_SECRET",
    "AZURE_PASSWORD",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_SESSION_ACCESS_TOKEN",
    "CLAUDE_TRUSTED_DEVICE_TOKEN",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "MCP_CLIENT_SECRET",
];
const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const API_KEY: &str = "ANTHROPIC_API_KEY";
pub const BASE_URL: &str = "ANTHROPIC_BASE_URL";
/// Lines of `Name: value`, which replace Claude's own headers.
pub const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

/// The setting that names a command which prints a key. An empty value turns it off.
pub const HELPER_KEY: &str = "apiKeyHelper";
/// The other settings that bear on who pays: the commands that fetch a cloud's credentials, and a required organisation.
pub const LOGIN_KEYS: [&str; 4] = ["awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "forceLoginOrgUUID"];
/// Where the profiles of Anthropic's other tools are kept.
pub const PROFILES_DIR: &str = "ANTHROPIC_CONFIG_DIR";

/// The variables that would displace a stored login, among those that `value_of` knows.
///
/// If any source has a key, [`BASE_URL`] is taken for that key's gateway and is listed too. Otherwise the stored login's
/// token would be sent to that gateway.
pub fn outranking(value_of: impl Fn(&str) -> Option<String>, has_key_elsewhere: bool) -> Vec<&'static str> {
    let is_set = |name: &str| value_of(name).is_some_and(|value| !value.is_empty());
    let mut found: Vec<_> = VARIABLES.into_iter().filter(|name| is_set(name)).collect();
    if value_of(HEADERS).is_some_and(|headers| headers.lines().any(is_credential_header)) {
        found.push(HEADERS);
    }
    if is_set(BASE_URL) && (has_key_elsewhere || found.iter().any(|name| is_gateway_key(name))) {
        found.push(BASE_URL);
    }
    found
}

/// Whether another party may pay without this variable. Besides the credentials, those are the variables that say where
/// a login is kept, where requests go, and which of a cloud's accounts is billed.
pub fn may_choose_payer(name: &str) -> bool {
    const STARTS: &str = "CLAUDE_CODE_USE_ ANTHROPIC_BEDROCK_ ANTHROPIC_VERTEX_ ANTHROPIC_FOUNDRY_ ANTHROPIC_AWS_ \
        ANTHROPIC_GOOGLE_ ANTHROPIC_IDENTITY_ ANTHROPIC_ORGANIZATION_ ANTHROPIC_WORKSPACE_ ANTHROPIC_SERVICE_ACCOUNT_ \
        AWS_ AZURE_ GOOGLE_ GCLOUD_ CLOUDSDK_";
    VARIABLES.contains(&name)
        || [BASE_URL, HEADERS, PROFILES_DIR, STORAGE_DIR].contains(&name)
        || STARTS.split(' ').any(|start| name.starts_with(start))
}

/// Whether this credential is of a kind that a gateway takes.
pub fn is_gateway_key(name: &str) -> bool {
    [AUTH_TOKEN, API_KEY, HEADERS, HELPER_KEY].contains(&name)
}

fn is_credential_header(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or_default().trim();
    name.eq_ignore_ascii_case("authorization") || name.eq_ignore_ascii_case("x-api-key")
}

/// Whether the active profile in this folder is a federated one, the only kind that outranks a login with no
/// variable set. Claude cannot use a profile that cannot be read.
pub fn has_federated_profile(profiles_dir: &Path) -> bool {
    let active = fs::read_small(&profiles_dir.join("active_config")).unwrap_or_default();
    let active = String::from_utf8_lossy(active.trim_ascii());
    let name = if active.is_empty() { "default" } else { &active };
    let profile = fs::read_json::<Value>(&profiles_dir.join(format!("configs/{name}.json")));
    matches!(profile, Ok(Some(profile)) if profile["authentication"]["type"] == "oidc_federation")
}
