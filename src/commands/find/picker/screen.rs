//! Drawing the picker. Every text from a transcript goes through [`printable`].

use console::{Alignment, measure_text_width, pad_str};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::preview::{self, PreviewRow};
use super::state::Picker;
use crate::catalog::{self, Hit, Query};
use crate::claude::reader::Speaker;
use crate::commands::context::Context;
use crate::ui::{count, printable};

const KEYS: &str = "↑↓ choose · Enter resume · PgUp PgDn scroll · Ctrl-T -p runs · Esc leave";
const KEYS_IF_NARROW: &str = "↑↓ Enter Esc · PgUp/Dn scroll · ^T -p runs";

pub fn draw(frame: &mut Frame, cx: &Context, picker: &mut Picker, is_searching: bool) {
    let screen = frame.area();
    let rows_at = |y: u16, height: u16| Rect { y, height, ..screen }.intersection(screen);
    let last_row = screen.height.saturating_sub(1);
    let list_height = (screen.height.saturating_sub(3) * 2 / 5).max(1);

    let keys = if measure_text_width(KEYS) > screen.width.into() { KEYS_IF_NARROW } else { KEYS };
    frame.render_widget(Line::from(keys).dim(), rows_at(last_row.max(3), 1));
    draw_prompt(frame, rows_at(0, 1), &picker.typed);
    frame.render_widget(Line::from(status(picker, is_searching)).dim(), rows_at(1, 1));
    draw_list(frame, rows_at(2, list_height), cx, picker);
    let top = 2 + list_height;
    draw_preview(frame, rows_at(top, last_row.saturating_sub(top)), cx, picker);
}

fn draw_prompt(frame: &mut Frame, area: Rect, typed: &str) {
    let prompt = format!("find: {}", printable(typed));
    let length = measure_text_width(&prompt) as u16;
    let overflow = length.saturating_sub(area.width.saturating_sub(1));
    frame.set_cursor_position((length - overflow, area.y));
    frame.render_widget(Paragraph::new(prompt).bold().scroll((0, overflow)), area);
}

fn status(picker: &Picker, is_searching: bool) -> String {
    let found = match (picker.hits.len(), is_searching) {
        (found, true) => format!("{found} so far…"),
        (0, false) => "no conversation matches".into(),
        (found, false) => count(found, "conversation"),
    };
    match (picker.scripted, picker.shows_scripted) {
        (0, _) => found,
        (_, true) => format!("{found} · with -p runs"),
        (hidden, false) => format!("{found} · {} hidden", count(hidden, "-p run")),
    }
}

fn draw_list(frame: &mut Frame, area: Rect, cx: &Context, picker: &Picker) {
    let first = (picker.selected + 1).saturating_sub(area.height.into());
    let shown = picker.hits.iter().enumerate().skip(first).take(area.height.into());
    let widest =
        |cell: fn(&Hit) -> &str| shown.clone().map(|(_, hit)| measure_text_width(cell(hit))).max().unwrap_or(0);
    let project_width = widest(project).min(usize::from(area.width) / 3);
    let checkout_width = widest(checkout).min(usize::from(area.width) / 6);
    let line = |(index, hit): (usize, &Hit)| {
        let is_selected = index == picker.selected;
        let mut line = Line::from(if is_selected { "> " } else { "  " });
        if area.width >= 60 {
            line.push_span(format!("{:>14}  ", cx.ago(hit.dated.updated)).dim());
        }
        let cyan = |span: Span<'static>| Span::styled(span.content, coloured(Style::new().cyan()).patch(span.style));
        line.extend(highlighted(&picker.query, &cell(project(hit), project_width)).into_iter().map(cyan));
        line.extend(highlighted(&picker.query, &cell(checkout(hit), checkout_width)).into_iter().map(Stylize::dim));
        line.extend(highlighted(&picker.query, &hit.title));
        if is_selected { line.bold() } else { line }
    };
    frame.render_widget(Paragraph::new(shown.map(line).collect::<Vec<_>>()), area);
}

fn project(hit: &Hit) -> &str {
    hit.labels.first().map_or("", String::as_str)
}

fn checkout(hit: &Hit) -> &str {
    catalog::checkout(hit.dated.branch.as_deref(), &hit.cwd).unwrap_or_default()
}

/// The text and the gap after it. Of a long path, the end says the most.
fn cell(text: &str, width: usize) -> String {
    let end = match text.chars().count().saturating_sub(width) {
        _ if width == 0 => return String::new(),
        0 => text.to_owned(),
        excess => "…".chars().chain(text.chars().skip(excess + 1)).collect(),
    };
    format!("{}  ", pad_str(&end, width, Alignment::Left, None))
}

fn draw_preview(frame: &mut Frame, area: Rect, cx: &Context, picker: &mut Picker) {
    let Picker { hits, selected, query, preview, .. } = picker;
    let Some(hit) = hits.get(*selected) else { return };
    let height = area.height.saturating_sub(1).into();
    let rows = preview.visible(area.width.into(), height, |text| !query.highlights(text).is_empty());
    let mut lines: Vec<_> = rows.iter().map(|row| preview_line(query, row)).collect();

    let mut facts = vec![cx.short(&hit.cwd)];
    facts.extend(hit.dated.branch.as_ref().map(printable));
    facts.extend(hit.dated.version.transcript.id().map(String::from));
    facts.extend(preview.position());
    lines.insert(0, Line::from(format!("── {} {}", facts.join(" · "), "─".repeat(area.width.into()))).dim());
    frame.render_widget(Paragraph::new(lines), area);
}

fn preview_line(query: &Query, row: &PreviewRow) -> Line<'static> {
    let label = row.speaker.map(|speaker| {
        let style = match speaker {
            Speaker::User => Style::new().green(),
            Speaker::Claude => Style::new().magenta(),
            Speaker::Tool => Style::new().blue(),
        };
        Span::styled(preview::label(speaker), coloured(style).bold())
    });
    label.into_iter().chain(highlighted(query, &row.text)).collect()
}

fn highlighted(query: &Query, text: &str) -> Vec<Span<'static>> {
    let safe = |part: &str| printable(part.replace('\t', "    "));
    let mut spans = Vec::new();
    let mut done = 0;
    for found in query.highlights(text) {
        spans.push(Span::from(safe(&text[done..found.start])));
        done = found.end;
        spans.push(Span::styled(safe(&text[found]), coloured(Style::new().yellow()).reversed()));
    }
    spans.push(Span::from(safe(&text[done..])));
    spans
}

fn coloured(style: Style) -> Style {
    if console::colors_enabled() { style } else { Style::new() }
}
