//! How much one conversation may look up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use playrunner_llm::{Budget, Toolbox};
use playrunner_text::clip_bytes;
use serde_json::Value;

use crate::briefing::Part;
use crate::{Options, Source};

/// Of all the results in one conversation, however large the model's window is.
pub(crate) const MAX_RESULT_BYTES: usize = 160 << 10;

impl Options {
    /// A budget of `turns`, with more calls for a larger part.
    pub(crate) fn budget(&self, turns: u32, part: &Part) -> Budget {
        Budget {
            turns,
            tool_calls: self.tool_calls.unwrap_or(growing(part, 12, 500, 40)),
            tool_timeout: self.tool_timeout,
        }
    }

    /// An attack's path is short, so Security has fewer.
    pub(crate) fn lens_turns(&self, part: &Part, lens: Source) -> u32 {
        self.lens_turns.unwrap_or(match lens {
            Source::Security => growing(part, 2, 12_000, 5),
            _ => growing(part, 4, 3000, 10),
        })
    }
}

/// From `least` to `most`, by one for every `step` bytes of diff.
fn growing(part: &Part, least: usize, step: usize, most: usize) -> u32 {
    (least + part.diff_bytes() / step).min(most) as u32
}

/// A toolbox whose results stop where they would overflow the model's window.
pub(crate) struct Rationed<'a> {
    tools: &'a dyn Toolbox,
    room: AtomicUsize,
    was_used: AtomicBool,
}

impl<'a> Rationed<'a> {
    pub fn new(tools: &'a dyn Toolbox, room: usize) -> Self {
        Self {
            tools,
            room: room.min(MAX_RESULT_BYTES).into(),
            was_used: false.into(),
        }
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Relaxed)
    }
}

#[async_trait]
impl Toolbox for Rationed<'_> {
    async fn call(&self, name: &str, arguments: &Value) -> Result<String, String> {
        self.was_used.store(true, Relaxed);
        let text = self.tools.call(name, arguments).await?;
        let take = |room: usize| Some(room.saturating_sub(text.len()));
        match self.room.fetch_update(Relaxed, Relaxed, take) {
            Ok(room) if room < text.len() => Err(format!(
                "{}\n[cut here: this conversation has no room for more, so give your answer]",
                clip_bytes(&text, room)
            )),
            _ => Ok(text),
        }
    }

    fn has_effects(&self) -> bool {
        self.tools.has_effects()
    }
}
