//! The names that Claude gives to the tools, agents, skills and styles in a plugin.

use std::path::Path;

/// The keys of an agent's front matter that Claude ignores in a plugin.
const IGNORED_IN_AGENTS: [&str; 3] = ["hooks", "mcpServers", "permissionMode"];
const TOOL_PREFIX: &str = "mcp__";

/// The lines between the two `---` that open an agent's file.
fn front_matter(agent: &str) -> impl Iterator<Item = &str> {
    let mut lines = agent.trim_start_matches('\u{feff}').split_inclusive('\n');
    let is_opened = lines.next().is_some_and(|first| first.trim_end() == "---");
    lines.take_while(move |line| is_opened && line.trim_end() != "---")
}

fn key_of(line: &str) -> Option<&str> {
    Some(line.split_once(':')?.0.trim_end().trim_matches(['"', '\'']))
}

/// The name by which settings choose the output style in this file: that in its front matter, or else the file's.
pub fn style_name(file: &Path, text: &str) -> String {
    let given = front_matter(text).find(|line| key_of(line) == Some("name")).and_then(|line| line.split_once(':'));
    match given.map(|(_, name)| name.trim().trim_matches(['"', '\''])) {
        Some(name) if !name.is_empty() => name.into(),
        _ => file.file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

/// The keys in this agent's file that have no effect in a plugin.
pub fn ignored_keys(agent: &str) -> Vec<&'static str> {
    IGNORED_IN_AGENTS.into_iter().filter(|key| front_matter(agent).any(|line| key_of(line) == Some(key))).collect()
}

/// Translates the short names of a layer's tools, agents and skills into the names that they have inside its plugin.
pub struct Namespace {
    pub plugin: String,
    /// The layer's own name, which `plugin` differs from if another plugin has taken it. Rules may use either.
    pub usual_name: String,
    pub servers: Vec<String>,
    /// For each folder with agents, what comes between the plugin's name and an agent's: `` or `folder:`.
    pub agent_folders: Vec<String>,
    pub has_skills: bool,
    /// The short names of its output styles.
    pub styles: Vec<String>,
}

impl Namespace {
    /// The permission rules that say of this plugin's tools, agents and skills what `rule` says by their
    /// short names.
    pub fn rules_for(&self, rule: &str) -> Vec<String> {
        let Some((tool, argument)) = rule.split_once('(') else { return Vec::from_iter(self.tool_for(rule)) };
        let argument = argument.trim_start_matches('/');
        let argument = argument.strip_prefix(&format!("{}:", self.usual_name)).unwrap_or(argument);
        let mut rules = match tool {
            "Agent" | "Task" => self.agents_for(argument).map(|agent| format!("{tool}({agent}")).collect(),
            "Skill" if self.has_skills => vec![format!("Skill({}:{argument}", self.plugin)],
            _ => Vec::from_iter(self.tool_for(tool).map(|tool| format!("{tool}({argument}"))),
        };
        rules.retain(|renamed| renamed != rule);
        rules
    }

    /// The name in this plugin of the output style `style`, if it has that.
    pub fn style_for(&self, style: &str) -> Option<String> {
        let short = style.strip_prefix(&format!("{}:", self.usual_name)).unwrap_or(style);
        if self.styles.iter().any(|own| own == short) { Some(format!("{}:{short}", self.plugin)) } else { None }
    }

    /// `mcp__db__wipe` is `mcp__plugin_acme_db__wipe` in the plugin `acme`.
    fn tool_for(&self, tool: &str) -> Option<String> {
        let rest = tool.strip_prefix(TOOL_PREFIX)?;
        let rest = rest.strip_prefix(&format!("plugin_{}_", self.usual_name)).unwrap_or(rest);
        let server = rest.split("__").next()?;
        let is_named = |own_server: &String| {
            let as_in_tools = own_server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            match server.split_once('*') {
                Some((start, _)) => as_in_tools.starts_with(start),
                None => as_in_tools == server,
            }
        };
        let renamed = format!("{}{rest}", self.tool_prefix());
        if self.servers.iter().any(is_named) && renamed != tool { Some(renamed) } else { None }
    }

    fn tool_prefix(&self) -> String {
        format!("{TOOL_PREFIX}plugin_{}_", self.plugin)
    }

    fn agents_for(&self, agent: &str) -> impl Iterator<Item = String> {
        self.agent_folders.iter().map(move |folder| format!("{}:{folder}{agent}", self.plugin))
    }

    /// Regular expressions that match in this plugin what `pattern` matches outside it.
    fn patterns_for(&self, pattern: &str, is_for_agents: bool) -> Vec<String> {
        if is_for_agents {
            let short = pattern.replace(&format!("{}:", self.usual_name), "");
            return self.agents_for("").map(|prefix| prefix_anchors(&short, &prefix)).collect();
        }
        if self.servers.is_empty() || !pattern.contains("__") {
            return Vec::new();
        }
        let short = pattern.replace(&format!("plugin_{}_", self.usual_name), "");
        if short.contains(TOOL_PREFIX) {
            return vec![short.replace(TOOL_PREFIX, &self.tool_prefix())];
        }
        // Any `__` may be the one before the server's name. As a group, it can still take a quantifier.
        vec![short.replace("__", &format!("_(?:_|_plugin_{}_)", self.plugin))]
    }

    /// An agent's file, with this plugin's names in its `tools` and `disallowedTools`.
    pub fn agent_for(&self, agent: &str) -> String {
        let last_line_of_head = front_matter(agent).count();
        let mut is_in_tools = false;
        let mut renamed = String::new();
        for (number, line) in agent.split_inclusive('\n').enumerate() {
            if !line.starts_with([' ', '\t', '-']) {
                is_in_tools = matches!(key_of(line), Some("tools" | "disallowedTools"));
            }
            if !is_in_tools || number > last_line_of_head {
                renamed += line;
                continue;
            }
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-*".contains(c);
            for piece in line.split_inclusive(|c| !is_in_name(c)) {
                let word = piece.trim_end_matches(|c| !is_in_name(c));
                renamed += self.tool_for(word).as_deref().unwrap_or(word);
                renamed += &piece[word.len()..];
            }
        }
        renamed
    }
}

/// A hook's matcher, widened to the names in these plugins. Claude takes a matcher of plain words for a list of
/// exact names, and any other for a regular expression that may match anywhere.
pub fn widen_matcher(event: &str, matcher: &str, namespaces: &[Namespace]) -> String {
    let is_for_agents = event.starts_with("Subagent");
    let is_list = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
    let own: Vec<_> = if is_list { matcher.split(['|', ',']).map(str::trim).collect() } else { vec![matcher] };
    let mut added = Vec::new();
    for &name in own.iter().filter(|name| !matches!(**name, "" | "*")) {
        for namespace in namespaces {
            if !is_list {
                added.extend(namespace.patterns_for(name, is_for_agents));
            } else if is_for_agents {
                added.extend(namespace.agents_for(name));
            } else {
                added.extend(namespace.tool_for(name));
            }
        }
    }
    added.retain(|name| !own.contains(&name.as_str()));
    if added.is_empty() {
        return matcher.into();
    }
    let all = format!("{}|{}", own.join("|"), added.join("|"));
    // The colon in an agent's name turns a list into a regular expression.
    if is_list && is_for_agents { format!("^({all})$") } else { all }
}

/// A regular expression with `prefix` after each `^` that anchors it.
fn prefix_anchors(pattern: &str, prefix: &str) -> String {
    pattern.replace('^', &format!("^{prefix}")).replace(&format!("[^{prefix}"), "[^")
}
