//! Whether two descriptions speak of the same defect: the cosine of their sets of word stems.
//! Text alone is not enough, so callers also require the same place.

use std::collections::BTreeSet;

/// Enough to know a finding again in the next review, where it is all that is left on its lines.
const THRESHOLD: f64 = 0.25;
/// Enough to merge two findings unread.
const NEARLY_IDENTICAL: f64 = 0.8;
/// In stems. Two descriptions that share this many can differ in a few and still say the same.
const LONG_DESCRIPTION: f64 = 16.0;
const STEM_LENGTH: usize = 6;
const FILLER: &str = "a an the and or but if of to in on at by for with from as is are was were be been being it its this that \
    these those which when while where who will would can could may might should must not no does do did has have had so than \
    then there their they into out via any all also only instead because due without before after now new use used uses using \
    cause causes causing caused lead leads leading result results resulting potential potentially line lines code method \
    function issue bug make makes e g eg etc";
/// Stems that turn up in findings of every kind, and so count half.
const COMMON: &str = "value values error errors check checks checke return call calls called callin missin incorr wrong fail \
    fails failur file files user users data change add added set get type name test tests allow allows allowi handle handli \
    behavi logic runtim object case variab parame pass passed passin correc break breaks existi expect actual still never \
    always same other differ";

/// What a description speaks of.
pub struct Topic {
    stems: BTreeSet<String>,
    /// Those that are not only names from the code.
    in_prose: BTreeSet<String>,
}

impl Topic {
    pub fn of(description: &str) -> Self {
        let mut all = stems(description);
        if all.is_empty() {
            all.insert(description.to_lowercase());
        }
        let outside_spans = description.split('`').step_by(2);
        let words = outside_spans.flat_map(str::split_whitespace);
        let is_name = |word: &&str| word.trim_end_matches('.').contains(['_', '.']);
        Self {
            stems: all,
            in_prose: words
                .filter(|word| !is_name(word))
                .flat_map(stems)
                .collect(),
        }
    }

    pub(super) fn is_nearly(&self, other: &Self) -> bool {
        let shared = weight(self.stems.intersection(&other.stems));
        // One word that only each has, such as another name, can be the whole difference.
        let is_within = self.stems.is_subset(&other.stems) || other.stems.is_subset(&self.stems);
        let least = NEARLY_IDENTICAL * (weight(&self.stems) * weight(&other.stems)).sqrt();
        shared >= least && (is_within || shared >= LONG_DESCRIPTION)
    }

    pub fn matches(&self, other: &Self) -> bool {
        let shared: Vec<&String> = self.stems.intersection(&other.stems).collect();
        // Any two findings about one line name the same code.
        let says_something = |stem: &&String| {
            !is_among(stem, COMMON) && [self, other].iter().any(|it| it.in_prose.contains(*stem))
        };
        // In two short descriptions, one word in common would pass the threshold by itself.
        let enough_words = shared.len() >= 2 && shared.iter().any(says_something);
        let least = THRESHOLD * (weight(&self.stems) * weight(&other.stems)).sqrt();
        self.stems == other.stems || (enough_words && weight(shared) >= least)
    }
}

fn stems(text: &str) -> BTreeSet<String> {
    split_identifiers(text)
        .to_lowercase()
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.chars().all(char::is_numeric) && !is_among(word, FILLER))
        .map(|word| word.chars().take(STEM_LENGTH).collect())
        .collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

fn weight<'a>(stems: impl IntoIterator<Item = &'a String>) -> f64 {
    stems
        .into_iter()
        .map(|stem| if is_among(stem, COMMON) { 0.5 } else { 1.0 })
        .sum()
}

/// Puts spaces into `camelCase` and `HTTPServer`.
fn split_identifiers(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let mut spaced = String::with_capacity(text.len());
    for (index, character) in characters.iter().enumerate() {
        let after_capital = index > 0 && characters[index - 1].is_uppercase();
        let before_small = characters
            .get(index + 1)
            .is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (!after_capital || before_small) {
            spaced.push(' ');
        }
        spaced.push(*character);
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(one: &str, other: &str) -> bool {
        Topic::of(one).matches(&Topic::of(other))
    }

    #[test]
    fn rewordings_match_and_other_defects_do_not() {
        assert!(same(
            "SQL injection: `userName` is concatenated into the query.",
            "The query is built from user_name unescaped, so a caller can inject SQL."
        ));
        assert!(same(
            "Division by zero when the list is empty.",
            "An empty list makes this raise ZeroDivisionError."
        ));
        assert!(!same(
            "`get_user` concatenates `name` into the text for `db.execute`, so a caller can inject SQL.",
            "get_user takes `[0]` of the db.execute result, so an unknown `name` raises IndexError."
        ));
        assert!(!same(
            "SQL injection in the query.",
            "The query crashes on no rows."
        ));
        assert!(!same(
            "The file handle is never closed.",
            "The path comes from the request, so it allows directory traversal."
        ));
    }
}
