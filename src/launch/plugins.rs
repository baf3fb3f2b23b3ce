//! The plugins that carry the layers' skills, agents, commands, output styles and MCP servers to Claude, and the
//! recall skill. They are generated in the instance, so that the deeper layer can win a clash and Claude never writes to
//! a layer.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::claude::plugin::{self, AGENTS, COMMANDS, Namespace, SERVERS, SKILLS, STYLES};
use crate::model::digest;
use crate::os::{draft, fs};
use crate::resolve::layer::Layer;
use crate::store::Instance;

/// A folder with one plugin for each layer. It is named after its content.
#[derive(Default)]
pub struct Plugins {
    pub dir: PathBuf,
    pub namespaces: Vec<Namespace>,
    /// The name that the built-in plugin got, if there is one.
    pub built_in: Option<String>,
    /// Each agent's file that has keys which Claude ignores in a plugin, with those keys.
    pub incomplete_agents: Vec<(PathBuf, Vec<&'static str>)>,
    /// Each file, by its path inside `dir`.
    files: BTreeMap<PathBuf, PluginFile>,
}

/// A plugin of claudebox's own, with skills and nothing else that a rule could name.
pub struct BuiltInPlugin {
    pub name: &'static str,
    /// Each with its path in the plugin.
    pub files: Vec<(&'static str, PluginFile)>,
}

pub enum PluginFile {
    LinkTo(PathBuf),
    /// Claude ignores an agent or a command that is a link.
    CopyOf(PathBuf),
    Text(String),
}

/// What one plugin gets: the items and servers in which no deeper layer overrides its own.
#[derive(Default)]
struct Contents<'a> {
    /// Each item's path in the plugin, and its layer.
    items: Vec<(&'a PathBuf, &'a Layer)>,
    servers: Map<String, Value>,
}

impl Plugins {
    /// `layers` has the shallowest first. A plugin folder replaces any other plugin of its name, so none of these gets
    /// a name that is `taken`.
    pub fn of(
        layers: &[&Layer],
        built_in: Option<BuiltInPlugin>,
        taken: &[String],
        instance: &Instance,
    ) -> io::Result<Self> {
        let by_name = contents_by_name(layers)?;
        let namespaces = by_name.iter().map(|(name, contents)| namespace(name, contents, taken)).collect();
        let mut plugins = Self { namespaces, ..Self::default() };
        for (index, contents) in by_name.into_values().enumerate() {
            let root = PathBuf::from(&plugins.namespaces[index].plugin);
            for (item, layer) in contents.items.iter().filter(|(item, _)| item.starts_with(STYLES)) {
                let text = fs::read_small(&layer.dir.join(item))?;
                plugins.namespaces[index].styles.push(plugin::style_name(item, &String::from_utf8_lossy(&text)));
            }
            plugins.add_contents(&root, contents)?;
        }
        if let Some(built_in) = built_in {
            plugins.add_built_in(built_in, taken);
        }
        plugins.dir = instance.generated_dir().join(format!("plugins-{:016x}", plugins.digest()?));
        Ok(plugins)
    }

    fn add_contents(&mut self, root: &Path, contents: Contents) -> io::Result<()> {
        for (item, layer) in contents.items {
            let source = layer.dir.join(item);
            let file = if item.starts_with(SKILLS) {
                PluginFile::LinkTo(source)
            } else if is_agent(item) {
                self.agent_file(source)?
            } else {
                PluginFile::CopyOf(source)
            };
            self.files.insert(root.join(item), file);
        }
        if !contents.servers.is_empty() {
            let text = json!({"mcpServers": contents.servers}).to_string();
            self.files.insert(root.join(SERVERS), PluginFile::Text(text));
        }
        Ok(())
    }

    /// A copy of an agent, with its lists of tools under the names that those have in the plugins.
    fn agent_file(&mut self, source: PathBuf) -> io::Result<PluginFile> {
        let text = String::from_utf8_lossy(&fs::read_small(&source)?).into_owned();
        let ignored = plugin::ignored_keys(&text);
        if !ignored.is_empty() {
            self.incomplete_agents.push((source, ignored));
        }
        Ok(PluginFile::Text(self.namespaces.iter().fold(text, |text, namespace| namespace.agent_for(&text))))
    }

