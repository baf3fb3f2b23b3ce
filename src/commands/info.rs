//! `--info`: the plan of a launch here, and where each value came from. It creates nothing.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use console::style;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::context::{self, Context};
use super::events;
use super::run::{JsonFlag, Run};
use crate::claude::entries::{MEMORY, PROJECTS};
use crate::claude::{self, folder, records};
use crate::failure::ExitStatus;
use crate::launch::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::launch::{ExecChain, LaunchPlan, Program, Request};
use crate::lifecycle::{copies, follow, inbox};
use crate::model::{Account, Name};
use crate::os::path::expand;
use crate::ownership::choose::{Preparation, Step};
use crate::resolve::account::{AccountSource, ChosenAccount};
use crate::resolve::layer::Layer;
use crate::resolve::rule::{RuleOrigin, Setting};
use crate::resolve::{BaseSource, Choice, Target};
use crate::store::PendingCopy;
use crate::ui::{self, JsonPath};

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
struct ShownPlan<'a> {
    root: JsonPath,
    id: String,
    name: Option<&'a Name>,
    instance: JsonPath,
    /// The folder in which Claude keeps this project's memory.
    memory: JsonPath,
    exists: bool,
    step: &'static str,
    /// What the launch would do before it starts Claude.
    plan: Vec<String>,
    base: JsonPath,
    account: &'a str,
    login: JsonPath,
    claude: Option<JsonPath>,
    store: JsonPath,
    config: Option<JsonPath>,
    /// The keys of [`plain_settings`].
    #[serde(flatten)]
    settings: IndexMap<&'static str, Value>,
    layers: Vec<ShownLayer>,
    /// "set" or "unset". The values may be secrets.
    env: BTreeMap<&'a str, &'static str>,
    requirements: Vec<ShownRequirement<'a>>,
    /// Where each value that is not the default came from.
    sources: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct ShownLayer {
    path: JsonPath,
    /// Names only: the values may be secrets.
    gives: Vec<String>,
}

#[derive(Serialize)]
struct ShownRequirement<'a> {
    topic: Topic,
    what: &'a str,
    /// "holds", "off", "warning" or "refused".
    status: &'static str,
    /// How it reaches Claude, or what defeats it.
    detail: &'a str,
    fix: Option<&'a str>,
}

impl<'a> From<&'a Requirement> for ShownRequirement<'a> {
    fn from(Requirement { topic, what, delivery }: &'a Requirement) -> Self {
        let (status, detail, fix) = match delivery {
            Ok(how) => ("holds", how, None),
            Err(Hindrance { effect: Effect::Mention, cause, fix }) => ("off", cause, Some(&**fix)),
            Err(Hindrance { effect: Effect::Warn, cause, fix }) => ("warning", cause, Some(&**fix)),
            Err(Hindrance { effect: Effect::Refuse, cause, fix }) => ("refused", cause, Some(&**fix)),
        };
        Self { topic: *topic, what, status, detail, fix }
    }
}

impl From<&Layer> for ShownLayer {
    fn from(layer: &Layer) -> Self {
        let describe = |part: &&str| {
            let names = layer.names_in(part);
            if names.is_empty() { (*part).into() } else { format!("{part} ({})", names.join(", ")) }
        };
        Self { path: (&layer.dir).into(), gives: layer.parts.iter().map(describe).collect() }
    }
}

impl Run for Info {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        let request = Request { choice: choice.clone(), program: Program::Claude, args: Vec::new() };
        let LaunchPlan { target, preparation: Some(preparation), command, .. } =
            LaunchPlan::new(cx.ws(), request, &context::cwd()?)?
        else {
            return Ok(ExitStatus::Success);
        };
        cx.warn_if_broken(&target);
        let instance = &preparation.wanted;
        let settings = &target.project.settings;
        let config = &cx.resolver.config;
        let claude = ExecChain::inherited(&cx.resolver.env).find(&cx.resolver).ok();
        let verb = |value: Option<&str>| if value.is_some() { "set" } else { "unset" };
        let memory = match &command.chosen_memory {
            Some(chosen) => expand(chosen, &cx.store.home),
            None => instance.dir.join(PROJECTS).join(folder::name(&target.project.memory_key())).join(MEMORY),
        };
        let info = ShownPlan {
            root: (&target.project.root).into(),
            id: instance.id.to_string(),
            name: target.key.name.as_ref(),
            instance: (&instance.dir).into(),
            memory: memory.into(),
            exists: instance.dir.exists(),
            step: preparation.step.into(),
            plan: describe(&cx, &target, &preparation)?,
            base: target.key.base_as_spelled().into(),
            account: target.account.as_ref().map_or(Account::DEFAULT, ChosenAccount::name),
            login: command.env.path(claude::STORAGE_DIR).unwrap_or(cx.store.home.join(".claude")).into(),
            claude: claude.as_ref().map(|(path, _)| path.into()),
            store: (&cx.store.dir).into(),
            config: config.file.clone().map(JsonPath),
            settings: plain_settings(&target).map(|(setting, _)| (setting.key, setting.value)).collect(),
            layers: command.layers.iter().map(Into::into).collect(),
            env: settings.env().into_iter().map(|(name, variable)| (name, verb(variable.value))).collect(),
            requirements: command.requirements.iter().map(Into::into).collect(),
            sources: sources(&cx, &target, claude.as_ref().map(|(_, source)| *source)),
        };
        if self.json.on { ui::print_json(&info) } else { ui::print(text(&cx, &info)?) }?;
        Ok(ExitStatus::Success)
    }
}

