//! `--find`: any conversation, in any project.

mod picker;

use std::cmp::Reverse;
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::{style, truncate_str};
use itertools::Itertools;
use serde::Serialize;

use super::context::{self, Context};
use super::launching;
use super::run::{JsonFlag, Run, Since};
use crate::catalog::{self, Candidate, Conversation, DatedVersion, Hit, Query};
use crate::claude::reader::Detail;
use crate::failure::ExitStatus;
use crate::os::fs;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::Choice;
use crate::ui::{self, JsonPath, JsonTime, Table};

/// How many are listed without `--limit`, when there is no word or a model reads them.
const LATEST: usize = 20;

#[derive(Args)]
pub struct Find {
    /// Each must occur in the title or in what was said. Quote a phrase
    #[arg(value_name = "WORD", value_hint = ValueHint::Other)]
    words: Vec<String>,
    /// Only this project's conversations
    #[arg(long)]
    here: bool,
    /// Only those of the projects at or under this folder
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath, conflicts_with = "here")]
    under: Option<PathBuf>,
    /// Only those with a turn since then, such as 2w or 2026-03-31
    #[arg(long, value_name = "AGE|DATE", value_hint = ValueHint::Other)]
    since: Option<Since>,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    limit: Option<u32>,
    /// Also search tool calls, their output and subagents
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
struct FindRow {
    id: String,
    root: JsonPath,
    cwd: JsonPath,
    title: String,
    branch: Option<String>,
    updated: JsonTime,
    interactive: bool,
    instance: Option<JsonPath>,
    file: JsonPath,
    snippet: Option<String>,
}

impl Run for Find {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let projects = if self.here {
            Projects::At(cx.resolver.project_at(&context::cwd()?).root)
        } else {
            cx.projects_at(self.under.as_deref())?
        };
        let mut attribution = cx.attribution(&projects)?;
        let conversations = attribution.list(&projects)?;
        attribution.errors.iter().for_each(ui::warn);
        if !self.json.on && std::io::stdin().is_terminal() && ui::is_stdout_a_terminal() {
            return self.pick(&cx, &mut attribution, choice, &conversations);
        }
        let has_matches = self.list(&cx, &mut attribution, conversations)?;
        Ok(ExitStatus::failure_if(!has_matches || attribution.errors.iter().any(fs::is_denied)))
    }
}

impl Find {
    fn pick(
        &self,
        cx: &Context,
        attribution: &mut Attribution,
        choice: &Choice,
        conversations: &[Conversation],
    ) -> Result<ExitStatus> {
        let entry = |versions: Vec<DatedVersion>| picker::MenuEntry {
            is_scripted: versions.iter().all(|dated| !dated.is_interactive),
            files: versions.into_iter().map(|dated| labelled(cx, attribution, dated)).collect(),
        };
        let entries = self.latest_first(cx, conversations).into_iter().map(entry).collect_vec();
        let limit = self.limit.map_or(usize::MAX, |limit| limit as usize);
        let menu = picker::Menu { entries: &entries, detail: Detail::from_flag(self.tools), limit };
        match picker::pick(cx, menu, &self.words)? {
            picker::Pick::Chosen(version) => match launching::resume(choice, &version)? {},
            picker::Pick::Left { had_matches } => Ok(ExitStatus::failure_if(!had_matches)),
        }
    }

    fn latest_first(&self, cx: &Context, conversations: &[Conversation]) -> Vec<Vec<DatedVersion>> {
        let since = self.since.map(|since| since.time(cx.store.now));
        let (dated, errors) = catalog::by_last_turn(conversations, since);
        errors.iter().for_each(ui::warn);
        dated
    }

    /// The latest `limit` matches, the latest first.
    fn hits(&self, cx: &Context, conversations: Vec<Conversation>, limit: usize) -> Vec<Hit> {
        // Dating every conversation first pays only where the dates spare some of the search.
        let candidates: Vec<Vec<Candidate>> = if limit == usize::MAX && self.since.is_none() {
            conversations.into_iter().map(|it| it.0.into_iter().map_into().collect()).collect()
        } else {
            let unlabelled = |versions: Vec<DatedVersion>| versions.into_iter().map(|it| it.version.into()).collect();
            self.latest_first(cx, &conversations).into_iter().map(unlabelled).collect()
        };
        let query = Query::new(&self.words, Detail::from_flag(self.tools));
        let mut hits = Vec::new();
        catalog::search(&candidates, &query, &AtomicBool::new(false), |hit| {
            match hit {
                Ok(hit) => hits.push(hit),
                Err(e) => ui::warn(e),
            }
            if hits.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        // Even among dated conversations, the file that matched may be older than the one that gave the date.
        hits.sort_by_key(|hit| Reverse(hit.dated.updated));
        hits
    }

    /// Returns whether any matched.
    fn list(&self, cx: &Context, attribution: &mut Attribution, conversations: Vec<Conversation>) -> Result<bool> {
        let is_for_model = cx.is_read_by_model() && !self.json.on;
        let usual_limit = if self.words.is_empty() || is_for_model { LATEST } else { usize::MAX };
        let limit = self.limit.map_or(usual_limit, |limit| limit as usize);
        let hits = self.hits(cx, conversations, limit);
        let rows: Vec<_> =
            hits.into_iter().map(|hit| row(attribution.root_of(&hit.dated.version, &hit.cwd), hit)).collect();
        if self.json.on {
            ui::print_json(&rows)?;
        } else if rows.is_empty() {
            ui::note("no conversation matches");
        } else {
            ui::print(table(cx, &rows))?;
        }
        if is_for_model && rows.len() == limit {
            ui::note(format_args!("these are the latest {limit}; for older ones, add a word or raise --limit"));
        }
        Ok(!rows.is_empty())
    }
}

/// In the picker, a file is also found by its project and its branch.
fn labelled(cx: &Context, attribution: &mut Attribution, dated: DatedVersion) -> Candidate {
    let project = attribution.root(&dated.version).map(|root| cx.short(&root)).unwrap_or_default();
    Candidate { version: dated.version, labels: [project].into_iter().chain(dated.branch).collect() }
}

fn row(root: PathBuf, Hit { dated, cwd, title, snippet, .. }: Hit) -> FindRow {
    let DatedVersion { version, updated, branch, is_interactive } = dated;
    FindRow {
        id: version.transcript.id().unwrap_or_default().into(),
        root: root.into(),
        cwd: cwd.into(),
        title,
        branch,
        updated: JsonTime(updated),
        interactive: is_interactive,
        instance: version.place.instance().map(|instance| (&instance.dir).into()),
        file: version.transcript.file.into(),
        snippet,
    }
}

fn table(cx: &Context, rows: &[FindRow]) -> String {
    let cell = |text: &str, width| truncate_str(&ui::printable(text.replace('\t', " ")), width, "…").into_owned();
    let cells = |row: &FindRow| {
        let snippet = cell(row.snippet.as_deref().unwrap_or("-"), 72);
        let checkout = cell(catalog::checkout(row.branch.as_deref(), &row.cwd.0).unwrap_or("-"), 30);
        [
            cx.ago(row.updated.0),
            cx.short(&row.root.0),
            checkout,
            cell(&row.title, 40),
            snippet,
            style(&row.id).dim().to_string(),
        ]
    };
    Table::new(["AGE", "PROJECT", "BRANCH", "TITLE", "MATCH", "ID"], rows.iter().map(cells)).to_string()
}
