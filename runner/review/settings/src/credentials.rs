//! The environment may hold credentials that this run does not use. They are masked as well.

use playrunner_process::Environment;

use crate::declared;

const SUFFIXES: [&str; 5] = [
    "_API_KEY",
    "_TOKEN",
    "_SECRET",
    "_SECRET_ACCESS_KEY",
    "_PASSWORD",
];
/// A shorter value is more likely a placeholder, and a word that code uses too.
const MIN_LENGTH: usize = 12;

pub fn credentials(environment: &Environment) -> impl Iterator<Item = &str> {
    let names = environment.iter().filter_map(|(name, _)| name.to_str());
    names
        .filter(|name| {
            SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
                || declared::all()
                    .any(|variable| variable.is_secret && variable.environment.contains(name))
        })
        .filter_map(|name| environment.get(name))
        .filter(|value| value.len() >= MIN_LENGTH)
}
