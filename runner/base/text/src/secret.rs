//! Which names look as if they hold a secret.
//!
//! There are four readings, on purpose, because a wrong "yes" costs more in some places:
//!
//! | Function | What follows from "yes" | So it is |
//! |---|---|---|
//! | [`may_hold_secret`] | A value is left out of a job's artifacts | The widest |
//! | [`names_secret_value`] | A value is hidden from whoever approves a task | Wide |
//! | [`is_withheld_from_agents`] | A coding agent runs without the variable | Narrow |
//! | [`is_credential_variable`] | The value is masked in all reviewed code | The narrowest |

/// For the environment and the options that a job was started with.
pub fn may_hold_secret(name: &str) -> bool {
    const PARTS: &str = "auth bearer cookie credential header key pass secret token webhook";
    const WORDS: &str = "dsn jwt pat pw pwd";
    // These say where a secret is, or are about something else, as in `HOST_KEY_CHECKING`.
    const HARMLESS_ENDS: &str = "askpass checking dir file path sock";
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let harmless = name == "pwd" || ends_with_word(&words, HARMLESS_ENDS);
    !harmless && (has_part(&name, PARTS) || has_word(&words, WORDS))
}

/// For a playbook's variables, and a module's arguments and results. `keyboard` and `public_key`
/// stay visible.
pub fn names_secret_value(name: &str) -> bool {
    const PARTS: &str = "password passwd passphrase secret token credential apikey authorization";
    const WORDS: &str = "pass pwd pw key vault salt psk cookie";
    const HARMLESS_ENDS: &str = "file path dir length name type";
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let harmless = matches!(&*name, "key" | "update_password")
        || ends_with_word(&words, HARMLESS_ENDS)
        || has_word(&words, "public pub gpg");
    !harmless && (has_part(&name, PARTS) || has_word(&words, WORDS))
}

/// For the environment of a coding agent that stands in for a model's API. A path to a secret
/// counts too, and so does an SSH agent's socket, since the agent could use them.
pub fn is_withheld_from_agents(name: &str) -> bool {
    has_part(name, "TOKEN KEY SECRET PASSWORD AUTH_SOCK")
}

/// For environment variables whose values are masked wherever they turn up in a review. Masking
/// an ordinary value would corrupt the code that the model reads.
pub fn is_credential_variable(name: &str) -> bool {
    const ENDS: &str = "_API_KEY _TOKEN _SECRET _SECRET_ACCESS_KEY _PASSWORD";
    ENDS.split(' ').any(|end| name.ends_with(end))
}

fn has_part(name: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| name.contains(part))
}

fn has_word(words: &[&str], list: &str) -> bool {
    list.split(' ').any(|word| words.contains(&word))
}

fn ends_with_word(words: &[&str], list: &str) -> bool {
    list.split(' ').any(|word| words.last() == Some(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_readings_differ_where_they_should() {
        let readings = [
            may_hold_secret,
            names_secret_value,
            is_withheld_from_agents,
            is_credential_variable,
        ];
        for (name, expected) in [
            ("GITHUB_TOKEN", [true, true, true, true]),
            ("SIGNING_KEY", [true, true, true, false]),
            ("db_pw", [true, true, false, false]),
            ("public_key", [true, false, false, false]),
            ("TOKEN_FILE", [false, false, true, false]),
            ("HOME", [false, false, false, false]),
        ] {
            assert_eq!(readings.map(|reading| reading(name)), expected, "{name}");
        }
    }
}
