//! Whether a suggested replacement can be applied as it is.

use crate::briefing::is_prose;

const MAX_LINES: usize = 40;
/// Signs of a sketch or a patch, unless the lines being replaced have them too.
const PLACEHOLDERS: [&str; 11] = [
    "```",
    "...",
    "…",
    "TODO",
    "FIXME",
    "XXX",
    "@@ -",
    "diff --git",
    "<your",
    "existing code",
    "rest of the",
];
const IMPERATIVES: [&str; 14] = [
    "Add", "Change", "Check", "Consider", "Delete", "Ensure", "Move", "Remove", "Rename",
    "Replace", "Use", "Validate", "Wrap", "You",
];

pub(super) fn is_usable(replacement: &str, original: &str, path: &str) -> bool {
    let is_patch = |text: &str| {
        text.lines().any(|line| line.starts_with('+'))
            || text.lines().all(|line| line.starts_with('-'))
    };
    let is_indented = |text: &str| text.starts_with([' ', '\t']);
    let hidden_from_model = |text: &str| {
        ["[REDACTED", "<U+", "<0x"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    let flaws = [
        replacement.trim().is_empty(),
        replacement.lines().eq(original.lines()),
        replacement.lines().count() > MAX_LINES,
        PLACEHOLDERS
            .iter()
            .any(|sign| replacement.contains(sign) && !original.contains(sign)),
        is_patch(replacement) && !is_patch(original),
        // A fragment of a line, where whole lines get replaced.
        is_indented(original) && !is_indented(replacement),
        hidden_from_model(replacement),
        !is_prose(path) && is_sentence(replacement) && !is_sentence(original),
    ];
    !flaws.contains(&true)
}

fn is_sentence(text: &str) -> bool {
    let words: Vec<&str> = text
        .lines()
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    let [first, second, .., last] = words[..] else {
        return false;
    };
    let capitalised =
        first.starts_with(char::is_uppercase) && first.chars().all(char::is_alphabetic);
    (IMPERATIVES.contains(&first) && !second.starts_with(['=', ':', '(']))
        || (capitalised && last.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_edits_are_usable() {
        for replacement in [
            "    return a / b if b else 0",
            "    if b:\n        return a / b\n",
        ] {
            assert!(
                is_usable(replacement, "    return a / b", "a.py"),
                "{replacement}"
            );
        }
        let long = "    a\n".repeat(41);
        let unusable = [
            "",
            "    return a / b",
            "a // b",
            "    ...",
            "    pass  # TODO",
            "```\n    x\n```",
            "    Use a guard before dividing",
            "    x = '[REDACTED]'",
            &long,
        ];
        for replacement in unusable {
            assert!(
                !is_usable(replacement, "    return a / b", "a.py"),
                "{replacement}"
            );
        }
        assert!(!is_usable("-x = 1\n+x = 2", "x = 1", "a.py"));
        assert!(is_usable("- name: b", "- name: a", "a.yml"));
        assert!(is_usable("Use the new flag here.", "Old text", "README.md"));
    }
}
