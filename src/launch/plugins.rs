//! The layers' skills, agents, commands and MCP servers, as plugins for one launch. They are generated in
//! the instance, so that the deeper layer can win a clash and Claude never writes to a layer.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::model::digest;
use crate::os::{draft, fs};
use crate::resolve::layer::{Layer, SERVERS, SKILLS};
use crate::store::Instance;

/// A folder with one plugin for each layer. It is named after its content.
pub struct Plugins {
    pub dir: PathBuf,
    /// By its path in `dir`.
    files: BTreeMap<PathBuf, File>,
}

enum File {
    LinkTo(PathBuf),
    /// Claude passes over an agent or a command that is a link.
    CopyOf(PathBuf),
    Text(String),
}

impl Plugins {
    /// `layers` has the shallowest first. `None` if they give nothing of this kind.
    pub fn of(layers: &[Layer], instance: &Instance) -> io::Result<Option<Self>> {
        let (mut items, mut servers) = (BTreeMap::new(), BTreeMap::new());
        for layer in layers {
            items.extend(layer.items.iter().map(|item| (item, layer)));
            servers.extend(layer.servers.keys().map(|name| (name, layer)));
        }
        let mut files = BTreeMap::new();
        for (item, layer) in items {
            let source = if item.starts_with(SKILLS) { File::LinkTo } else { File::CopyOf };
            files.insert(Path::new(&layer.name()).join(item), source(layer.dir.join(item)));
        }
        let mut by_plugin = BTreeMap::<_, Map<String, Value>>::new();
        for (name, layer) in servers {
            let root = json!(layer.dir.to_string_lossy()).to_string();
            let server = layer.servers[name].to_string().replace("${CLAUDE_PLUGIN_ROOT}", root.trim_matches('"'));
            by_plugin.entry(layer.name()).or_default().insert(name.clone(), serde_json::from_str(&server)?);
        }
        for (plugin, servers) in by_plugin {
            files.insert(Path::new(&plugin).join(SERVERS), File::Text(json!({"mcpServers": servers}).to_string()));
        }

        let mut content = String::new();
        for (path, file) in &files {
            content += &match file {
                File::LinkTo(source) => format!("{path:?} {source:?}"),
                File::CopyOf(source) => format!("{path:?} {}", fs::stamp_at(source)?),
                File::Text(text) => format!("{path:?} {text}"),
            };
        }
        let dir = instance.generated_dir().join(format!("plugins-{:016x}", digest(content.as_bytes())));
        Ok((!files.is_empty()).then_some(Self { dir, files }))
    }

    /// Each plugin's folder.
    pub fn roots(&self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.files.keys().filter_map(|path| Some(self.dir.join(path.iter().next()?))).collect();
        roots.dedup();
        roots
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
                File::LinkTo(source) => fs::symlink(source, &path)?,
                File::CopyOf(source) => draft::write(&path, &fs::read_with_metadata(source, 64 * fs::SMALL)?.0)?,
                File::Text(text) => draft::write(&path, text.as_bytes())?,
            }
        }
        match fs_err::rename(&staged, &self.dir) {
            Err(_) if self.dir.is_dir() => fs::remove(&staged),
            renamed => renamed,
        }
    }
}
