//! What a name says about the value that it is given.

use super::value::{HARMLESS_NAMES, mentions};

/// Every name that [`Name::of`] knows holds one of these, in either case.
pub const KEYWORDS: &str = "pass pw secret token key credential";

const PASSWORD_ENDS: &str = "password passwd passphrase sshpass requirepass storepass keypass \
    rootpw bindpw";
/// These count only as a whole word, unlike the end of `bypass`.
const PASSWORD_WORDS: &str = "pass pwd pw";
const TOKEN_ENDS: &str = "secret token credential credentials keybase";
/// Most keys are for looking something up. These are not.
const KEY_KINDS: &str = "api access secret private auth signing encryption master account \
    client consumer license app service admin shared";
/// Connection variables, and the names that are meant to be kept in Ansible Vault.
const ANSIBLE_STARTS: &str = "ansible_ vault_";
/// Options that many modules share.
const ANSIBLE_OPTIONS: &str = "become_pass become_password login_password url_password \
    proxy_password controller_password tower_password bind_pw";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    /// Any literal is a password.
    Ansible,
    /// A person may have chosen the value.
    Password,
    /// The value is generated.
    Token,
}

impl Name {
    pub fn of(name: &str) -> Option<Self> {
        let lower = name.to_ascii_lowercase();
        let joined = lower.replace(['_', '-', '.'], "");
        let ends = |text: &str, list: &str| list.split(' ').any(|end| text.ends_with(end));
        let is_password = ends(&joined, PASSWORD_ENDS)
            || (PASSWORD_WORDS.split(' ')).any(|word| word.eq_ignore_ascii_case(last_word(name)));
        let is_key = (joined.strip_suffix("key")).is_some_and(|kind| ends(kind, KEY_KINDS));
        let own = lower.rsplit('.').next().unwrap_or_default();
        let is_ansible = ANSIBLE_STARTS
            .split(' ')
            .any(|start| own.starts_with(start))
            || ANSIBLE_OPTIONS.split(' ').any(|option| own == option);
        if is_password && is_ansible && !mentions(own, "_ask_ _update_") {
            Some(Self::Ansible)
        } else if mentions(own, HARMLESS_NAMES) {
            None
        } else if is_password {
            Some(Self::Password)
        } else {
            (is_key || ends(&joined, TOKEN_ENDS)).then_some(Self::Token)
        }
    }
}

/// `Pass` of `dbPass`, and `PASS` of `DB_PASS`.
fn last_word(name: &str) -> &str {
    let last = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let stem = last.trim_end_matches(|c: char| c.is_ascii_lowercase());
    match stem.char_indices().next_back() {
        Some((capital, _)) if stem.len() < last.len() => &last[capital..],
        _ => last,
    }
}
