//! A conversation as Markdown that is safe in a terminal, and in which no turn spills into the next.

use std::fmt::Display;
use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::heading::Heading;
use super::safe_text::SafeText;
use super::text::PartText;
use crate::catalog::Extract;
use crate::claude::turns::{Part, Passage};
use crate::commands::context::Context;
use crate::ui::{JsonTime, printable};

pub fn write(out: &mut dyn Write, cx: &Context, heading: &Heading, extract: &Extract) -> io::Result<()> {
    let title = if heading.title.is_empty() { &heading.id } else { &heading.title };
    writeln!(out, "# {}\n", printable(title))?;
    if let Some(root) = &heading.root {
        writeln!(out, "- Project: {}", cx.short(&root.0))?;
    }
    if let Some(branch) = &heading.branch {
        writeln!(out, "- Branch: {}", printable(branch))?;
    }
    if let Some(started) = heading.started {
        writeln!(out, "- Started: {}", local(started))?;
    }
    writeln!(out, "- Last turn: {}\n- Id: {}", local(heading.updated), heading.id)?;

    let mut current = None;
    extract.read(|passage| {
        let speaker = speaker(&passage);
        if let Some(speaker) = speaker.as_ref().filter(|_| speaker != current) {
            writeln!(out, "\n{speaker}")?;
        }
        current = speaker;
        write_part(out, &passage.part)
    })
}

fn local(JsonTime(time): JsonTime) -> impl Display {
    let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z")
}

/// The heading that a passage goes under.
fn speaker(Passage { part, subagent, .. }: &Passage) -> Option<String> {
    let is_users = part.is_typed() || matches!(part, Part::Output(_));
    Some(match (subagent.map(printable), is_users) {
        _ if matches!(part, Part::Compaction) => return None,
        (None, true) => "## You".into(),
        (None, false) => "## Claude".into(),
        (Some(id), true) => format!("### To subagent {id}").trim_end().into(),
        (Some(id), false) => format!("### Subagent {id}").trim_end().into(),
    })
}

fn write_part(out: &mut dyn Write, part: &Part) -> io::Result<()> {
    let text = PartText(part);
    match part {
        Part::Prompt(_) | Part::Command { .. } | Part::Answer(_) | Part::Attached(_) => write_prose(out, text),
        Part::Compaction => writeln!(out, "\n*{text}*"),
        Part::Shell(_) => write_block(out, "Ran in the shell", text),
        Part::Output(_) => write_block(out, "Output", text),
        Part::Call { tool, .. } => write_block(out, &format!("Called {}", printable(&*tool.decode())), text),
        Part::Result { is_error: false, .. } => write_block(out, "Result", text),
        Part::Result { is_error: true, .. } => write_block(out, "Error", text),
    }
}

/// Closes a code block that the text leaves open.
fn write_prose(out: &mut dyn Write, text: PartText) -> io::Result<()> {
    writeln!(out)?;
    let mut safe = SafeText::new(out);
    write!(safe, "{text}")?;
    match safe.finish()?.open {
        Some(fence) => writeln!(out, "{fence}"),
        None => Ok(()),
    }
}

/// The fence is longer than any in the text, which takes a first pass to learn.
fn write_block(out: &mut dyn Write, label: &str, text: PartText) -> io::Result<()> {
    let mut nowhere = io::sink();
    let mut trial = SafeText::new(&mut nowhere);
    write!(trial, "{text}")?;
    let fence = "`".repeat(trial.finish()?.longest.max(2) + 1);
    writeln!(out, "\n**{label}:**\n\n{fence}")?;
    let mut safe = SafeText::new(out);
    write!(safe, "{text}")?;
    safe.finish()?;
    writeln!(out, "{fence}")
}
