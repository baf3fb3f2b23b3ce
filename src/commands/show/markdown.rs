//! A conversation as Markdown, written a turn at a time.
//!
//! It is safe in a terminal, and no turn's code block or HTML comment spills into the next turn.

use std::fmt::Display;
use std::io::{self, Write};

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::heading::Heading;
use crate::catalog::Extract;
use crate::claude::reader::Part;
use crate::claude::turns::Passage;
use crate::commands::context::Context;
use crate::ui::{JsonTime, count, printable};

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
        writeln!(out, "- Started: {}", local_time(started))?;
    }
    writeln!(out, "- Last turn: {}\n- Id: {}", local_time(heading.updated), heading.id)?;
    if heading.rewound_turns > 0 {
        writeln!(out, "- Left out: {} that you rewound", count(heading.rewound_turns, "turn"))?;
    }

    let mut previous_section = None;
    for passage in extract.passages() {
        let passage = passage?;
        let section = section(&passage);
        if section != previous_section
            && let Some(section) = &section
        {
            writeln!(out, "\n{section}")?;
        }
        previous_section = section;
        write_part(out, &passage.part)?;
    }
    Ok(())
}

fn local_time(JsonTime(time): JsonTime) -> impl Display {
    let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z")
}

/// The Markdown heading that a passage goes under.
fn section(Passage { part, subagent, .. }: &Passage) -> Option<String> {
    if *part == Part::Compaction {
        return None;
    }
    let is_from_user = part.is_typed() || matches!(part, Part::Output(_));
    let section = match (subagent.as_ref().map(printable), is_from_user) {
        (None, true) => "## You".into(),
        (None, false) => "## Claude".into(),
        (Some(id), true) => format!("### To subagent {id}"),
        (Some(id), false) => format!("### Subagent {id}"),
    };
    Some(section.trim_end().into())
}

fn write_part(out: &mut dyn Write, part: &Part) -> io::Result<()> {
    let text = printable_lines(&part.to_text());
    match part {
        Part::Prompt(_) | Part::Command { .. } | Part::Answer(_) | Part::Attached(_) => {
            write!(out, "\n{text}{}", missing_fence(&text).or_else(|| missing_html_end(&text)).unwrap_or_default())
        }
        Part::Compaction => writeln!(out, "\n*{}*", text.trim_end()),
        Part::Shell(_) => write_code_block(out, "Ran in the shell", &text),
        Part::Output(_) => write_code_block(out, "Output", &text),
        Part::Report(_) => write_code_block(out, "From a teammate", &text),
        Part::Call { tool, .. } => write_code_block(out, &format!("Called {}", printable(tool)), &text),
        Part::Result { is_error: false, .. } => write_code_block(out, "Result", &text),
        Part::Result { is_error: true, .. } => write_code_block(out, "Error", &text),
    }
}

/// Escapes every control character but tabs, and ends each line with a newline.
fn printable_lines(text: &str) -> String {
    text.lines().map(|line| line.split('\t').map(printable).join("\t") + "\n").collect()
}

/// The fence is longer than any in the text.
fn write_code_block(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    let leading_backticks = |line: &str| line.trim_start().bytes().take_while(|&byte| byte == b'`').count();
    let fence = "`".repeat(text.lines().map(leading_backticks).fold(2, usize::max) + 1);
    writeln!(out, "\n**{label}:**\n\n{fence}\n{text}{fence}")
}

/// The line that closes the code block that `markdown` leaves open, if it leaves one.
fn missing_fence(markdown: &str) -> Option<String> {
    let last_block = |markdown: &str| {
        let is_fenced = |event: &Event| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
        Parser::new(markdown).into_offset_iter().filter(|(event, _)| is_fenced(event)).map(|(_, range)| range).last()
    };
    let (before, block) = markdown.split_at(last_block(markdown)?.start);
    // The closing fence stays in the opening one's list item or quotation.
    let indent = before.rsplit('\n').next()?.replace(|c| !matches!(c, '>' | '\t'), " ");
    let fence = &block[..block.len() - block.trim_start_matches(block.chars().next()?).len()];
    let closing = format!("{indent}{fence}\n");
    // After a block that has ended, the same line would open another.
    let extended = last_block(&format!("{markdown}{closing}"))?;
    (extended.start == before.len() && extended.end > markdown.len()).then_some(closing)
}

/// The line that ends the HTML block that `markdown` leaves open, if it is of a kind that an empty line does not end.
fn missing_html_end(markdown: &str) -> Option<String> {
    const ENDS: [(&str, &str); 8] = [
        ("<!--", "-->"),
        ("<![cdata[", "]]>"),
        ("<!", ">"),
        ("<?", "?>"),
        ("<script", "</script>"),
        ("<style", "</style>"),
        ("<pre", "</pre>"),
        ("<textarea", "</textarea>"),
    ];
    let followed = format!("{markdown}\nnext\n");
    let mut events = Parser::new(&followed).into_offset_iter();
    let (_, open) = events.find(|(event, at)| *event == Event::Start(Tag::HtmlBlock) && at.end == followed.len())?;
    let block = followed[open].trim_start().to_ascii_lowercase();
    ENDS.iter().find(|(start, _)| block.starts_with(start)).map(|(_, end)| format!("{end}\n"))
}

#[test]
fn only_an_open_code_block_is_closed() {
    let cases = [
        ("no code\n", None),
        ("```sh\nls\n```\n", None),
        ("```sh\nls\n", Some("```\n")),
        ("```\n", Some("```\n")),
        ("````md\n```\n", Some("````\n")),
        ("  ~~~\n```\n", Some("  ~~~\n")),
        ("1. ```sh\n   ls\n", Some("   ```\n")),
        ("- item\n\n\t```\n\tls\n", Some("\t```\n")),
        ("> - ```\n>   ls\n", Some(">   ```\n")),
        ("- ```\n  ended\nby this line\n", None),
        ("    ```\n", None),
        ("```\nclosed\n```\n<!--\n", None),
    ];
    for (markdown, closing) in cases {
        assert_eq!(missing_fence(markdown).as_deref(), closing, "{markdown}");
    }
}
