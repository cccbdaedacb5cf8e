//! Commands, as people type them in comments.

use crate::marker::is_fingerprint;

const NAME: &str = "playrunner";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Review,
    Ask,
    Dismiss,
    Fix,
    Remember,
    /// Also what a misspelt verb is taken for.
    Help,
}

impl Verb {
    const ALL: [Self; 5] = [
        Self::Review,
        Self::Ask,
        Self::Dismiss,
        Self::Fix,
        Self::Remember,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Ask => "ask",
            Self::Dismiss => "dismiss",
            Self::Fix => "fix",
            Self::Remember => "remember",
            Self::Help => "help",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        (Self::ALL.into_iter()).find(|verb| verb.name().eq_ignore_ascii_case(name))
    }

    /// "playrunner reviews everything" is a remark, and no slip.
    fn typed(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let is_slip_for = |verb: &Self| {
            word.strip_suffix('s') != Some(verb.name())
                && strsim::osa_distance(&word, verb.name()) == 1
        };
        let needs_help = word == Self::Help.name() || Self::ALL.iter().any(is_slip_for);
        Self::named(&word).or(needs_help.then_some(Self::Help))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command<'a> {
    pub verb: Verb,
    /// All that follows it, to the end of the comment.
    pub text: &'a str,
    /// What follows it on its own line.
    line: &'a str,
}

impl<'a> Command<'a> {
    /// Only a comment's first words are a command. Further down, or after `>`, an indent or a
    /// fence, they are being quoted. A single backtick is allowed, since our hints are copied.
    pub fn read(body: &'a str) -> Option<Self> {
        let (blank, words) = body.split_at(body.len() - body.trim_start().len());
        let indent = blank.rsplit('\n').next().unwrap_or_default();
        if indent.len() > 3 || indent.contains('\t') {
            return None;
        }
        let in_span = words.strip_prefix('`');
        let words = in_span.unwrap_or(words);
        let words = words.strip_prefix(['/', '@']).unwrap_or(words);
        let (name, rest) = words.split_at_checked(NAME.len())?;
        let rest = rest.strip_prefix([':', ',']).unwrap_or(rest);
        let is_space = |it: char| it.is_whitespace() && it != '\n';
        let rest = rest.strip_prefix(is_space)?.trim_start_matches(is_space);
        let (verb, rest) = rest.split_at(
            rest.find(|it: char| !it.is_alphanumeric())
                .unwrap_or(rest.len()),
        );
        let rest = rest.strip_prefix([':', ',']).unwrap_or(rest);
        let text = match in_span {
            Some(_) => rest.trim().trim_matches('`').trim(),
            None => rest.trim(),
        };
        let command = Self {
            verb: Verb::typed(verb).filter(|_| name.eq_ignore_ascii_case(NAME))?,
            line: rest.lines().next().unwrap_or_default(),
            text,
        };
        // "playrunner review missed this" is a remark.
        let is_option = |word: &str| ["again", "force", "please"].contains(&&*word.to_lowercase());
        (command.verb != Verb::Review || command.words().all(is_option)).then_some(command)
    }

    fn words(self) -> impl Iterator<Item = &'a str> {
        let words = self.line.split(|it: char| !it.is_alphanumeric());
        words.filter(|word| !word.is_empty())
    }

    /// Whether a review is wanted even of a head that has one.
    pub fn is_forced(self) -> bool {
        self.words()
            .any(|word| !word.eq_ignore_ascii_case("please"))
    }

    pub fn fingerprints(self) -> impl Iterator<Item = &'a str> {
        self.words().filter(|word| is_fingerprint(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_as_people_type_it() {
        for typed in [
            "playrunner ask why?",
            "\r\n  Playrunner: ASK why?\r\n",
            "/playrunner ask\nwhy?",
            "@playrunner\u{a0}ask: why?",
            "`playrunner ask why?`",
            "`playrunner ask` why?",
        ] {
            let command = Command::read(typed).unwrap();
            assert_eq!((command.verb, command.text), (Verb::Ask, "why?"), "{typed}");
        }
        let forced = |typed| Command::read(typed).map(Command::is_forced);
        assert_eq!(forced("playrunner review, please."), Some(false));
        assert_eq!(forced("playrunner review --force\nThanks"), Some(true));
    }

    #[test]
    fn a_quoted_command_is_none() {
        for typed in [
            "> playrunner review",
            "    playrunner review",
            "\tplayrunner review",
            "```\nplayrunner review\n```",
            "```playrunner review\n```",
            "Try this:\nplayrunner review",
            "playrunner\nreview",
            "playrunner review missed this",
            "playrunner asked for it",
            "playrunner reviews everything",
            "playrunneré",
        ] {
            assert_eq!(Command::read(typed), None, "{typed}");
        }
    }
}
