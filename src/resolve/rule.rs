//! A `[[project]]` rule of the config.
//!
//! A new key is one row in the `keys!` table. `--info` and the debug log show it from there, and a move keeps it. The code
//! that acts on it gets its value from `ProjectSettings::deepest`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toml::Spanned;

use super::values::{Flag, FullPath, Isolated, VarName, VarValue};
use crate::claude::credentials;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::Settings;
use crate::model::{Account, FolderId, Identity, Name, Scope, short_digest};
use crate::os::path::{resolve, tidy};
use crate::store::GivenSetting;

/// Declares [`Keys`] and [`Keys::table`] from one list, so that no key can be missing from either.
macro_rules! keys {
    ($($key:ident: $type:ty = $default:expr, $stake:expr;)*) => {
        /// A rule as the user wrote it.
        #[derive(Clone, Default, Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "kebab-case")]
        pub struct Keys {
            path: RulePath,
            $(pub $key: Option<$type>,)*
        }

        impl Keys {
            /// Every key but `path`, in the order in which `--info` shows them.
            pub fn table(&self) -> Vec<Setting> {
                vec![$(Setting::new(stringify!($key), &self.$key, $default, $stake)),*]
            }
        }
    };
}

// Each key's type, its default as `--info` shows it, and what a launch risks without it.
keys! {
    base: FullPath = Value::Null, Stake::Payer;
    account: Name = Account::DEFAULT, Stake::Payer;
    scope: Scope = Scope::default(), Stake::Nothing;
    guard: bool = false, Stake::Restriction;
    recall: bool = false, Stake::Nothing;
    isolate: Vec<Isolated> = json!([]), Stake::Nothing;
    args: Vec<Flag> = json!([]), Stake::AsEachFlagSays;
    layer: FullPath = Value::Null, Stake::AsTheLayerSays;
    env: BTreeMap<VarName, VarValue> = json!({}), Stake::AsEachVariableSays;
}

/// One key, and what a rule says for it.
pub struct Setting {
    pub key: &'static str,
    /// The rule's value, or else the default. A variable shows only as "set" or "unset".
    pub value: Value,
    pub is_set: bool,
    is_default: bool,
    stake: Stake,
}

/// What a launch risks if it goes ahead without a setting.
#[derive(Clone, Copy, PartialEq)]
enum Stake {
    Nothing,
    /// Another party may pay.
    Payer,
    /// Claude may do what the user has ruled out.
    Restriction,
    /// Either of those or both, depending on the layer's `settings.json`.
    AsTheLayerSays,
    AsEachVariableSays,
    AsEachFlagSays,
}

/// Flags that are known to rule nothing out. Any other may.
const HARMLESS_FLAGS: &str = "--model --fallback-model --effort --name --verbose --debug --ide --chrome --add-dir \
    --dangerously-skip-permissions --allow-dangerously-skip-permissions";

impl Setting {
    fn new(key: &'static str, given: &Option<impl Serialize>, default: impl Serialize, stake: Stake) -> Self {
        let default = json!(default);
        let value = given.as_ref().map_or(default.clone(), |given| json!(given));
        Self { key, is_default: value == default, value, is_set: given.is_some(), stake }
    }
}

/// Identifies a rule.
#[derive(Clone, PartialEq)]
pub struct RuleOrigin {
    /// The canonical folder that the rule covers.
    pub path: PathBuf,
    pub line: usize,
    /// The path that the config has, where the rule has followed its folder from there.
    pub renamed_from: Option<PathBuf>,
}

impl RuleOrigin {
    pub fn path_in_config(&self) -> &PathBuf {
        self.renamed_from.as_ref().unwrap_or(&self.path)
    }
}

#[derive(Clone)]
pub struct Rule {
    pub origin: RuleOrigin,
    pub keys: Keys,
    /// The folders that launches have seen at its path, and that are no longer there.
    pub former_folders: Vec<FolderId>,
    /// What `~` stands for.
    home: PathBuf,
}

impl Rule {
    /// `line_at` turns an offset in the config into the number of its line.
    pub fn new(keys: Keys, home: &Path, line_at: impl Fn(usize) -> usize) -> Self {
        let origin = RuleOrigin {
            path: resolve(&keys.path.folder.expand(home)),
            line: line_at(keys.path.offset),
            renamed_from: None,
        };
        Self { origin, keys, former_folders: Vec::new(), home: home.into() }
    }

    pub fn covers(&self, root: &Path) -> bool {
        root.starts_with(&self.origin.path)
    }

    /// The rule as it applies in its own folder, if that has been renamed and holds `root`.
    pub fn followed_to(&self, root: &Path) -> Option<Self> {
        if self.former_folders.is_empty() {
            return None;
        }
        let is_its_folder = |dir: &Identity| self.former_folders.iter().any(|folder| folder.is_same_folder(dir.id));
        let folder = root.ancestors().filter_map(Identity::of).find(is_its_folder)?;
        let origin =
            RuleOrigin { path: folder.path, line: self.origin.line, renamed_from: Some(self.origin.path.clone()) };
        Some(Self { origin, ..self.clone() })
    }

    /// As the user spelled it, but for `~`.
    pub fn base(&self) -> Option<PathBuf> {
        Some(self.keys.base.as_ref()?.expand(&self.home))
    }

