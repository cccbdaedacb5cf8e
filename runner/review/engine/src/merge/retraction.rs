//! Findings that withdraw themselves. Only a whole clause that says so counts, never a word in
//! quoted code or in advice, because a mistake here hides a real defect.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::Finding;

const WITHDRAWING_FIX: &str = r"
    n/?a | not\ applicable(\ here)?
  | (none|no(\ \w+){0,2}\ (fix|change|action)\w*)(\ (is|are|was))?\ (needed|required|necessary)(\ here)?
  | (i\ am\ |i'm\ |i\ )?(drop|dropp(ed|ing)|withdraw(ing)?|retract(ed|ing)?|disregard|ignore)\ (this|the)\ finding
  | ((this|the)(\ finding)?\ is\ |this\ was\ )?(not\ actionable|(self-)?refuted|withdrawn|retracted|a\ false\ positive)
  | (this|it|(the|this)(\ current|\ existing)?\ (code|logic|implementation|behaviou?r))\ is(\ actually|\ already)?\ correct(\ as\ (is|written))?";
const WITHDRAWING_DESCRIPTION: &str = r"(so\ )?(there\ is\ |there's\ )?no\ actual\ (bug|issue|vulnerability|problem)(\ here|\ exists|\ found)?";
/// Words that qualify a withdrawal, so that it does not count as one.
const RESERVATIONS: [&str; 17] = [
    "but",
    "however",
    "instead",
    "unless",
    "until",
    "although",
    "though",
    "otherwise",
    "if",
    "once",
    "else",
    "yet",
    "except",
    "must",
    "should",
    "needs",
    "still",
];
/// A clause that starts with one of these asks for a change after all.
const ADVICE: &str = "add call change check delete escape fix guard just move only pass remove \
rename replace return revert revoke rotate set update use validate wrap";
/// May stand before a withdrawal without adding to it.
const ASIDES: [&str; 6] = [
    "on reflection",
    "on closer inspection",
    "on second look",
    "actually",
    "none",
    "wait",
];

/// The words by which a finding withdraws itself, if it does.
pub(super) fn withdrawal(finding: &Finding) -> Option<String> {
    static FIX: LazyLock<Regex> = LazyLock::new(|| whole(WITHDRAWING_FIX));
    static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| whole(WITHDRAWING_DESCRIPTION));

    // A withdrawal counts only at the start of the fix or the end of the description. A blocker
    // whose fix has a further sentence may still ask for a change, so it is left to the verifier.
    let goes_on = finding.fix.trim_end().contains(". ") || finding.fix.contains(';');
    let left_to_verifier = goes_on && finding.severity.blocks();
    let opening = clauses(&finding.fix)
        .filter(|clauses| !has_reservation(clauses) && !left_to_verifier)
        .and_then(|clauses| {
            clauses
                .into_iter()
                .find(|clause| !ASIDES.contains(&clause.as_str()))
        });
    let last_sentence = finding
        .description
        .trim_end_matches(['.', ' '])
        .rsplit(". ")
        .next()
        .unwrap_or_default();
    let closing = clauses(last_sentence)
        .filter(|clauses| !has_reservation(clauses))
        .and_then(|mut clauses| clauses.pop());
    let by_fix = opening.filter(|clause| FIX.is_match(clause.as_bytes()));
    by_fix.or_else(|| {
        closing.filter(|clause| {
            clause.contains("no actual") && DESCRIPTION.is_match(clause.as_bytes())
        })
    })
}

fn whole(pattern: &str) -> Regex {
    RegexBuilder::new(&format!("^({pattern}\n)$"))
        .ignore_whitespace(true)
        .unicode(false)
        .build()
        .expect("the built-in pattern is valid")
}

/// The text's clauses in lower case, with each code span reduced to a mark that matches nothing.
fn clauses(text: &str) -> Option<Vec<String>> {
    let prose = text
        .split('`')
        .step_by(2)
        .collect::<Vec<_>>()
        .join("`")
        .to_lowercase()
        .replace(" - ", ",");
    let pieces = prose
        .split(['.', ',', ';', ':', '!', '\n', '(', ')', '—', '–'])
        .map(|clause| clause.trim().to_owned());
    Some(
        pieces
            .filter(|clause| !clause.is_empty())
            .collect::<Vec<_>>(),
    )
    .filter(|clauses| !clauses.is_empty())
}

fn has_reservation(clauses: &[String]) -> bool {
    clauses.iter().any(|clause| {
        let mut words = clause.split_whitespace().peekable();
        ADVICE.split(' ').any(|verb| words.peek() == Some(&verb))
            || words.any(|word| RESERVATIONS.contains(&word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn withdraws(description: &str, fix: &str) -> bool {
        withdrawal(&Finding {
            description: description.into(),
            fix: fix.into(),
            severity: crate::Severity::Major,
            ..Finding::default()
        })
        .is_some()
    }

    #[test]
    fn a_plain_withdrawal_counts() {
        for fix in [
            "N/A - the guard covers it.",
            "No fix needed.",
            "None needed.",
            "The code is already correct.",
            "Refuted: the caller checks.",
            "Dropping this finding.",
        ] {
            assert!(withdraws("It crashes.", fix), "{fix}");
        }
        assert!(withdraws(
            "It looked unguarded. The caller checks, so there is no actual bug.",
            "Check it."
        ));
    }

    #[test]
    fn advice_and_quoted_words_do_not() {
        let fixes = [
            "Start it after dropping privileges.",
            "Check that the length is correct.",
            "Return `n/a` for empty cells.",
            "NA values must be skipped.",
            "No change is needed here, but the caller must lock.",
            "No change is needed here; the caller must lock.",
            "No code change is needed here; undo this commit.",
            "No change needed here. The caller has to escape the name.",
            "The logic is correct. Use 60 for the limit.",
            "Lock first; no other changes are needed.",
            "Drop the finding from the cache on delete.",
            "Refute the claim before storing it.",
            "`x` is correct, use it.",
        ];
        for fix in fixes {
            assert!(!withdraws("It crashes.", fix), "{fix}");
        }
        assert!(!withdraws(
            "With one user there is no actual problem. With two, rows are lost.",
            "Lock."
        ));
        assert!(!withdraws("The comment says `no actual bug`.", "Lock."));
        assert!(!withdraws(
            "If the list is short, there is no actual problem.",
            "Bound it."
        ));
    }
}
