//! What `claude --help` says of its flags and subcommands.

#[derive(Default)]
pub struct Help {
    pub flags: Vec<HelpItem>,
    pub subcommands: Vec<HelpItem>,
}

pub struct HelpItem {
    /// All its spellings, such as `-r` and `--resume`.
    pub names: Vec<String>,
    /// The placeholder of its first value, with its brackets.
    pub value: Option<String>,
    description: String,
}

impl Help {
    /// An item is indented by two spaces, and the rest of its description by more.
    pub fn parse(text: &str) -> Self {
        let mut help = Self::default();
        let mut heading = "";
        for line in text.lines().filter(|line| !line.is_empty()) {
            let Some(line) = line.strip_prefix("  ") else {
                heading = line;
                continue;
            };
            let section = match heading {
                "Options:" => &mut help.flags,
                "Commands:" => &mut help.subcommands,
                _ => continue,
            };
            match section.last_mut() {
                Some(last) if line.starts_with(' ') => last.description += &format!(" {}", line.trim()),
                _ => section.push(HelpItem::parse(line)),
            }
        }
        help
    }

    pub fn flag(&self, name: &str) -> Option<&HelpItem> {
        self.flags.iter().find(|item| item.is_named(name))
    }

    pub fn has_subcommand(&self, name: &str) -> bool {
        self.subcommands.iter().any(|item| item.is_named(name))
    }
}

impl HelpItem {
    fn parse(line: &str) -> Self {
        let (usage, description) = line.split_once("  ").unwrap_or((line, ""));
        let (names, values) = usage.split_at(usage.find(['<', '[']).unwrap_or(usage.len()));
        Self {
            names: names.split([',', '|', ' ']).filter(|name| is_plain(name)).map(Into::into).collect(),
            value: values.split_whitespace().next().map(Into::into),
            description: description.into(),
        }
    }

    fn is_named(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    /// The description, up to its first full stop or bracket.
    pub fn summary(&self) -> &str {
        let sentence = self.description.trim().split(". ").next().unwrap_or_default();
        sentence.split(" (").next().unwrap_or_default()
    }

    pub fn needs_value(&self) -> bool {
        self.value.as_ref().is_some_and(|value| value.starts_with('<'))
    }

    /// The values in `(choices: "a", "b", default: "a")`.
    pub fn choices(&self) -> impl Iterator<Item = &str> {
        let list = self.description.split_once("(choices: ").and_then(|(_, rest)| rest.split(')').next());
        let quoted = list.into_iter().flat_map(|list| list.split(", "));
        quoted.map_while(|word| word.strip_prefix('"')?.strip_suffix('"')).filter(|word| is_plain(word))
    }
}

/// Whether a shell would take the word as it stands.
fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