/// What the launch would do before it starts Claude.
fn describe(cx: &Context, target: &Target, preparation: &Preparation) -> Result<Vec<String>> {
    let mut lines = Vec::from_iter(match preparation.step {
        Step::Restore => Some("would bring the instance back from the trash".into()),
        Step::Create => Some("would create the instance".into()),
        Step::Ready | Step::Relocate | Step::FinishCopy => None,
    });
    for moved in &preparation.wanted.record.moves {
        let from = cx.short(&follow::old_path(&preparation.wanted, moved));
        let conversations = moved.files.iter().filter_map(|file| records::conversation_id(file)).count();
        lines.push(format!("would follow a move from {from}: {}", ui::count(conversations, "conversation")));
    }
    for copy in &preparation.wanted.record.pending {
        let verb = if matches!(copy, PendingCopy::Import(_)) { "import" } else { "adopt" };
        for (from, plan) in copies::plans(cx.ws(), target, &preparation.wanted, copy)? {
            let report = plan.into_forecast();
            if !report.added.is_empty() {
                lines.push(format!("would {verb} {} from {}", events::summary(&report), cx.short(&from)));
            }
        }
    }
    for inbox in inbox::with_news(cx.ws(), target, &preparation.wanted)? {
        let report = inbox.plan_for_news()?.into_forecast();
        if !report.added.is_empty() {
            lines.push(format!("would import {} from {}", events::summary(&report), cx.short(inbox.dir())));
        }
    }
    lines.extend(preparation.offers.iter().map(|offer| events::offer_text(cx, target.key.name.as_ref(), offer)));
    Ok(lines)
}

/// The rules' keys that are shown as they stand. The others depend on more than the deepest rule, and have fields of
/// their own in [`ShownPlan`].
fn plain_settings(target: &Target) -> impl Iterator<Item = (Setting, Option<&RuleOrigin>)> {
    let table = target.project.settings.table().into_iter();
    table.filter(|(setting, _)| !matches!(setting.key, "base" | "account" | "layer" | "env"))
}

/// Where each value that is not the default came from. `claude` says how Claude was found.
fn sources(cx: &Context, target: &Target, claude: Option<&str>) -> BTreeMap<String, String> {
    let settings = &target.project.settings;
    let rule = |origin: &RuleOrigin| format!("the rule for {}, line {}", cx.short(&origin.path), origin.line);
    let base = match target.base_source {
        BaseSource::Default => None,
        BaseSource::Variable => Some(claude::CONFIG_DIR.into()),
        BaseSource::Rule => settings.base().map(|base| rule(base.rule)),
        BaseSource::Record => Some("the Claude window that this runs in".into()),
    };
    let account = match target.account.as_ref().map_or(AccountSource::Default, |account| account.source) {
        AccountSource::Default => None,
        AccountSource::Flag => Some("--account".into()),
        AccountSource::OuterLaunch => Some("the Claude window that this runs in".into()),
        AccountSource::Conversation => Some("the conversation".into()),
        AccountSource::Rule => settings.account().map(|account| rule(account.rule)),
    };
    let chosen = [("base", base), ("account", account), ("claude", claude.map(String::from))];
    let plain = plain_settings(target).map(|(setting, origin)| (setting.key, origin.map(rule)));
    let mut sources: BTreeMap<_, _> =
        chosen.into_iter().chain(plain).filter_map(|(key, source)| Some((key.into(), source?))).collect();
    sources.extend(settings.layers().enumerate().map(|(index, layer)| (format!("layers.{index}"), rule(layer.rule))));
    sources.extend(settings.env().iter().map(|(name, variable)| (format!("env.{name}"), rule(variable.rule))));
    sources
}

fn text(cx: &Context, info: &ShownPlan) -> Result<String> {
    let mut text = String::new();
    // `key` is the value's key in `sources`.
    let mut line = |label: &str, value: &str, key: &str| {
        let source = info.sources.get(key).map(|source| style(format!(" (from {source})")).dim().to_string());
        writeln!(text, "{:10}{value}{}", style(label).bold(), source.unwrap_or_default())
    };
    let path = |path: &JsonPath| cx.short(&path.0);

    let mut values = vec![("root", path(&info.root))];
    values.extend(info.name.map(|name| ("name", name.to_string())));
    values.extend([
        ("instance", path(&info.instance) + if info.exists { "" } else { " (not created yet)" }),
        ("memory", path(&info.memory)),
        ("base", path(&info.base)),
        ("account", info.account.into()),
        ("login", path(&info.login)),
        ("claude", info.claude.as_ref().map_or("not found".into(), path)),
        ("config", info.config.as_ref().map_or("none".into(), path)),
    ]);
    for (&key, value) in &info.settings {
        // A switch or a list gets a line only if a rule sets it.
        if value.is_string() || info.sources.contains_key(key) {
            values.push((key, in_words(value)));
        }
    }
    for (key, value) in values {
        line(key, &value, key)?;
    }
    for (index, layer) in info.layers.iter().enumerate() {
        let gives = if layer.gives.is_empty() { "nothing".into() } else { ui::printable(layer.gives.join(", ")) };
        line("layer", &format!("{}: {gives}", path(&layer.path)), &format!("layers.{index}"))?;
    }
    for (name, verb) in &info.env {
        line("env", &format!("{name} {verb}"), &format!("env.{name}"))?;
    }
    for ShownRequirement { what, status, detail, fix, .. } in &info.requirements {
        let sentence = match fix {
            Some(fix) => format!("{what}: {detail}; {fix}"),
            None => format!("{what}, {detail}"),
        };
        line(status, &cx.short_text(&sentence), status)?;
    }
    for step in &info.plan {
        line("plan", step, "plan")?;
    }
    Ok(text)
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Bool(true) => "on".into(),
        Value::Bool(false) => "off".into(),
        Value::String(word) => ui::quote(word),
        Value::Array(words) => words.iter().map(in_words).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
