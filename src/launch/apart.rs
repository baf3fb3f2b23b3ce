//! What keeps projects apart with no config: Claude asks before its file tools touch another project's history, and its
//! sandbox lets no command write there.
//!
//! These are `ask` rules, since any `Read` rule under `deny` makes Claude ask about commands such as `cd sub && grep`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::history_paths::{bases, in_store, instance_folders, other_instances, own_names, spellings};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::{Site, Sources};
use crate::claude::entries::{LOGIN, PASTES, PROJECTS, PROMPTS};
use crate::claude::permissions::{FileRule, RuleList, literal};
use crate::claude::settings::Settings;
use crate::model::Id;
use crate::os::fs;
use crate::os::path::expand;
use crate::resolve::Workspace;
use crate::store::Instance;

/// The conversations and prompts in a base. Its plans and tasks are left open, since people share those on purpose.
const IN_BASE: [&str; 4] = [PROJECTS, PROMPTS, PASTES, "file-history"];

/// `hindrance` is why the launch cannot give Claude the settings.
pub fn requirement(hindrance: Option<Hindrance>, sources: &Sources) -> Requirement {
    let hindrance = hindrance.or_else(|| sources.rules_hindrance(Effect::Mention));
    let what = "a permission prompt before Claude opens another project's history";
    Requirement::unless(hindrance.map(|it| it.with_effect(Effect::Mention)), Topic::Apart, what, "on by default")
}

/// `others` are the launch's other settings.
pub fn settings(ws: Workspace, site: &Site, instance: &Instance, sources: &Sources, others: &Settings) -> Settings {
    let store = ws.store;
    let instance_folders = instance_folders(store);
    let history = history_outside_instances(ws, site, instance);
    let mut config_dirs = spellings(&store.dir);
    config_dirs.extend(bases(ws, instance).iter().flat_map(|base| spellings(base.dir())));
    let all_history = [&history[..], &instance_folders].concat();
    let opened = OpenedByUser::read(sources, others, &all_history, site.cwd, &store.home).inside(&config_dirs);
    let mut settings = Settings::default();

    for (tool, opened) in [("Read", &opened.to_read), ("Edit", &opened.to_edit)] {
        let mut patterns: Vec<_> =
            history.iter().flat_map(|it| closed_parts(it, opened)).map(|it| literal(&it)).collect();
        if let Some(mut spared) = opened_instances(&instance_folders, opened) {
            spared.extend(own_names(store, instance));
            patterns.extend(other_instances(store, &spared));
        }
        settings.add(RuleList::ASK, patterns.iter().map(|pattern| FileRule::spell(tool, pattern)));
    }

    // The sandbox takes no pattern for writes, and makes no exception inside a denied folder. So all of `instances/` is
    // denied, which covers future projects too, unless the user has opened a part of it.
    let is_partly_open = instance_folders.iter().any(|folder| overlaps(folder, &opened.to_commands));
    let instances = if is_partly_open { store.instance_dirs().unwrap_or_default() } else { instance_folders };
    // A missing path is left out, since the sandbox would put a file there.
    let state_file = instance.base().state_file();
    let protected = history.iter().chain([&state_file]).filter(|path| path.exists()).chain(&instances);
    settings.add_paths(RuleList::DENY_WRITE, protected.filter(|path| !overlaps(path, &opened.to_commands)));
    settings
}

/// Other projects' history and other accounts' logins.
fn history_outside_instances(ws: Workspace, site: &Site, instance: &Instance) -> Vec<PathBuf> {
    let store = ws.store;
    let mut paths = in_store(store, [store.trash_dir(), store.accounts_dir(), store.backups()]);
    let own_login = site.target.named_account().map_or(instance.base().dir(), |account| &account.dir);
    for base in bases(ws, instance) {
        let login = if base.dir() == own_login { None } else { Some(LOGIN) };
        for dir in spellings(base.dir()) {
            paths.extend(IN_BASE.into_iter().chain(login).map(|entry| dir.join(entry)));
        }
    }
    paths
}