    fn add_built_in(&mut self, built_in: BuiltInPlugin, taken: &[String]) {
        let mut taken = taken.to_vec();
        taken.extend(self.namespaces.iter().map(|namespace| namespace.plugin.clone()));
        let names = Namespace { has_skills: true, ..namespace(built_in.name, &Contents::default(), &taken) };
        let root = Path::new(&names.plugin);
        self.files.extend(built_in.files.into_iter().map(|(path, file)| (root.join(path), file)));
        self.built_in = Some(names.plugin.clone());
        self.namespaces.push(names);
    }

    /// Changes whenever the folder's content would.
    fn digest(&self) -> io::Result<u64> {
        let mut content = String::new();
        for (path, file) in &self.files {
            content += &match file {
                PluginFile::LinkTo(source) => format!("{path:?} {source:?}"),
                PluginFile::CopyOf(source) => format!("{path:?} {}", fs::stamp_at(source)?),
                PluginFile::Text(text) => format!("{path:?} {text}"),
            };
        }
        Ok(digest(content.as_bytes()))
    }

    /// Each plugin's folder.
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        self.namespaces.iter().map(|namespace| self.dir.join(&namespace.plugin))
    }

    /// The folder appears whole or not at all.
    #[expect(clippy::disallowed_methods, reason = "both folders are generated, and have the same content")]
    pub fn write(&self) -> io::Result<()> {
        if self.dir.is_dir() {
            return Ok(());
        }
        let staged = draft::unused_name_beside(&self.dir);
        for (path, file) in &self.files {
            let path = staged.join(path);
            fs::create_private_dir(path.parent().unwrap_or(&staged))?;
            match file {
                PluginFile::LinkTo(source) => fs::symlink(source, &path)?,
                PluginFile::CopyOf(source) => draft::write(&path, &fs::read_with_metadata(source, 64 * fs::SMALL)?.0)?,
                PluginFile::Text(text) => draft::write(&path, text.as_bytes())?,
            }
        }
        match fs_err::rename(&staged, &self.dir) {
            Err(_) if self.dir.is_dir() => fs::remove(&staged),
            renamed => renamed,
        }
    }
}

/// What each plugin gets, by the name of its layer's folder.
fn contents_by_name<'a>(layers: &[&'a Layer]) -> io::Result<BTreeMap<String, Contents<'a>>> {
    let mut items = BTreeMap::new();
    let mut servers = BTreeMap::new();
    for &layer in layers {
        items.extend(layer.items.iter().map(|item| (item, layer)));
        servers.extend(layer.servers.keys().map(|name| (name, layer)));
    }
    let mut all = BTreeMap::<_, Contents>::new();
    for (item, layer) in items {
        all.entry(layer.name()).or_default().items.push((item, layer));
    }
    for (name, layer) in servers {
        // The variable would name the generated folder, which lacks the layer's own scripts.
        let root = json!(layer.dir.to_string_lossy()).to_string();
        let server = layer.servers[name].to_string().replace("${CLAUDE_PLUGIN_ROOT}", &root[1..root.len() - 1]);
        all.entry(layer.name()).or_default().servers.insert(name.clone(), serde_json::from_str(&server)?);
    }
    Ok(all)
}

fn namespace(usual_name: &str, contents: &Contents, taken: &[String]) -> Namespace {
    let mut plugin = usual_name.to_owned();
    while taken.contains(&plugin) {
        plugin += "-layer";
    }
    let items = || contents.items.iter().map(|(item, _)| *item);
    let folders_of = |agent: &PathBuf| {
        let folders = agent.parent().into_iter().flatten().skip(1);
        folders.map(|folder| format!("{}:", folder.display())).collect::<String>()
    };
    Namespace {
        plugin,
        usual_name: usual_name.into(),
        servers: contents.servers.keys().cloned().collect(),
        agent_folders: items().filter(|item| is_agent(item)).map(folders_of).sorted().dedup().collect(),
        styles: Vec::new(),
        has_skills: items().any(|item| item.starts_with(SKILLS) || item.starts_with(COMMANDS)),
    }
}

fn is_agent(item: &Path) -> bool {
    item.starts_with(AGENTS) && item.extension().is_some_and(|extension| extension == "md")
}
