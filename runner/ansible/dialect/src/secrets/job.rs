//! What in a job's environment and command looks secret, and so stays out of its artifacts.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use playrunner_text::secret::may_hold_secret;

use super::Secrets;

/// What stands in for a whole variable or word, as in AWX.
pub const MASK: &str = "**********";

/// A shorter value turns up in other text by chance.
const SHORTEST_SOUGHT: usize = 8;

/// The values of a job's variables whose names look secret.
pub struct JobSecrets(Secrets);

impl JobSecrets {
    pub fn of(environment: &BTreeMap<OsString, OsString>) -> Self {
        let values = environment
            .iter()
            .filter(|(name, _)| may_hold_secret(&name.to_string_lossy()))
            .map(|(_, value)| value.to_string_lossy().trim().to_owned());
        let mut secrets = Secrets::default();
        for value in values.filter(|value| value.len() >= SHORTEST_SOUGHT) {
            secrets.learn_text(&value);
        }
        Self(secrets)
    }

    pub fn in_variable(&self, name: &OsStr, value: &OsStr) -> bool {
        !value.is_empty()
            && (may_hold_secret(&name.to_string_lossy()) || self.in_text(&value.to_string_lossy()))
    }

    /// `command`, with each word that holds a secret masked.
    pub fn masked(&self, command: &[String]) -> Vec<String> {
        let mut is_value = false;
        let shown = |word: &String| {
            let secret = is_value && !word.starts_with('-') || self.in_text(word);
            // Ansible's `--ask-…` options take no value.
            is_value = word.strip_prefix("--").is_some_and(|option| {
                !option.starts_with("ask-") && !option.contains('=') && may_hold_secret(option)
            });
            if secret { MASK } else { word }.to_owned()
        };
        command.iter().map(shown).collect()
    }

    fn in_text(&self, text: &str) -> bool {
        self.0.any_is_in(text) || binds_a_secret_name(text) || has_user_in_url(text)
    }
}

/// As in `password=…`, `"password": …` and `password: …`.
fn binds_a_secret_name(text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    text.match_indices(['=', ':']).any(|(at, sign)| {
        let before = text[..at].trim_end_matches([' ', '"', '\'', '\\']);
        let (lead, name) = before.split_at(before.trim_end_matches(is_in_name).len());
        // A list of paths has colons too.
        let in_path = sign == ":" && lead.ends_with('/');
        !in_path && may_hold_secret(name)
    })
}

/// As in `https://name@host`. Even without a password, the name may be a token.
fn has_user_in_url(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let mut authority = rest.chars().take_while(|c| !"/ \n".contains(*c));
        authority.any(|c| c == '@')
    })
}
