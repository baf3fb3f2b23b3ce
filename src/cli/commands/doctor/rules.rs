//! The checks on what the config's rules name: accounts, layers and the guard.

use super::check::Check;
use crate::cli::context::Context;
use crate::failure::Failure;
use crate::resolve::Target;
use crate::resolve::account::{self, ChosenAccount};
use crate::resolve::layer::Layer;

pub fn checks(cx: &Context, target: &Target, chosen: Result<ChosenAccount, Failure>) -> Vec<Check> {
    let config = &cx.resolver.config;
    let fail = |check, failure: Failure| Check::fail(check, &failure, failure.hint.clone().unwrap_or_default());
    let mut checks = vec![match chosen {
        Ok(ChosenAccount { account: Some(account), .. }) => {
            Check::ok("account", format!("{}, in {}", &*account.name, cx.short(&account.dir)))
        }
        Ok(default) => Check::ok("account", format!("{}, the base's own login", default.name())),
        Err(failure) => fail("account", failure),
    }];
    let known = account::all(&cx.resolver, &cx.store).unwrap_or_else(|e| {
        checks.push(Check::fail("account", e, "make that folder readable"));
        Vec::new()
    });
    for (rule, name) in config.ruled_accounts().filter(|(rule, _)| !target.project.natural_root.starts_with(&rule.path))
    {
        if &**name != crate::model::Account::DEFAULT
            && !known.iter().any(|account| account.name == *name && account.dir.is_dir())
        {
            let detail =
                format!("the rule for {} names the account {}, which does not exist", cx.short(&rule.path), &**name);
            checks.push(Check::fail("account", detail, format!("claudebox --account {} auth login", &**name)));
        }
    }
    checks.extend(config.layers().map(|rule| match Layer::read(&rule, config.file.as_deref()) {
        Ok(layer) if layer.parts.is_empty() => Check::advice(
            "layers",
            format!("{} gives nothing", cx.short(&layer.dir)),
            "a layer holds CLAUDE.md, rules/, skills/, agents/, commands/, .mcp.json or settings.json",
        ),
        Ok(layer) => Check::ok("layers", format!("{} gives {}", cx.short(&layer.dir), layer.parts.join(", "))),
        Err(failure) => fail("layers", failure),
    }));
    checks.extend(
        target
            .project
            .settings
            .guard()
            .then(|| Check::ok("guard", "on; scripts get past it unless Claude's sandbox is on too")),
    );
    checks
}
