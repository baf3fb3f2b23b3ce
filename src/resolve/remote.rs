//! A remote's URL, as digests that are the same for each way to spell it. The URL itself may hold a password.

use std::net::IpAddr;

use gix::url::Scheme;

use crate::model::{RemotePath, digest};

/// The hosts that people most often have two accounts on, and so make ssh aliases for.
const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];
const BITBUCKET_SERVER_SSH_PORT: u16 = 7999;

pub struct Remote {
    host: String,
    path: String,
    is_ssh: bool,
    port: Option<u16>,
}

impl Remote {
    pub fn parse(url: &[u8]) -> Option<Self> {
        let url = gix::url::parse(url).ok()?;
        let path = url.path.to_string();
        Some(Self {
            host: url.host().unwrap_or_default().to_lowercase(),
            path: path.trim_matches('/').trim_end_matches(".git").trim_end_matches('/').to_lowercase(),
            is_ssh: url.scheme == Scheme::Ssh,
            port: url.port,
        })
    }

    /// One for its own host and path, then one for each that the other protocol would have. A record from an
    /// earlier release has only the first, and so matches one of these whichever it was made from.
    pub fn digests(&self) -> Vec<String> {
        let own = format!("{} {}", self.host, self.path);
        let others = self.on_azure().or_else(|| self.on_bitbucket_server()).unwrap_or_default();
        let others = others.iter().filter(|other| **other != own);
        [&own].into_iter().chain(others).map(|spelling| hex_digest(spelling)).collect()
    }

    /// `None` for a folder on this machine.
    pub fn without_host(&self) -> Option<RemotePath> {
        if self.host.is_empty() {
            return None;
        }
        Some(RemotePath { digest: hex_digest(&self.path), is_through_alias: self.is_ssh && is_alias(&self.host) })
    }

    fn on_azure(&self) -> Option<Vec<String>> {
        let path = self.path.replace("%20", " ");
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
