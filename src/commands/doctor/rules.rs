//! Whether what the config's rules name is there, and whether a launch here would keep the rules.

use super::check::Check;
use crate::claude::entries::SETTINGS;
use crate::commands::context::Context;
use crate::failure::Failure;
use crate::launch::probe::Probe;
use crate::launch::requirement::{Effect, Requirement};
use crate::launch::validate::SettingsVerdict;
use crate::lifecycle::logins;
use crate::model::Account;
use crate::resolve::Target;
use crate::resolve::account::{self, ChosenAccount};
use crate::resolve::layer::{self, Layer};

pub fn account(cx: &Context, chosen: Result<ChosenAccount, Failure>) -> Check {
    match chosen {
        Ok(ChosenAccount { account: Some(account), .. }) => {
            Check::ok("account", format!("{}, in {}", account.name, cx.short(&account.dir)))
        }
        Ok(default) => Check::ok("account", format!("{}, your ordinary login", default.name())),
        Err(failure) => failed("account", failure),
    }
}

/// `probe` is `None` where no Claude answers.
pub fn checks(cx: &Context, target: &Target, probe: Option<&Probe>) -> Vec<Check> {
    let config = &cx.resolver.config;
    let mut checks = all_accounts(cx, target);
    for rule in config.origins().filter(|rule| !rule.path.is_dir()) {
        checks.push(Check::advice(
            "rules",
            format!("the rule at line {} is for {}, which does not exist", rule.line, cx.short(&rule.path)),
            "if that folder was moved or renamed, give the rule its new path",
        ));
    }
    checks.extend(config.layers().map(|rule| match Layer::read(&rule, config) {
        Ok(layer) => of_layer(cx, &layer, probe),
        Err(failure) => failed("layers", failure),
    }));
    checks
}

fn all_accounts(cx: &Context, target: &Target) -> Vec<Check> {
    let known = match account::all(&cx.resolver, &cx.store) {
        Ok(known) => known,
        Err(e) => return vec![Check::fail("account", e, "make that folder readable")],
    };
    let problems = logins::problems(cx.ws(), target.base(), &known, |_| true);
    let mut checks: Vec<_> = problems.into_iter().map(|it| Check::advice("account", it.what, it.fix)).collect();
    // The rules over `target` itself are left out, since its launch plan reports their account.
    for (rule, name) in cx.resolver.config.ruled_accounts() {
        let is_known = known.iter().any(|account| account.name == *name && account.dir.is_dir());
        if !is_known && name.as_str() != Account::DEFAULT && !target.project.natural_root.starts_with(&rule.path) {
            checks.push(Check::fail(
                "account",
                format!("the rule for {} names the account {name}, which does not exist", cx.short(&rule.path)),
                format!("claudebox --account {name} auth login"),
            ));
        }
    }
    checks
}

fn of_layer(cx: &Context, layer: &Layer, probe: Option<&Probe>) -> Check {
    let dir = cx.short(&layer.dir);
    if layer.parts.is_empty() {
        let fix = format!("put any of these in it: {}", layer::PARTS.join(", "));
        return Check::advice("layers", format!("{dir} gives nothing"), fix);
    }
    let verdict = match probe {
        Some(probe) if !layer.settings.0.is_empty() => probe.verdict(&layer.settings).map(Some),
        _ => Ok(None),
    };
    match verdict {
        Ok(Some(SettingsVerdict::Rejects(keys))) => Check::fail(
            "layers",
            format!("Claude rejects {keys} in {dir}/{SETTINGS}"),
            "correct that value; until then, Claude drops all of this layer's settings",
        ),
        Ok(_) => Check::ok("layers", format!("{dir} gives {}", layer.parts.join(", "))),
        Err(e) => Check::advice("layers", format!("cannot have Claude check {dir}/{SETTINGS}: {e:#}"), "try again"),
    }
}

pub fn of_requirement(cx: &Context, Requirement { topic, what, delivery }: &Requirement) -> Check {
    let check = topic.into();
    match delivery {
        Ok(how) => Check::ok(check, cx.short_text(&format!("{what}, {how}"))),
        Err(hindrance) => {
            let detail = cx.short_text(&hindrance.explain(&[what]));
            match hindrance.effect {
                Effect::Mention | Effect::Warn => Check::advice(check, detail, &hindrance.fix),
                Effect::Refuse => Check::fail(check, detail, &hindrance.fix),
            }
        }
    }
}

fn failed(check: &'static str, failure: Failure) -> Check {
    Check::fail(check, &failure, failure.hint.clone().unwrap_or_default())
}
