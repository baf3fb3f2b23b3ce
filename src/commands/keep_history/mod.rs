//! `--keep-history`: how long Claude keeps conversations.

mod setting;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::context::Context;
use super::run::Run;
use crate::claude::CONFIG_DIR;
use crate::claude::settings::{DAY, SWEEP_KEY};
use crate::failure::ExitStatus;
use crate::resolve::Choice;
use crate::ui::{self, count};
use setting::Overrider;

#[derive(Args)]
pub struct KeepHistory {
    /// Such as 90d or 2y; a bare number is days. Without it, ten years
    #[arg(value_name = "AGE", value_parser = whole_days, value_hint = ValueHint::Other)]
    days: Option<u64>,
}

impl Run for KeepHistory {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        let kept = setting::run(cx.ws(), &cx.target(choice)?, self.days)?;
        let file = cx.short(&kept.file);
        let period = count(kept.days as usize, "day");
        ui::print(match kept.earlier_days {
            Some(earlier) if earlier == kept.days => format!("{file} already keeps conversations for {period}\n"),
            Some(earlier) => format!("{file} now keeps conversations for {period}, in place of {earlier}\n"),
            None => format!("{file} now keeps conversations for {period}\n"),
        })?;
        if kept.threatened > 0 {
            ui::warn(format_args!("at that age, Claude will soon delete {}", count(kept.threatened, "conversation")));
            ui::hint("to prevent that, give a longer AGE before the next launch");
        }
        for (path, (overrider, days)) in &kept.overrides {
            let value = days.map_or("something else".into(), |days| days.to_string());
            let (scope, fix) = match overrider {
                Overrider::Organisation => {
                    ("under your organisation's policy", "only its administrator can change that")
                }
                Overrider::Project => ("in that project", "take the key out of that file"),
            };
            ui::warn(format_args!("{} sets {SWEEP_KEY} to {value}, which overrides this {scope}", cx.short(path)));
            ui::hint(fix);
        }
        for base in &kept.other_bases {
            ui::note(format_args!("the base {} has its own settings, without {SWEEP_KEY}", cx.short(base)));
            ui::hint(format_args!("run this again in one of its projects, or with {CONFIG_DIR}={}", ui::quote(base)));
        }
        Ok(ExitStatus::Success)
    }
}

fn whole_days(age: &str) -> Result<u64, String> {
    let days = match age.parse::<u32>() {
        Ok(days) => days.into(),
        Err(_) => humantime::parse_duration(age).map_err(|e| e.to_string())?.as_secs() / DAY.as_secs(),
    };
    match days {
        0 => Err("it must be a day at least; `m` is minutes, and `M` months".into()),
        1..=365_000 => Ok(days),
        _ => Err("it may be 365000 days at most".into()),
    }
}
