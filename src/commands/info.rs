//! `--info`: the plan of a launch here, and where each value came from. It creates nothing.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use console::style;
use serde::Serialize;

use super::context::{self, Context};
use super::events;
use super::run::{JsonFlag, Run};
use crate::claude;
use crate::failure::ExitStatus;
use crate::launch::forecast::{self, Forecast};
use crate::launch::requirement::{Effect, Requirement, Topic};
use crate::launch::{ExecChain, LaunchPlan, Program, Request};
use crate::model::{Account, Name, Scope};
use crate::ownership::choose::{Preparation, Step};
use crate::resolve::account::{AccountSource, ChosenAccount};
use crate::resolve::config::{RuleOrigin, Ruled};
use crate::resolve::layer::Layer;
use crate::resolve::{BaseSource, Choice, Target};
use crate::store::PendingCopy;
use crate::transfer::Item;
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
    scope: Scope,
    layers: Vec<ShownLayer>,
    guard: bool,
    recall: bool,
    isolate: &'a [String],
    share: &'a [String],
    args: &'a [String],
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
    /// "holds", "warning" or "refused".
    status: &'static str,
    /// How it reaches Claude, or what defeats it.
    detail: &'a str,
    fix: Option<&'a str>,
}

impl<'a> From<&'a Requirement> for ShownRequirement<'a> {
    fn from(Requirement { topic, what, delivery }: &'a Requirement) -> Self {
        let (status, detail, fix) = match delivery {
            Ok(how) => ("holds", how, None),
            Err(hindrance) if hindrance.effect == Effect::Warn => ("warning", &hindrance.cause, Some(&*hindrance.fix)),
            Err(hindrance) => ("refused", &hindrance.cause, Some(&*hindrance.fix)),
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
    const ACTS_ON_ONE_INSTANCE: bool = true;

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
        let verb = |set: &Ruled<Option<String>>| if set.value.is_some() { "set" } else { "unset" };
        let info = ShownPlan {
            root: (&target.project.root).into(),
            id: instance.id.to_string(),
            name: target.key.name.as_ref(),
            instance: (&instance.dir).into(),
            exists: instance.dir.exists(),
            step: match preparation.step {
                Step::Ready => "ready",
                Step::Restore => "restore",
                Step::Create => "create",
                Step::Relocate => "relocate",
                Step::FinishCopy => "finish-copy",
            },
            plan: describe(&cx, &target, &preparation)?,
            base: target.key.base_as_spelled().into(),
            account: target.account.as_ref().map_or(Account::DEFAULT, ChosenAccount::name),
            login: command.env.path(claude::STORAGE_DIR).unwrap_or(cx.store.home.join(".claude")).into(),
            claude: claude.as_ref().map(|(path, _)| path.into()),
            store: (&cx.store.dir).into(),
            config: config.file.clone().map(JsonPath),
            scope: settings.scope(),
            layers: command.layers.iter().map(Into::into).collect(),
            guard: settings.guard(),
            recall: settings.recall().is_some(),
            isolate: settings.isolate(),
            share: &config.share,
            args: settings.args(),
            env: settings.env.iter().map(|(name, set)| (&**name, verb(set))).collect(),
            requirements: command.requirements.iter().map(Into::into).collect(),
            sources: sources(&cx, &target, claude.as_ref().map(|(_, source)| *source)),
        };
        if self.json.on { ui::print_json(&info) } else { ui::print(text(&cx, &info)?) }?;
        Ok(ExitStatus::Success)
    }
}

fn describe(cx: &Context, target: &Target, preparation: &Preparation) -> Result<Vec<String>> {
    let mut lines = Vec::from_iter(match preparation.step {
        Step::Restore => Some("would bring the instance back from the trash".into()),
        Step::Create | Step::Relocate => Some("would create the instance".into()),
        Step::Ready | Step::FinishCopy => None,
    });
    for Forecast { copy, from, report } in forecast::of(cx.ws(), target, &preparation.wanted)? {
        let from = cx.short(&from);
        let conversations = ui::count(report.count(Item::Conversation), "conversation");
        lines.extend(match copy {
            PendingCopy::Move { .. } | PendingCopy::Checkouts(_) => {
                Some(format!("would follow a move from {from}: {conversations}"))
            }
            _ if report.added.is_empty() => None,
            PendingCopy::Import(_) | PendingCopy::Conversation(_) => {
                Some(format!("would import {} from {from}", events::summary(&report)))
            }
            PendingCopy::Adopt(_) => Some(format!("would adopt {} from {from}", events::summary(&report))),
        });
    }
    lines.extend(preparation.offers.iter().map(|offer| events::offer_text(cx, target.key.name.as_ref(), offer)));
    Ok(lines)
}

