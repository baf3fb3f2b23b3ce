//! `--keep-history`: telling Claude, in the base's settings, how long to keep conversations.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use clap::{Args, ValueHint};
use itertools::Itertools;

use super::context::Context;
use super::run::{Run, Since};
use crate::catalog::Sweep;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{self, DAY, SWEEP_KEY, Settings, SettingsFile};
use crate::failure::{ExitStatus, Failure};
use crate::os::draft::Replacement;
use crate::os::fs::{self, Optional};
use crate::os::path::resolve;
use crate::resolve::{Choice, Target, account};
use crate::store::Store;
use crate::ui::{self, count};

const TEN_YEARS: u64 = 3650;

#[derive(Args)]
pub struct KeepHistory {
    /// Such as 90d, 6mo or 2y; a bare number is days, and a day counts as its age. Without it, ten years
    #[arg(value_name = "AGE", value_parser = whole_days, value_hint = ValueHint::Other)]
    days: Option<u64>,
}

impl Run for KeepHistory {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        let target = cx.target(choice)?;
        let file = target.base().dir().join(SETTINGS);
        let before = Settings::read(&file)?;
        // Without an AGE, a period that is longer than ten years stays.
        let days = self.days.unwrap_or(before.sweep_days().unwrap_or(0).max(TEN_YEARS));
        if before.sweep_days() != Some(days) {
            let by_hand = format!("put \"{SWEEP_KEY}\": {days} in that file, or in whatever generates it");
            write_days(&file, days).map_err(|e| Failure::general(e).hint(by_hand))?;
        }

        let shown = cx.short(&file);
        let period = count(days as usize, "day");
        ui::print(match before.sweep_days() {
            Some(earlier) if earlier == days => format!("{shown} already keeps conversations for {period}\n"),
            Some(earlier) => format!("{shown} now keeps conversations for {period}, in place of {earlier}\n"),
            None => format!("{shown} now keeps conversations for {period}\n"),
        })?;
        let sweep = Sweep::of(target.base());
        if sweep.after < before.sweep_after() {
            warn_of_deletions(&cx.store, &target, &sweep)?;
        }
        warn_of_overrides(&cx, &target, &file, days)?;
        Ok(ExitStatus::Success)
    }
}

fn whole_days(age: &str) -> Result<u64, &'static str> {
    let days = match age.parse::<u32>() {
        Ok(days) => days.into(),
        Err(_) => match age.parse()? {
            Since::Age(age) => age.as_secs() / DAY.as_secs(),
            day @ Since::Day(_) => {
                day.time(SystemTime::now()).elapsed().unwrap_or_default().as_secs().div_ceil(DAY.as_secs())
            }
        },
    };
    match days {
        0 => Err("it must be a day at least"),
        1..=365_000 => Ok(days),
        _ => Err("it may be 365000 days at most"),
    }
}

pub fn write_days(named: &Path, days: u64) -> io::Result<()> {
    let file = &resolve(named);
    if named.is_symlink() && !file.parent().is_some_and(Path::is_dir) {
        return Err(fs::error(named, ErrorKind::NotFound, "is a link into a folder that is not there"));
    }
    let (bytes, metadata) = fs::read_with_metadata(file, fs::SMALL).optional()?.unzip();
    // A rename would get past the file's own mode.
    if metadata.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
        return Err(fs::error(file, ErrorKind::PermissionDenied, "is read-only, and stays as it is"));
    }
    let text = settings::with_number(&bytes.unwrap_or_default(), SWEEP_KEY, days)
        .ok_or_else(|| fs::error(file, ErrorKind::InvalidData, "not a valid JSON object"))?;
    fs::create_private_dir(file.parent().unwrap_or(file))?;
    let mut draft = Replacement::of(file, metadata, 0o600)?;
    draft.write_all(&text)?;
    draft.finish()
}

/// Counts what `sweep` will soon delete in the base, and in the instances that go by the base's settings.
fn warn_of_deletions(store: &Store, target: &Target, sweep: &Sweep) -> io::Result<()> {
    let mut instances = store.instances()?;
    instances.retain(|instance| {
        let rules = &instance.record.rules;
        instance.record.key.has_same_base(&target.key)
            && !rules.isolates(SETTINGS)
            && Sweep::set_by_project(&instance.root, &rules.layers).is_none()
    });
    let dirs = instances.iter().map(|instance| instance.dir.as_path()).chain([target.base().dir()]);
    let transcripts = dirs.flat_map(|dir| sweep.threatened_in(dir, store.now));
    let threatened = transcripts.filter_map(|transcript| transcript.id().map(String::from)).unique().count();
    if threatened > 0 {
        ui::warn(format_args!(
            "at that age, Claude or `claudebox --gc` will soon delete {}",
            count(threatened, "conversation")
        ));
        ui::hint("to prevent that, give a longer AGE before the next launch");
    }
    Ok(())
}

/// An organisation's policy beats the base's settings, and so do this project's own.
fn warn_of_overrides(cx: &Context, target: &Target, base_file: &Path, days: u64) -> io::Result<()> {
    let warn = |SettingsFile { path, settings }: &SettingsFile, scope: &str, fix: &str| {
        if settings.sweep_days() != Some(days) && resolve(path) != resolve(base_file) {
            let value = settings.sweep_days().map_or("something else".into(), |days| days.to_string());
            ui::warn(format_args!("{} sets {SWEEP_KEY} to {value}, which overrides this {scope}", cx.short(path)));
            ui::hint(fix);
        }
    };
    let accounts = account::all(&cx.resolver, &cx.store)?.into_iter().map(|account| account.dir);
    let logins = accounts.chain([target.base().dir().into()]);
    let policies = logins.filter_map(|dir| ManagedPolicy::read(&[&dir]).setting(SWEEP_KEY).cloned());
    for policy in policies.unique_by(|policy| policy.path.clone()) {
        warn(&policy, "under your organisation's policy", "only its administrator can change that");
    }
    let layers: Vec<_> = target.project.settings.layers().map(|layer| layer.value).collect();
    if let Some(file) = Sweep::set_by_project(&target.project.natural_root, &layers) {
        warn(&file, "in this project", "take the key out of that file");
    }
    Ok(())
}
