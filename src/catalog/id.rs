//! The conversation that the user names by its id, or by the start of it.

use super::listing::Conversation;
use crate::claude::turns;
use crate::failure::Failure;

const MOST_LISTED: usize = 20;
const TITLE_LENGTH: usize = 30;

/// Fails unless exactly one of `conversations` has an id that starts with `start`.
pub fn by_id(mut conversations: Vec<Conversation>, start: &str) -> Result<Conversation, Failure> {
    let wanted = start.to_ascii_lowercase();
    conversations.retain(|it| !wanted.is_empty() && it.id().to_ascii_lowercase().starts_with(&wanted));
    match conversations.len() {
        0 => {
            Err(Failure::general(format!("no conversation has the id `{start}`")).hint("`claudebox --find` lists them"))
        }
        1 => Ok(conversations.remove(0)),
        count => {
            let mut listed: Vec<_> = conversations.iter().take(MOST_LISTED).map(describe).collect();
            if count > MOST_LISTED {
                listed.push(format!("and {} more", count - MOST_LISTED));
            }
            let message = format!("{count} conversations have an id that starts with `{start}`: {}", listed.join(", "));
            Err(Failure::general(message).hint("give more of the id"))
        }
    }
}

fn describe(conversation: &Conversation) -> String {
    let title = match turns::title(&conversation.0[0].transcript.file) {
        Ok(title) => title.chars().take(TITLE_LENGTH).collect(),
        Err(e) => e.kind().to_string(),
    };
    format!("{} ({title})", conversation.id())
}
