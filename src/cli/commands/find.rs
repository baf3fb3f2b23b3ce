//! `--find`: any conversation, in any project.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::{style, truncate_str};
use serde::Serialize;

use super::run::{Json, Run};
use crate::catalog::{self, Conversation, Hit, Query, Version};
use crate::cli::context::{self, Context};
use crate::cli::ui::{self, JsonPath, JsonTime, Table};
use crate::cli::{launching, picker};
use crate::os::fs;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::Choice;

/// How many are listed when there is no word and no `--limit`.
const LATEST: usize = 20;

#[derive(Args)]
pub struct Find {
    /// Each must occur in the title or in what was said. Quote a phrase
    #[arg(value_name = "WORD", value_hint = ValueHint::Other)]
    words: Vec<String>,
    /// Only this project's conversations
    #[arg(long)]
    here: bool,
    /// Only those with a turn since then, such as 2w
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, value_hint = ValueHint::Other)]
    since: Option<Duration>,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    limit: Option<u32>,
    /// Also search tool calls and their output
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Serialize)]
struct FindRow {
    id: String,
    root: JsonPath,
    cwd: JsonPath,
    title: String,
    branch: Option<String>,
    updated: JsonTime,
    instance: Option<JsonPath>,
    file: JsonPath,
    snippet: Option<String>,
}

impl Run for Find {
    fn run(self, choice: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let cwd = if self.here { Some(context::cwd()?) } else { context::cwd().ok() };
        let here = cwd.as_ref().filter(|_| self.here);
        let projects = here.map_or(Projects::All, |cwd| Projects::At(cx.resolver.project_at(cwd).root));
        let mut attribution = Attribution::new(cx.ws(), cwd.as_deref(), &projects);
        let mut conversations = attribution.list(&projects)?;
        attribution.errors.iter().for_each(ui::warn);
        self.keep_recent(&cx, &mut conversations);
        let limit = self.limit.map(|limit| limit as usize);
        if !self.json.on && std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
            let search = picker::Candidates { conversations: &conversations, with_tools: self.tools, limit };
            return match picker::pick(&cx, search, &self.words)? {
                picker::Picked::Chosen(version) => match launching::resume(&cx, choice, &version)? {},
                picker::Picked::Left { had_matches } => Ok((!had_matches).into()),
            };
        }
        let limit = limit.unwrap_or(if self.words.is_empty() { LATEST } else { usize::MAX });
        let mut hits = Vec::new();
        catalog::search(&conversations, &Query::new(&self.words, self.tools), &AtomicBool::new(false), |hit| {
            hits.extend(hit.map_err(ui::warn));
            if hits.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let rows: Vec<_> = hits.into_iter().map(|hit| row(attribution.root_of(&hit.version, &hit.cwd), hit)).collect();
        match (self.json.on, rows.is_empty()) {
            (true, _) => ui::print_json(&rows)?,
            (false, true) => ui::note("no conversation matches"),
            (false, false) => ui::print(table(&cx, &rows))?,
        }
        Ok((rows.is_empty() || attribution.errors.iter().any(fs::is_denied)).into())
    }
}

impl Find {
    fn keep_recent(&self, cx: &Context, conversations: &mut Vec<Conversation>) {
        let Some(since) = self.since else { return };
        let is_recent = |it: &Version| cx.store.now.duration_since(it.transcript.modified).unwrap_or_default() <= since;
        conversations.iter_mut().for_each(|conversation| conversation.0.retain(is_recent));
        conversations.retain(|conversation| !conversation.0.is_empty());
    }
}

fn row(root: PathBuf, Hit { version, cwd, summary, snippet }: Hit) -> FindRow {
    FindRow {
        id: version.transcript.id().unwrap_or_default().into(),
        root: root.into(),
        cwd: cwd.into(),
        title: summary.title,
        branch: summary.branch,
        updated: JsonTime(version.transcript.modified),
        instance: version.place.instance().map(|instance| (&instance.dir).into()),
        file: version.transcript.file.into(),
        snippet,
    }
}

fn table(cx: &Context, rows: &[FindRow]) -> String {
    let cell = |text: &str, width| truncate_str(&ui::printable(text.replace('\t', " ")), width, "…").into_owned();
    let cells = |row: &FindRow| {
        let snippet = cell(row.snippet.as_deref().unwrap_or("-"), 72);
        [cx.ago(row.updated.0), cx.short(&row.root.0), cell(&row.title, 40), snippet, style(&row.id).dim().to_string()]
    };
    Table::new(["AGE", "PROJECT", "TITLE", "MATCH", "ID"], rows.iter().map(cells)).to_string()
}
