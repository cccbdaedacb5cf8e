//! The images that a repository may choose.

use std::fmt;

use globset::{GlobBuilder, GlobSet};

/// Names, in which `*` stands for any text without a slash, and `**` for any text.
#[derive(Default)]
pub struct Images {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Images {
    pub fn new(patterns: Vec<String>) -> Result<Self, String> {
        let glob = |pattern: &String| {
            let wrong = || format!("`{pattern}` is not the name of an image");
            if !is_name(&pattern.replace('*', "a")) {
                return Err(wrong());
            }
            let full = with_tag(pattern);
            let glob = GlobBuilder::new(&full).literal_separator(true).build();
            glob.map_err(|_| wrong())
        };
        let globs = patterns.iter().map(glob).collect::<Result<Vec<_>, _>>()?;
        let set = GlobSet::new(globs).map_err(|error| error.to_string())?;
        Ok(Self { patterns, set })
    }

    pub(super) fn allows(&self, image: &str) -> bool {
        self.set.is_match(with_tag(image))
    }
}

impl fmt::Display for Images {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.patterns.join(" "))
    }
}

pub(super) fn is_name(text: &str) -> bool {
    let starts_well = |part: &str| part.starts_with(|c: char| c.is_ascii_alphanumeric());
    text.len() <= 512
        && text.split('/').all(starts_well)
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}

pub(super) fn same(one: &str, other: &str) -> bool {
    with_tag(one) == with_tag(other)
}

/// A short name is not expanded, since engines differ on which registry it means.
fn with_tag(image: &str) -> String {
    let last = image.rsplit('/').next().unwrap_or(image);
    match last.contains([':', '@', '*']) {
        true => image.to_owned(),
        false => format!("{image}:latest"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_does_not_reach_into_another_registry() {
        let patterns = ["python:*", "gcc", "images.example/team/**"];
        let images = Images::new(patterns.map(String::from).into()).unwrap();
        for allowed in [
            "python",
            "python:3.13",
            "gcc:latest",
            "images.example/team/a/b:1",
        ] {
            assert!(images.allows(allowed), "{allowed}");
        }
        for other in [
            "python:5000/a",
            "a/python:3",
            "gcc:14",
            "images.example/teams/a",
        ] {
            assert!(!images.allows(other), "{other}");
        }
        assert!(!is_name("images.example/team/../a") && !is_name("a b") && !is_name("-a"));
    }
}
