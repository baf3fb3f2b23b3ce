//! Drawing the picker. Every text from a transcript goes through [`printable`].

use console::{Alignment, measure_text_width, pad_str};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use super::state::{Picker, PickerRow};
use crate::catalog::Query;
use crate::claude::turns::Speaker;
use crate::cli::context::Context;
use crate::cli::ui::{count, printable};

pub fn draw(frame: &mut Frame, cx: &Context, state: &Picker, is_searching: bool) {
    let screen = frame.area();
    let rows_at = |y: u16, height: u16| Rect { y, height, ..screen }.intersection(screen);
    let list_height = (screen.height.saturating_sub(3) * 2 / 5).max(1);

    let prompt = format!("find: {}", printable(&state.typed));
    let overflow = (measure_text_width(&prompt) as u16).saturating_sub(screen.width.saturating_sub(1));
    frame.set_cursor_position((measure_text_width(&prompt) as u16 - overflow, 0));
    frame.render_widget(Paragraph::new(prompt).bold().scroll((0, overflow)), rows_at(0, 1));

    let found = match (state.rows.len(), is_searching) {
        (found, true) => format!("{found} so far…"),
        (0, false) => "no conversation matches".into(),
        (found, false) => count(found, "conversation"),
    };
    frame.render_widget(Line::from(format!("{found} · ↑↓ choose · Enter resume · Esc leave")).dim(), rows_at(1, 1));

    let first = state.selected.saturating_sub(usize::from(list_height) - 1);
    let shown = &state.rows[first..state.rows.len().min(first + usize::from(list_height))];
    let project_width =
        shown.iter().map(|row| measure_text_width(&row.project)).max().unwrap_or(0).min(usize::from(screen.width) / 3);
    let lines = (first..)
        .zip(shown)
        .map(|(index, row)| list_line(cx, state, row, index == state.selected, project_width, screen.width));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), rows_at(2, list_height));

    if let Some(row) = state.chosen() {
        let branch =
            row.hit.summary.branch.as_ref().map(|branch| format!(" · {}", printable(branch))).unwrap_or_default();
        let id = row.hit.version.transcript.id().unwrap_or_default();
        let heading = format!("── {}{branch} · {id} {}", cx.short(&row.hit.cwd), "─".repeat(screen.width.into()));
        frame.render_widget(Line::from(heading).dim(), rows_at(2 + list_height, 1));
        frame.render_widget(
            Paragraph::new(preview(state)).wrap(Wrap { trim: false }),
            rows_at(3 + list_height, screen.height),
        );
    }
}

fn list_line(
    cx: &Context,
    state: &Picker,
    row: &PickerRow,
    is_selected: bool,
    project_width: usize,
    width: u16,
) -> Line<'static> {
    let age = cx.ago(row.hit.version.transcript.modified);
    // Of a long path, the end says the most.
    let excess = row.project.chars().count().saturating_sub(project_width);
    let project = if excess == 0 {
        row.project.clone()
    } else {
        "…".chars().chain(row.project.chars().skip(excess + 1)).collect()
    };
    let mut spans = vec![
        Span::from(if is_selected { "> " } else { "  " }),
        Span::from(if width < 60 { String::new() } else { format!("{age:>14}  ") }).dim(),
        Span::styled(
            format!("{}  ", pad_str(&project, project_width, Alignment::Left, None)),
            coloured(Style::new().cyan()),
        ),
    ];
    spans.extend(highlighted(&state.query, &row.hit.summary.title));
    if is_selected { Line::from(spans).bold() } else { Line::from(spans) }
}

fn preview(state: &Picker) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for excerpt in state.preview.iter().flat_map(|(_, excerpts)| excerpts) {
        let (label, style) = match excerpt.speaker {
            Speaker::User => ("you: ", Style::new().green()),
            Speaker::Claude => ("claude: ", Style::new().magenta()),
            Speaker::Tool => ("tool: ", Style::new().blue()),
        };
        let mut label = Some(Span::styled(label, coloured(style).bold()));
        for text in excerpt.text.lines().filter(|line| !line.trim().is_empty()) {
            lines.push(Line::from_iter(label.take().into_iter().chain(highlighted(&state.query, text))));
        }
        lines.push(Line::default());
    }
    lines
}

fn highlighted(query: &Query, text: &str) -> Vec<Span<'static>> {
    let safe = |part: &str| printable(part.replace('\t', "    "));
    let (mut spans, mut done) = (Vec::new(), 0);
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
