//! `--info`: what a launch here would use, and why. It creates nothing.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::claude;
use crate::config::{Origin, Ruled, Scope};
use crate::context::Context;
use crate::launch::plan;
use crate::launch::program::Trail;
use crate::store::Name;
use crate::target::{Chooser, Target};
use crate::ui::{self, JsonPath};

#[derive(Serialize)]
struct Info<'a> {
    root: JsonPath,
    id: String,
    name: Option<&'a Name>,
    instance: JsonPath,
    exists: bool,
    base: JsonPath,
    login: JsonPath,
    claude: Option<JsonPath>,
    store: JsonPath,
    config: Option<JsonPath>,
    scope: Scope,
    isolate: &'a [String],
    share: &'a [String],
    args: &'a [String],
    /// "set" or "unset". The values may be secrets.
    env: BTreeMap<&'a str, &'static str>,
    /// Where each value that is not the default came from.
    sources: BTreeMap<String, String>,
}

pub fn run(cx: &Context, target: &Target, json: bool) -> Result<u8> {
    let (id, settings) = (target.id(), &target.project.settings);
    let dir = cx.store.instance_dir(id);
    let claude = Trail::inherited(&cx.env).find(cx).ok();
    let login = plan::instance_env(cx, target, &dir).path(claude::STORAGE_DIR).unwrap_or(cx.home.join(".claude"));
    let verb = |set: &Ruled<Option<String>>| if set.value.is_some() { "set" } else { "unset" };
    let info = Info {
        root: (&target.project.root).into(),
        id: id.to_string(),
        name: target.name.as_ref(),
        instance: (&dir).into(),
        exists: dir.exists(),
        base: target.base_dir().into(),
        login: login.into(),
        claude: claude.as_ref().map(|(path, _)| path.into()),
        store: (&cx.store.dir).into(),
        config: cx.config.file.clone().map(JsonPath),
        scope: settings.scope(),
        isolate: settings.isolate(),
        share: &cx.config.share,
        args: settings.args(),
        env: settings.env.iter().map(|(name, set)| (&**name, verb(set))).collect(),
        sources: sources(cx, target, claude.as_ref().map(|(_, source)| *source)),
    };
    if json { ui::print_json(&info) } else { ui::print(text(cx, &info)?) }?;
    Ok(0)
}

fn sources(cx: &Context, target: &Target, claude: Option<&str>) -> BTreeMap<String, String> {
    let settings = &target.project.settings;
    let rule = |origin: &Origin| format!("the rule for {}, line {}", cx.short(&origin.path), origin.line);
    let base = match target.chooser {
        Chooser::Nobody => None,
        Chooser::Variable => Some(claude::CONFIG_DIR.into()),
        Chooser::Rule => settings.base.as_ref().map(|base| rule(&base.rule)),
        Chooser::Record => Some("the outer launch".into()),
    };
    let keys = [
        ("claude", claude.map(String::from)),
        ("base", base),
        ("scope", settings.scope.as_ref().map(|scope| rule(&scope.rule))),
        ("isolate", settings.isolate.as_ref().map(|isolate| rule(&isolate.rule))),
        ("args", settings.args.as_ref().map(|args| rule(&args.rule))),
    ];
    let variables = settings.env.iter().map(|(name, set)| (format!("env.{name}"), rule(&set.rule)));
    keys.into_iter().filter_map(|(key, source)| Some((key.into(), source?))).chain(variables).collect()
}

fn text(cx: &Context, info: &Info) -> Result<String> {
    let path = |path: &JsonPath| cx.short(&path.0);
    let words = |words: &[String]| words.iter().map(ui::quote).collect::<Vec<_>>().join(" ");
    let lines = [
        ("root", path(&info.root)),
        ("name", info.name.map(|name| name.to_string()).unwrap_or_default()),
        ("instance", path(&info.instance) + if info.exists { "" } else { " (not created yet)" }),
        ("base", path(&info.base)),
        ("login", path(&info.login)),
        ("claude", info.claude.as_ref().map_or("not found".into(), path)),
        ("config", info.config.as_ref().map_or("none".into(), path)),
        ("scope", serde_json::to_string(&info.scope)?.replace('"', "")),
        ("isolate", words(info.isolate)),
        ("share", words(info.share)),
        ("args", words(info.args)),
    ];
    let lines = lines.into_iter().map(|(key, value)| (key, value, info.sources.get(key)));
    let variables =
        info.env.iter().map(|(name, verb)| ("env", format!("{name} {verb}"), info.sources.get(&format!("env.{name}"))));
    let mut text = String::new();
    for (key, value, source) in
        lines.chain(variables).filter(|(_, value, source)| !value.is_empty() || source.is_some())
    {
        let source = source.map(|source| style(format!(" (from {source})")).dim().to_string());
        writeln!(text, "{:10}{value}{}", style(key).bold(), source.unwrap_or_default())?;
    }
    Ok(text)
}