fn sources(cx: &Context, target: &Target, claude: Option<&str>) -> BTreeMap<String, String> {
    let settings = &target.project.settings;
    let rule = |origin: &RuleOrigin| format!("the rule for {}, line {}", cx.short(&origin.path), origin.line);
    let base = match target.base_source {
        BaseSource::Default => None,
        BaseSource::Variable => Some(claude::CONFIG_DIR.into()),
        BaseSource::Rule => settings.base.as_ref().map(|base| rule(&base.rule)),
        BaseSource::Record => Some("the outer launch".into()),
    };
    let account = match target.account.as_ref().map_or(AccountSource::Default, |account| account.source) {
        AccountSource::Default => None,
        AccountSource::Flag => Some("--account".into()),
        AccountSource::OuterLaunch => Some("the outer launch".into()),
        AccountSource::Conversation => Some("the conversation".into()),
        AccountSource::Rule => settings.account.as_ref().map(|account| rule(&account.rule)),
    };
    let keys = [
        ("account", account),
        ("guard", settings.guard.as_ref().map(|guard| rule(&guard.rule))),
        ("recall", settings.recall.as_ref().map(|recall| rule(&recall.rule))),
        ("claude", claude.map(String::from)),
        ("base", base),
        ("scope", settings.scope.as_ref().map(|scope| rule(&scope.rule))),
        ("isolate", settings.isolate.as_ref().map(|isolate| rule(&isolate.rule))),
        ("args", settings.args.as_ref().map(|args| rule(&args.rule))),
    ];
    let variables = settings.env.iter().map(|(name, set)| (format!("env.{name}"), rule(&set.rule)));
    let layers =
        settings.layers.iter().enumerate().map(|(index, layer)| (format!("layers.{index}"), rule(&layer.rule)));
    keys.into_iter().filter_map(|(key, source)| Some((key.into(), source?))).chain(layers).chain(variables).collect()
}

fn text(cx: &Context, info: &ShownPlan) -> Result<String> {
    let path = |path: &JsonPath| cx.short(&path.0);
    let words = |words: &[String]| words.iter().map(ui::quote).collect::<Vec<_>>().join(" ");
    let scope = match info.scope {
        Scope::Repo => "repo",
        Scope::Worktree => "worktree",
        Scope::Path => "path",
    };
    // A switch that no rule sets gets no line.
    let switch = |key, is_on| {
        let state = if is_on { "on" } else { "off" };
        (key, if info.sources.contains_key(key) { state.into() } else { String::new() })
    };
    let lines = [
        ("root", path(&info.root)),
        ("name", info.name.map(|name| name.to_string()).unwrap_or_default()),
        ("instance", path(&info.instance) + if info.exists { "" } else { " (not created yet)" }),
        ("base", path(&info.base)),
        ("account", info.account.into()),
        ("login", path(&info.login)),
        ("claude", info.claude.as_ref().map_or("not found".into(), path)),
        ("config", info.config.as_ref().map_or("none".into(), path)),
        ("scope", scope.into()),
        switch("guard", info.guard),
        switch("recall", info.recall),
        ("isolate", words(info.isolate)),
        ("share", words(info.share)),
        ("args", words(info.args)),
    ];
    let lines = lines.into_iter().map(|(key, value)| (key, value, info.sources.get(key)));
    let variables =
        info.env.iter().map(|(name, verb)| ("env", format!("{name} {verb}"), info.sources.get(&format!("env.{name}"))));
    let layers = info.layers.iter().enumerate().map(|(index, layer)| {
        let gives = if layer.gives.is_empty() { "nothing".into() } else { ui::printable(layer.gives.join(", ")) };
        ("layer", format!("{}: {gives}", path(&layer.path)), info.sources.get(&format!("layers.{index}")))
    });
    let requirements = info.requirements.iter().map(|ShownRequirement { what, status, detail, fix, .. }| {
        let line = match fix {
            Some(fix) => format!("{what}: {detail}; {fix}"),
            None => format!("{what}, {detail}"),
        };
        (*status, cx.short_text(&line), None)
    });
    let plan = info.plan.iter().map(|step| ("plan", step.clone(), None));
    let mut text = String::new();
    for (key, value, source) in lines
        .chain(layers)
        .chain(variables)
        .chain(requirements)
        .chain(plan)
        .filter(|(_, value, source)| !value.is_empty() || source.is_some())
    {
        let source = source.map(|source| style(format!(" (from {source})")).dim().to_string());
        writeln!(text, "{:10}{value}{}", style(key).bold(), source.unwrap_or_default())?;
    }
    Ok(text)
}