/// The paths that the user has given Claude. A rule under `ask` would beat their rule.
struct OpenedByUser {
    to_read: Vec<PathBuf>,
    to_edit: Vec<PathBuf>,
    /// For writes from inside the sandbox.
    to_commands: Vec<PathBuf>,
}

impl OpenedByUser {
    fn read(sources: &Sources, others: &Settings, history: &[PathBuf], cwd: &Path, home: &Path) -> Self {
        let in_full = |path: &str| named_by(&cwd.join(expand(Path::new(path), home)), history);
        let (mut to_read, mut to_edit) = (Vec::new(), vec![cwd.to_owned()]);
        // These include the paths in the instance that stand for those which the user has opened in the base.
        let mut to_commands: Vec<_> = others.entries(RuleList::ALLOW_WRITE).filter_map(in_full).collect();
        for file in sources.users_own() {
            to_edit.extend(file.settings.working_folders().filter_map(in_full));
            to_commands.extend(file.settings.entries(RuleList::ALLOW_WRITE).filter_map(in_full));
            for rule in file.settings.entries(RuleList::ALLOW).filter_map(FileRule::parse) {
                let path = rule.absolute(home, file.path.parent().unwrap_or(cwd));
                let list = if rule.is_for_reading() { &mut to_read } else { &mut to_edit };
                list.extend(path.and_then(|path| named_by(&path, history)));
            }
        }
        Self { to_read, to_edit, to_commands }
    }

    /// A rule for the whole home folder, or for every file, does not name any history.
    fn inside(self, config_dirs: &[PathBuf]) -> Self {
        let inside = |paths: Vec<PathBuf>| -> Vec<_> {
            let paths = paths.into_iter().unique().flat_map(|path| spellings(&path));
            paths.filter(|path| config_dirs.iter().any(|dir| path.starts_with(dir))).collect()
        };
        let to_edit = inside(self.to_edit);
        let [to_read, to_commands] =
            [self.to_read, self.to_commands].map(|paths| [inside(paths), to_edit.clone()].concat());
        Self { to_read, to_edit, to_commands }
    }
}

/// The path before a pattern's first wildcard. `None` for a pattern such as `~/.claude/**/*.md`, which picks some files
/// from a folder and names none of the `history` in it.
fn named_by(pattern: &Path, history: &[PathBuf]) -> Option<PathBuf> {
    let mut names = pattern.iter();
    let start: PathBuf = names.take_while_ref(|name| !name.to_string_lossy().contains(['*', '?', '['])).collect();
    let takes_everything = names.all(|name| name == "*" || name == "**");
    let is_in_history = |path: &PathBuf| history.iter().any(|folder| path.starts_with(folder));
    if takes_everything || spellings(&start).iter().any(is_in_history) { Some(start) } else { None }
}

/// `folder`, or where some of the `opened` paths lie inside it, its other entries. Claude's rules cannot make an
/// exception.
fn closed_parts(folder: &Path, opened: &[PathBuf]) -> Vec<PathBuf> {
    if opened.iter().any(|path| folder.starts_with(path)) {
        return Vec::new();
    }
    if overlaps(folder, opened)
        && let Ok(entries) = fs::entries(folder)
    {
        return entries.into_iter().filter(|entry| !overlaps(entry, opened)).collect();
    }
    vec![folder.into()]
}

fn overlaps(path: &Path, others: &[PathBuf]) -> bool {
    others.iter().any(|other| path.starts_with(other) || other.starts_with(path))
}

/// The ids of the instances that hold any of the `opened` paths. `None` if those paths cover every instance.
fn opened_instances(instance_folders: &[PathBuf], opened: &[PathBuf]) -> Option<Vec<String>> {
    let mut ids = Vec::new();
    for (folder, path) in itertools::iproduct!(instance_folders, opened) {
        if folder.starts_with(path) {
            return None;
        }
        let name = path.strip_prefix(folder).ok().and_then(|inside| inside.iter().next()?.to_str());
        ids.extend(name.and_then(Id::parse).map(|id| id.to_string()));
    }
    Some(ids)
}
