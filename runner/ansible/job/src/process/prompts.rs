//! Answering password prompts.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use fancy_regex::Regex;
use playrunner_protocol::marker::Decoder;

use crate::Activity;

/// Patterns see this many bytes at the end of the output, and the rest of the last line.
const WINDOW: usize = 100;
const LONGEST_LINE: usize = 4096;
/// A program may discard its input just after it has shown a prompt.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Prompts {
    answers: Vec<(Regex, String)>,
    unanswered: String,
    activity: Activity,
}

impl Prompts {
    /// `answers` maps Python patterns to what is typed. An answer counts as `activity`.
    pub(crate) fn new(answers: Vec<(String, String)>, activity: Activity) -> anyhow::Result<Self> {
        let compile = |(pattern, answer)| {
            let regex = Regex::new(&format!("(?m){pattern}")).with_context(|| {
                format!("the password prompt {pattern:?} is not a regular expression")
            })?;
            Ok((regex, answer))
        };
        Ok(Self {
            answers: answers
                .into_iter()
                .map(compile)
                .collect::<anyhow::Result<_>>()?,
            unanswered: String::new(),
            activity,
        })
    }

    pub(super) fn answer(&mut self, decoder: &mut Decoder, mut terminal: impl Write) {
        if self.answers.is_empty() {
            return;
        }
        if let Some(answer) = self.find(&decoder.take_recent()) {
            std::thread::sleep(PAUSE);
            // If the child has stopped reading, its exit code will tell.
            let _ = terminal.write_all(format!("{answer}\n").as_bytes());
            self.activity.touch();
        }
    }

    fn find(&mut self, more: &[u8]) -> Option<&str> {
        if more.is_empty() {
            return None;
        }
        let text = &mut self.unanswered;
        text.push_str(&String::from_utf8_lossy(more));
        let line = text.rfind('\n').map_or(0, |end| end + 1);
        let start = line.clamp(
            text.len().saturating_sub(LONGEST_LINE),
            text.len().saturating_sub(WINDOW),
        );
        text.drain(..text.floor_char_boundary(start));
        let matches = self
            .answers
            .iter()
            .filter_map(|(regex, answer)| Some((regex.find(text.as_str()).ok()??.range(), answer)));
        let (found, answer) = matches.min_by_key(|(found, _)| found.start)?;
        text.drain(..found.end);
        Some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_answered_once_however_it_arrives() {
        let answers = vec![(r"^Clé (?!de test).*:\s*?$".to_owned(), "secret".to_owned())];
        let mut prompts = Prompts::new(answers, Activity::default()).unwrap();
        assert_eq!(
            prompts.find(format!("noise\r\nClé {}", "é".repeat(300)).as_bytes()),
            None
        );
        assert_eq!(prompts.find(b": "), Some("secret"));
        assert_eq!(prompts.find("\r\nClé de test: ".as_bytes()), None);
    }
}
