//! The environment may hold credentials that this run does not use. They are masked as well.

use playrunner_process::Environment;
use playrunner_text::secret::is_credential_variable;

use crate::declared;

/// A shorter value is more likely a placeholder, and a word that code uses too.
const MIN_LENGTH: usize = 12;

pub fn credentials(environment: &Environment) -> impl Iterator<Item = &str> {
    let names = environment.iter().filter_map(|(name, _)| name.to_str());
    names
        .filter(|name| {
            is_credential_variable(name)
                || declared::all()
                    .any(|variable| variable.is_secret && variable.environment.contains(name))
        })
        .filter_map(|name| environment.get(name))
        .filter(|value| value.len() >= MIN_LENGTH)
}
