//! The checks on the config's rules, and on whether a launch here would keep them, in words.

use super::check::Check;
use super::findings::rules::{self, RuleFinding};
use crate::claude::entries::SETTINGS;
use crate::commands::context::Context;
use crate::failure::Failure;
use crate::launch::probe::Probe;
use crate::launch::requirement::{Effect, Requirement, Topic};
use crate::launch::validate::Verdict;
use crate::resolve::Target;
use crate::resolve::account::ChosenAccount;
use crate::resolve::layer::Layer;

pub fn account(cx: &Context, chosen: Result<ChosenAccount, Failure>) -> Check {
    match chosen {
        Ok(ChosenAccount { account: Some(account), .. }) => {
            Check::ok("account", format!("{}, in {}", &*account.name, cx.short(&account.dir)))
        }
        Ok(default) => Check::ok("account", format!("{}, the base's own login", default.name())),
        Err(failure) => failed("account", failure),
    }
}

/// `probe` is `None` where no Claude answers.
pub fn checks(cx: &Context, target: &Target, probe: Option<&Probe>) -> Vec<Check> {
    let check = |finding| match finding {
        RuleFinding::PathIsGone(rule) => Check::advice(
            "rules",
            format!("the rule at line {} is for {}, which does not exist", rule.line, cx.short(&rule.path)),
            "if that folder was moved or renamed, give the rule its new path",
        ),
        RuleFinding::UnknownAccount { rule, name } => Check::fail(
            "account",
            format!("the rule for {} names the account {}, which does not exist", cx.short(&rule), &*name),
            format!("claudebox --account {} auth login", &*name),
        ),
        RuleFinding::UnreadableAccounts(e) => Check::fail("account", e, "make that folder readable"),
        RuleFinding::Layer(Ok(layer)) => of_layer(cx, &layer, probe),
        RuleFinding::Layer(Err(failure)) => failed("layers", failure),
    };
    rules::findings(cx.ws(), target).into_iter().map(check).collect()
}

fn of_layer(cx: &Context, layer: &Layer, probe: Option<&Probe>) -> Check {
    let dir = cx.short(&layer.dir);
    if layer.parts.is_empty() {
        let fix = "a layer holds CLAUDE.md, rules/, skills/, agents/, commands/, .mcp.json or settings.json";
        return Check::advice("layers", format!("{dir} gives nothing"), fix);
    }
    let probe = probe.filter(|_| !layer.settings.0.is_empty());
    match probe.map(|probe| probe.verdict(&layer.settings)).transpose() {
        Ok(Some(Verdict::Rejects(keys))) => Check::fail(
            "layers",
            format!("Claude rejects {keys} in {dir}/{SETTINGS}"),
            "mend that; until then, no launch with this layer goes ahead",
        ),
        Ok(_) => Check::ok("layers", format!("{dir} gives {}", layer.parts.join(", "))),
        Err(e) => Check::advice("layers", format!("cannot have Claude check {dir}/{SETTINGS}: {e:#}"), "try again"),
    }
}

pub fn of_requirement(cx: &Context, Requirement { topic, what, delivery }: &Requirement) -> Check {
    let check = match topic {
        Topic::Account => "account",
        Topic::Env => "env",
        Topic::Args => "args",
        Topic::Isolate => "isolate",
        Topic::Layers => "layers",
        Topic::Guard => "guard",
        Topic::Recall => "recall",
        Topic::Settings => "settings",
    };
    match delivery {
        Ok(how) => Check::ok(check, cx.short_text(&format!("{what}, {how}"))),
        Err(hindrance) => {
            let detail = cx.short_text(&hindrance.explain(&[what]));
            match hindrance.effect {
                Effect::Warn => Check::advice(check, detail, &hindrance.fix),
                Effect::Refuse => Check::fail(check, detail, &hindrance.fix),
            }
        }
    }
}

fn failed(check: &'static str, failure: Failure) -> Check {
    Check::fail(check, &failure, failure.hint.clone().unwrap_or_default())
}
