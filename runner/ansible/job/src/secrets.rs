//! What in a job's environment and command looks secret, and so stays out of its artifacts.

use std::ffi::OsStr;

use crate::Variables;

/// What stands in for a secret, as in AWX.
pub const MASK: &str = "**********";

/// Anywhere in a name. Masking too much costs little here.
const PARTS: [&str; 10] = [
    "auth",
    "bearer",
    "cookie",
    "credential",
    "header",
    "key",
    "pass",
    "secret",
    "token",
    "webhook",
];
/// As a whole word of a name.
const WORDS: [&str; 5] = ["dsn", "jwt", "pat", "pw", "pwd"];
/// The last word of a name that says where a secret is, or is about something else.
const HARMLESS_ENDS: [&str; 6] = ["askpass", "checking", "dir", "file", "path", "sock"];
/// A shorter value turns up in other text by chance.
const SHORTEST_SOUGHT: usize = 8;

/// The values of a job's variables whose names look secret.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(environment: &Variables) -> Self {
        let values = environment
            .iter()
            .filter(|(name, _)| is_secret_name(&name.to_string_lossy()))
            .map(|(_, value)| value.to_string_lossy().trim().to_owned());
        let sought = values.filter(|value| value.len() >= SHORTEST_SOUGHT);
        Self(sought.collect())
    }

    pub fn in_variable(&self, name: &OsStr, value: &OsStr) -> bool {
        !value.is_empty()
            && (is_secret_name(&name.to_string_lossy()) || self.in_text(&value.to_string_lossy()))
    }

    /// `command`, with each word that holds a secret masked.
    pub fn masked(&self, command: &[String]) -> Vec<String> {
        let mut is_value = false;
        let shown = |word: &String| {
            let secret = is_value && !word.starts_with('-') || self.in_text(word);
            // Ansible's `--ask-…` options take no value.
            is_value = word.strip_prefix("--").is_some_and(|option| {
                !option.starts_with("ask-") && !option.contains('=') && is_secret_name(option)
            });
            if secret { MASK } else { word }.to_owned()
        };
        command.iter().map(shown).collect()
    }

    fn in_text(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
            || binds_a_secret_name(text)
            || has_user_in_url(text)
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = || name.split(['_', '-', '.']);
    let harmless = name == "pwd"
        || words()
            .next_back()
            .is_some_and(|end| HARMLESS_ENDS.contains(&end));
    !harmless
        && (PARTS.iter().any(|part| name.contains(part))
            || words().any(|word| WORDS.contains(&word)))
}

/// As in `password=…`, `"password": …` and `password: …`.
fn binds_a_secret_name(text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    text.match_indices(['=', ':']).any(|(at, sign)| {
        let before = text[..at].trim_end_matches([' ', '"', '\'', '\\']);
        let (lead, name) = before.split_at(before.trim_end_matches(is_in_name).len());
        // A list of paths has colons too.
        let in_path = sign == ":" && lead.ends_with('/');
        !in_path && is_secret_name(name)
    })
}

/// The user's name alone may be a token.
fn has_user_in_url(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let mut authority = rest.chars().take_while(|c| !"/ \n".contains(*c));
        authority.any(|c| c == '@')
    })
}
