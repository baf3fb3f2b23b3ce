//! The picker of `--find`: type to narrow, Enter to resume.

mod preview;
mod screen;
mod state;

use std::io;
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use state::{BackgroundSearch, Picker};
pub use state::{Menu, MenuEntry};

use crate::catalog::TranscriptCopy;
use crate::commands::context::Context;
use crate::ui;

pub enum Pick {
    Chosen(TranscriptCopy),
    Left { had_matches: bool },
}

pub fn pick(cx: &Context, menu: Menu, words: &[String]) -> Result<Pick> {
    let mut picker = Picker::new(words, menu);
    let picked = ratatui::try_init()
        .and_then(|mut terminal| thread::scope(|scope| run(cx, menu, &mut picker, &mut terminal, scope)));
    ratatui::try_restore()?;
    picker.errors.iter().for_each(ui::warn);
    Ok(picked?)
}

fn run<'s>(
    cx: &Context,
    menu: Menu<'s>,
    picker: &mut Picker,
    terminal: &mut DefaultTerminal,
    scope: &'s Scope<'s, '_>,
) -> io::Result<Pick> {
    let mut search = BackgroundSearch::start(menu, picker, scope)?;
    // Enter may come before the first result does.
    let mut wants_to_resume = false;
    loop {
        let is_searching = picker.receive(&search);
        if wants_to_resume && let Some(chosen) = picker.chosen() {
            return Ok(Pick::Chosen(chosen.dated.version.clone()));
        }
        wants_to_resume &= is_searching;
        // Keys that are waiting come first, so that a paste draws once and not once per letter.
        if !event::poll(Duration::ZERO)? {
            picker.load_preview();
            terminal.draw(|frame| screen::draw(frame, cx, picker, is_searching))?;
        }
        if !event::poll(Duration::from_millis(if is_searching { 10 } else { 60_000 }))? {
            continue;
        }
        let Event::Key(key) = event::read()? else { continue };
        let asked_before = (picker.typed.clone(), picker.shows_scripted);
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'd' | 'g'), true) => {
                return Ok(Pick::Left { had_matches: !picker.hits.is_empty() });
            }
            (KeyCode::Enter, _) => wants_to_resume = true,
            _ => press(picker, key),
        }
        if (picker.typed.clone(), picker.shows_scripted) != asked_before {
            picker.start_over();
            search = BackgroundSearch::start(menu, picker, scope)?;
        }
    }
}

fn press(picker: &mut Picker, KeyEvent { code, modifiers, .. }: KeyEvent) {
    let is_shifted = modifiers.contains(KeyModifiers::SHIFT);
    match (code, modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Up, _) if is_shifted => picker.preview.scroll_lines(-1),
        (KeyCode::Down, _) if is_shifted => picker.preview.scroll_lines(1),
        (KeyCode::PageUp, _) => picker.preview.scroll_pages(-1),
        (KeyCode::PageDown, _) => picker.preview.scroll_pages(1),
        (KeyCode::Up, _) | (KeyCode::Char('p'), true) => picker.selected = picker.selected.saturating_sub(1),
        (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n'), true) => picker.selected += 1,
        (KeyCode::Char('t'), true) => picker.shows_scripted = !picker.shows_scripted,
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = picker.typed.pop(),
        (KeyCode::Char('u'), true) => picker.typed.clear(),
        (KeyCode::Char('w'), true) => {
            picker.typed.truncate(picker.typed.trim_end().rfind(' ').map_or(0, |space| space + 1));
        }
        (KeyCode::Char(c), false) => picker.typed.push(c),
        _ => {}
    }
}