    pub fn layer(&self) -> Option<PathBuf> {
        Some(tidy(&self.keys.layer.as_ref()?.expand(&self.home)))
    }

    /// The keys that this rule sets.
    pub fn settings(&self) -> impl Iterator<Item = Setting> {
        self.keys.table().into_iter().filter(|setting| setting.is_set)
    }

    /// What it gives the project at `root`, beyond the defaults. Each variable and each flag counts by itself.
    pub fn given(&self, root: &Path) -> Vec<GivenSetting> {
        let mut given = Vec::new();
        for Setting { key, value, stake, .. } in self.settings().filter(|setting| !setting.is_default) {
            let mut add = |value, pays, restricts| {
                given.push(GivenSetting { root: root.into(), key: key.into(), value, pays, restricts });
            };
            match stake {
                Stake::AsTheLayerSays => {
                    add(value, self.layer_has(Settings::chooses_payer), self.layer_has(Settings::restricts));
                }
                Stake::AsEachVariableSays => {
                    for (VarName(name), value) in self.keys.env.iter().flatten() {
                        add(json!({name: value}), credentials::may_choose_payer(name), false);
                    }
                }
                Stake::AsEachFlagSays => {
                    for Flag(flag) in self.keys.args.iter().flatten() {
                        let name = flag.split('=').next().unwrap_or_default();
                        // A flag's value may be a key, and this goes into backups.
                        let value = json!({name: short_digest(flag.as_bytes())});
                        add(value, false, HARMLESS_FLAGS.split(' ').all(|harmless| harmless != name));
                    }
                }
                _ => add(value, stake == Stake::Payer, stake == Stake::Restriction),
            }
        }
        given
    }

    /// All that it says about who pays, to compare with another rule's. The values may be secrets.
    pub fn payer(&self) -> Vec<Value> {
        let variables = self.keys.env.iter().flatten().filter(|(name, _)| credentials::may_choose_payer(&name.0));
        let keys = self.given(&self.origin.path).into_iter().filter(|it| it.pays).map(|it| it.value);
        keys.chain(variables.map(|(_, value)| json!(value.0))).collect()
    }

    /// Whether it puts something in the place of the base's own login. A cloud's profile or a proxy alone does not.
    pub fn replaces_login(&self) -> bool {
        let in_rule = |name: &str| self.keys.env.as_ref()?.get(&VarName(name.into()))?.0.clone();
        let in_layer = |settings: &Settings| {
            settings.has_key_helper() || !credentials::outranking(|name| settings.variable(name), false).is_empty()
        };
        self.keys.account.is_some()
            || self.keys.base.is_some()
            || !credentials::outranking(in_rule, false).is_empty()
            || self.layer_has(in_layer)
    }

    /// A layer whose settings cannot be read may hold anything.
    fn layer_has(&self, is_in: impl Fn(&Settings) -> bool) -> bool {
        self.layer()
            .is_some_and(|dir| !dir.is_dir() || Settings::read(&dir.join(SETTINGS)).map_or(true, |it| is_in(&it)))
    }
}

/// A rule's `path`, and where it stands in the config.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Spanned<FullPath>")]
struct RulePath {
    folder: FullPath,
    offset: usize,
}

impl From<Spanned<FullPath>> for RulePath {
    fn from(path: Spanned<FullPath>) -> Self {
        Self { offset: path.span().start, folder: path.into_inner() }
    }
}

#[test]
fn a_rule_knows_whether_it_chooses_the_payer_or_restricts() {
    let home = tempfile::tempdir().unwrap();
    for (layer, settings) in [
        ("model", r#"{"model": "opus", "permissions": {"allow": ["Read"]}}"#),
        ("helper", r#"{"apiKeyHelper": "pass show key"}"#),
        ("deny", r#"{"permissions": {"deny": ["Read"]}}"#),
        ("broken", "{"),
    ] {
        fs_err::create_dir(home.path().join(layer)).unwrap();
        crate::os::draft::write(&home.path().join(layer).join(SETTINGS), settings.as_bytes()).unwrap();
    }
    for (keys, chooses_payer, restricts) in [
        ("recall = true\nscope = 'path'\nisolate = ['mcp']", false, false),
        ("account = 'default'\nguard = false\nargs = []\nenv = {}", false, false),
        ("account = 'work'", true, false),
        ("base = '~/work'", true, false),
        ("env = { ANTHROPIC_API_KEY = false }", true, false),
        ("env = { TEAM = 'x' }\nargs = ['--model=opus']", false, false),
        ("guard = true", false, true),
        ("args = ['--disallowedTools=Write']", false, true),
        ("layer = '~/model'", false, false),
        ("layer = '~/helper'", true, false),
        ("layer = '~/deny'", false, true),
        ("layer = '~/broken'", true, true),
        ("layer = '~/missing'", true, true),
    ] {
        let rule = Rule::new(toml::from_str(&format!("path = '~'\n{keys}")).unwrap(), home.path(), |_| 1);
        let given = rule.given(home.path());
        let stakes = (given.iter().any(|it| it.pays), given.iter().any(|it| it.restricts));
        assert_eq!(stakes, (chooses_payer, restricts), "{keys}");
    }
}
