//! A remote's URL, as digests that are the same for each way to spell it. The URL itself may hold a password.

use std::net::IpAddr;

use gix::url::Scheme;
use percent_encoding::percent_decode_str;

use crate::model::{Lineage, RemotePath, digest};

/// The hosts that people most often have two accounts on, and so make ssh aliases for.
const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];
const BITBUCKET_SERVER_SSH_PORT: u16 = 7999;

pub struct Remote {
    host: String,
    path: String,
    is_ssh: bool,
    port: Option<u16>,
    /// The ssh user, where the path starts in that user's home folder.
    home_of: Option<String>,
}

impl Remote {
    pub fn parse(url: &[u8]) -> Option<Self> {
        let url = gix::url::parse(url).ok()?;
        let path = url.path.to_string();
        let is_in_home = url.scheme == Scheme::Ssh && (path.starts_with("~/") || !path.starts_with(['/', '~']));
        Some(Self {
            home_of: if is_in_home { url.user().map(String::from) } else { None },
            host: url.host().unwrap_or_default().to_lowercase(),
            path: path.trim_matches('/').trim_end_matches(".git").trim_end_matches('/').to_lowercase(),
            is_ssh: url.scheme == Scheme::Ssh,
            port: url.port,
        })
    }

    /// One for each spelling. A record from an earlier release has only the first, and so matches one of these
    /// whichever it was made from. After them comes each again with its detail, if the remote has one.
    pub fn digests(&self) -> Vec<String> {
        let mut digests: Vec<_> = self.spellings().iter().map(|spelling| hex_digest(spelling)).collect();
        if let Some((kind, detail)) = self.detail() {
            let detailed = |digest: &String| Lineage::detailed_remote(digest, kind, &hex_digest(&detail));
            digests.extend(digests.iter().map(detailed).collect::<Vec<_>>());
        }
        digests
    }

    /// Empty for a folder on this machine.
    pub fn without_host(&self) -> Vec<RemotePath> {
        let is_through_alias = self.is_ssh && is_alias(&self.host);
        let spellings = self.spellings();
        let paths = spellings.iter().filter_map(|it| it.split_once(' ')).filter(|(host, _)| !host.is_empty());
        paths.map(|(_, path)| RemotePath { digest: hex_digest(path), is_through_alias }).collect()
    }

    /// Its own host and path, then each that the other protocol would have.
    fn spellings(&self) -> Vec<String> {
        let own = format!("{} {}", self.host, self.path);
        let mut others = self.on_azure().or_else(|| self.on_bitbucket_server()).unwrap_or_default();
        others.retain(|other| *other != own);
        [vec![own], others].concat()
    }

    /// What the spellings leave out, and which tells two repositories apart only within one protocol.
    fn detail(&self) -> Option<(&'static str, String)> {
        if self.host.is_empty() || FORGES.contains(&&*self.host) || self.on_azure().is_some() {
            None
        } else if self.is_ssh {
            Some(("user", self.home_of.clone()?))
        } else {
            let port = self.port.filter(|port| ![80, 443].contains(port)).unwrap_or_default();
            Some(("address", format!("{port} {}", self.path)))
        }
    }

    fn on_azure(&self) -> Option<Vec<String>> {
        let path = percent_decode_str(&self.path).decode_utf8_lossy().to_lowercase();
        let parts: Vec<_> = path.split('/').filter(|part| *part != "defaultcollection").collect();
        let old_style_owner = self.host.strip_suffix(".visualstudio.com");
        // Over https, a repository that has its project's name may leave the project out.
        let (owner, project, repository) = match (&*self.host, old_style_owner, &parts[..]) {
            ("ssh.dev.azure.com" | "vs-ssh.visualstudio.com", _, &["v3", owner, project, repository])
            | ("dev.azure.com", _, &[owner, project, "_git", repository])
            | (_, Some(owner), &[project, "_git", repository]) => (owner, project, repository),
            ("dev.azure.com", _, &[owner, "_git", repository]) | (_, Some(owner), &["_git", repository]) => {
                (owner, repository, repository)
            }
            _ => return None,
        };
        Some(vec![
            format!("dev.azure.com {owner}/{project}/_git/{repository}"),
            format!("ssh.dev.azure.com v3/{owner}/{project}/{repository}"),
        ])
    }

    /// Its https paths have `scm/` before the project, perhaps below a prefix that the administrator chose.
    fn on_bitbucket_server(&self) -> Option<Vec<String>> {
        let path = match self.path.split('/').collect::<Vec<_>>()[..] {
            [.., "scm", project, repository] if !self.is_ssh && !FORGES.contains(&&*self.host) => {
                format!("{project}/{repository}")
            }
            [_, _] if self.port == Some(BITBUCKET_SERVER_SSH_PORT) => format!("scm/{}", self.path),
            _ => return None,
        };
        Some(vec![format!("{} {path}", self.host)])
    }
}

/// Whether a host's name is of a kind that only `~/.ssh/config` gives: `work`, `github.com-work`, `github.work` or
/// `work.github.com`. That file itself is no help, since the alias may be another machine's.
fn is_alias(host: &str) -> bool {
    let Some((name, ending)) = host.rsplit_once('.') else { return !host.contains(':') };
    let is_after_forge = |forge: &&str| host.ends_with(&format!(".{forge}")) || forge.split('.').next() == Some(name);
    let has_odd_ending = !ending.chars().all(char::is_alphabetic) && host.parse::<IpAddr>().is_err();
    !FORGES.contains(&host) && (has_odd_ending || FORGES.iter().any(is_after_forge))
}

fn hex_digest(text: &str) -> String {
    format!("{:016x}", digest(text.as_bytes()))
}
