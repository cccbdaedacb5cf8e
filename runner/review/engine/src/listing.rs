//! Findings as a prompt lists them.

use playrunner_text::{clip, one_line, quoted};

use crate::Finding;

const MAX_PRIOR_FINDINGS: usize = 40;
/// Past this, the list says how many it leaves out. No entry is cut short.
const MAX_LIST_BYTES: usize = 32 << 10;

/// The previous review's findings, each with its quote.
pub(crate) fn prior(findings: &[Finding]) -> String {
    let entry = |finding: &Finding| {
        format!(
            "- {} at {}: {}\n{}",
            finding.severity,
            finding.location(),
            one_line(&clip(&finding.description, 400)),
            quoted(&clip(&finding.evidence, 400))
        )
    };
    Vec::from_iter(findings.iter().take(MAX_PRIOR_FINDINGS).map(entry)).join("\n")
}

/// Findings that a model can refer to, given with their places in the review's list.
pub(crate) fn labelled<'a>(findings: impl IntoIterator<Item = (usize, &'a Finding)>) -> String {
    let (mut list, mut left_out) = (String::new(), 0);
    for (index, finding) in findings {
        if list.len() > MAX_LIST_BYTES {
            left_out += 1;
            continue;
        }
        let (severity, place) = (finding.severity, finding.location());
        let description = one_line(&finding.description);
        list += &format!("- F{}, {severity} at {place}: {description}\n", index + 1);
    }
    if left_out > 0 {
        list += &format!("- and {left_out} more");
    }
    list.trim_end().to_owned()
}

/// The place in the review's list that a label names.
pub(crate) fn index_of(label: &str) -> Option<usize> {
    let number = label.trim().strip_prefix(['F', 'f'])?;
    number.parse::<usize>().ok()?.checked_sub(1)
}
