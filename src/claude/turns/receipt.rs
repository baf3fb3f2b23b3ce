//! A transcript cut down to what [`Spending`](super::Spending) reads: ids, times, models, branches and numbers. The
//! lines keep Claude's format, so a receipt is read as a transcript is, and a call that both have counts once.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::spending::{BilledLine, billed_lines};
use super::subagents::Subagent;
use crate::claude::reader::{Escaped, LineKind, Tokens, TranscriptLine};

/// The lines of a conversation's receipt, without their newlines.
pub fn receipt_lines(transcript: Option<&Path>, subagents: &[Subagent]) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    billed_lines(transcript, subagents, |billed| lines.push(cut_down(&billed).to_string()))?;
    Ok(lines)
}

fn cut_down(BilledLine { line, time, is_delegated, is_copy }: &BilledLine) -> Value {
    let mut record = match line.kind {
        LineKind::Assistant => reply(line),
        LineKind::Cost => cost(line),
        _ => json!({
            "type": "system",
            "subtype": "turn_duration",
            "uuid": text(line.uuid),
            "durationMs": line.milliseconds,
        }),
    };
    record["timestamp"] = json!(Timestamp::from_millisecond(*time).unwrap_or_default().to_string());
    record["gitBranch"] = text(line.branch);
    if *is_delegated {
        record["isSidechain"] = json!(true);
    }
    if *is_copy {
        record["forkedFrom"] = json!({"sessionId": null});
    }
    record
}

fn reply(line: &TranscriptLine) -> Value {
    let reply = &line.reply;
    let mut usage = counts(reply.tokens);
    let advice = reply.advice().map(|advice| {
        let mut step = counts(advice.tokens);
        step["type"] = json!("advisor_message");
        step["model"] = json!(advice.model.decode());
        step
    });
    usage["iterations"] = advice.collect();
    let message = json!({"id": text(reply.id), "model": reply.model.decode(), "usage": usage});
    let mut record = json!({"type": "assistant", "requestId": text(reply.request), "message": message});
    // Without both ids, these tell one call from the next.
    if reply.id.is_none() || reply.request.is_none() {
        record["uuid"] = text(line.uuid);
        record["parentUuid"] = text(line.parent.flatten());
        record["message"]["content"] = line.calls().map(|_| json!({"type": "tool_use"})).collect();
    }
    record
}

fn cost(line: &TranscriptLine) -> Value {
    let models = line.cost.models.iter().map(|&(model, tokens, dollars)| {
        let mut usage = counts(tokens);
        usage["costUSD"] = json!(dollars);
        (model.decode(), usage)
    });
    json!({
        "type": "cost-state",
        "startTime": line.cost.started,
        "totalDuration": line.milliseconds,
        "hasUnknownModelCost": line.cost.has_unknown_price,
        "modelUsage": models.collect::<Map<_, _>>(),
    })
}

fn counts(tokens: Tokens) -> Value {
    json!({
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
    })
}

fn text(field: Option<Escaped>) -> Value {
    json!(field.map(Escaped::decode))
}
