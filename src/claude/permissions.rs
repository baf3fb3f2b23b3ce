//! Claude's permission rules, and the lists in its settings that hold rules or paths.

use std::path::{Path, PathBuf};

use crate::os::path::expand;

/// The tools whose rules hold a path pattern.
const FILE_TOOLS: [&str; 7] = ["Read", "Edit", "Write", "MultiEdit", "Glob", "Grep", "NotebookEdit"];

/// A list of permission rules, or of paths.
#[derive(Clone, Copy)]
pub struct RuleList {
    /// The keys that lead to it in a settings file.
    pub(super) path: &'static [&'static str],
    pub holds_paths: bool,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Restrict,
    Permit,
    LeaveOutInstructions,
}

impl RuleList {
    pub const DENY: Self = Self { path: &["permissions", "deny"], holds_paths: false, purpose: Purpose::Restrict };
    pub const ASK: Self = Self { path: &["permissions", "ask"], ..Self::DENY };
    pub const ALLOW: Self = Self { path: &["permissions", "allow"], purpose: Purpose::Permit, ..Self::DENY };
    pub const DENY_READ: Self = Self { path: &["sandbox", "filesystem", "denyRead"], holds_paths: true, ..Self::DENY };
    pub const DENY_WRITE: Self = Self { path: &["sandbox", "filesystem", "denyWrite"], ..Self::DENY_READ };
    pub const ALLOW_READ: Self =
        Self { path: &["sandbox", "filesystem", "allowRead"], holds_paths: true, ..Self::ALLOW };
    pub const ALLOW_WRITE: Self = Self { path: &["sandbox", "filesystem", "allowWrite"], ..Self::ALLOW_READ };
    const EXCLUDES: Self =
        Self { path: &["claudeMdExcludes"], holds_paths: true, purpose: Purpose::LeaveOutInstructions };
    pub const PERMISSIONS: [Self; 3] = [Self::DENY, Self::ASK, Self::ALLOW];
    pub const ALL: [Self; 8] = [
        Self::DENY,
        Self::ASK,
        Self::ALLOW,
        Self::DENY_READ,
        Self::DENY_WRITE,
        Self::ALLOW_READ,
        Self::ALLOW_WRITE,
        Self::EXCLUDES,
    ];

    /// Whether its entries forbid something, so that losing one lets more through.
    pub fn restricts(self) -> bool {
        self.purpose == Purpose::Restrict
    }

    pub fn permits(self) -> bool {
        self.purpose == Purpose::Permit
    }

    /// One of its paths, from the root. Claude matches what it excludes against whole paths, and expands no `~` there.
    pub fn absolute(self, entry: &str, home: &Path, cwd: &Path) -> PathBuf {
        match self.purpose {
            Purpose::LeaveOutInstructions => Path::new("/").join(entry),
            Purpose::Restrict | Purpose::Permit => cwd.join(expand(Path::new(entry), home)),
        }
    }
}

/// A permission rule such as `Read(~/x/**)`.
pub struct FileRule<'a> {
    pub tool: &'a str,
    pub pattern: &'a str,
}

impl<'a> FileRule<'a> {
    pub fn parse(rule: &'a str) -> Option<Self> {
        let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
        if FILE_TOOLS.contains(&tool) { Some(Self { tool, pattern }) } else { None }
    }

    /// One slash means the settings file's folder, and two the root.
    pub fn is_relative_to_its_file(&self) -> bool {
        self.pattern.starts_with('/') && !self.pattern.starts_with("//")
    }

    /// The pattern from the root, unless it is relative to the project.
    pub fn absolute(&self, home: &Path, settings_dir: &Path) -> Option<PathBuf> {
        match self.pattern.split_once('/')? {
            ("~", rest) => Some(home.join(rest)),
            ("", rest) => Some(settings_dir.join(rest)),
            _ => None,
        }
    }

    /// The same for a pattern that is relative to the project. `None` for one that matches at any depth, such as `.env`.
    pub fn under(&self, cwd: &Path) -> Option<PathBuf> {
        if self.pattern.trim_end_matches('/').contains('/') { Some(cwd.join(self.pattern)) } else { None }
    }

    pub fn is_for_reading(&self) -> bool {
        matches!(self.tool, "Read" | "Glob" | "Grep")
    }

    /// A rule for a pattern that starts with `/`. Claude wants a second slash before it.
    pub fn spell(tool: &str, absolute_pattern: &str) -> String {
        format!("{tool}(/{absolute_pattern})")
    }
}

/// A rule's pattern that matches this path. Claude unescapes a backslash twice, and has no escape for `?`, which
/// matches itself anyway.
pub fn literal(path: &Path) -> String {
    let mut pattern = String::new();
    for c in path.to_string_lossy().chars() {
        match c {
            '\\' => pattern += r"\\\\",
            '*' | '[' | ']' => pattern.extend(['\\', c]),
            _ => pattern.push(c),
        }
    }
    pattern
}
