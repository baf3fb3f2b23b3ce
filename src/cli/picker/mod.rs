//! The picker of `--find`: type to narrow, Enter to resume.

mod screen;
mod state;

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use state::Picker;
pub use state::root_of;

use super::context::Context;
use super::ui;
use crate::catalog::{self, Conversation, Hit, Query, Version};
use crate::ownership::conversations::Attribution;

#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub conversations: &'a [Conversation],
    pub with_tools: bool,
    pub limit: Option<usize>,
}

pub enum Picked {
    Chosen(Version),
    Left { had_matches: bool },
}

/// A search on another thread, which ends when this is dropped.
struct BackgroundSearch {
    hits: Receiver<io::Result<Hit>>,
    stop: Arc<AtomicBool>,
}

impl Drop for BackgroundSearch {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

pub fn pick(cx: &Context, search: Candidates, words: &[String]) -> Result<Picked> {
    let mut state = Picker::new(words, search.with_tools);
    let outcome = ratatui::try_init()
        .and_then(|mut terminal| thread::scope(|scope| run(cx, search, &mut state, &mut terminal, scope)));
    ratatui::try_restore()?;
    state.errors.iter().for_each(ui::warn);
    Ok(outcome?)
}

fn run<'s>(
    cx: &Context,
    search: Candidates<'s>,
    state: &mut Picker,
    terminal: &mut DefaultTerminal,
    scope: &'s Scope<'s, '_>,
) -> io::Result<Picked> {
    let mut running = Some(start(search, Arc::clone(&state.query), scope)?);
    // Enter may come before the first result does.
    let mut wants_to_resume = false;
    loop {
        while let Some(hits) = running.as_ref().map(|running| &running.hits) {
            match hits.try_recv() {
                Ok(hit) => state.add(cx, attribution, hit),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => running = None,
            }
        }
        if let Some(chosen) = state.chosen().filter(|_| wants_to_resume) {
            return Ok(Picked::Chosen(chosen.hit.version.clone()));
        }
        wants_to_resume &= running.is_some();
        // Keys that are waiting come first, so that a paste starts one search and not one per letter.
        if !event::poll(Duration::ZERO)? {
            state.load_preview();
            terminal.draw(|frame| screen::draw(frame, cx, state, running.is_some()))?;
        }
        if !event::poll(Duration::from_millis(if running.is_some() { 10 } else { 60_000 }))? {
            continue;
        }
        let Event::Key(KeyEvent { code, modifiers, .. }) = event::read()? else { continue };
        let typed_before = state.typed.clone();
        match (code, modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'd' | 'g'), true) => {
                return Ok(Picked::Left { had_matches: !state.rows.is_empty() });
            }
            (KeyCode::Enter, _) => wants_to_resume = true,
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => state.move_selection(-1),
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n'), true) => state.move_selection(1),
            (KeyCode::PageUp, _) => state.move_selection(-10),
            (KeyCode::PageDown, _) => state.move_selection(10),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = state.typed.pop(),
            (KeyCode::Char('u'), true) => state.typed.clear(),
            (KeyCode::Char('w'), true) => {
                state.typed.truncate(state.typed.trim_end().rfind(' ').map_or(0, |space| space + 1))
            }
            (KeyCode::Char(c), false) => state.typed.push(c),
            _ => {}
        }
        if state.typed != typed_before {
            state.start_over(search.with_tools);
            running = Some(start(search, Arc::clone(&state.query), scope)?);
        }
    }
}

fn start<'s>(search: Candidates<'s>, query: Arc<Query>, scope: &'s Scope<'s, '_>) -> io::Result<BackgroundSearch> {
    let ((found, hits), stop) = (mpsc::channel(), Arc::<AtomicBool>::default());
    let (stopped, mut left) = (Arc::clone(&stop), search.limit.unwrap_or(usize::MAX));
    let send = move |hit: io::Result<Hit>| {
        left -= usize::from(hit.is_ok());
        if found.send(hit).is_ok() && left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    thread::Builder::new()
        .spawn_scoped(scope, move || catalog::search(search.conversations, &query, &stopped, send))?;
    Ok(BackgroundSearch { hits, stop })
}
