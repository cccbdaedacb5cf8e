//! The issue that a pull request says it settles.

use playrunner_forge::{Forge, Hosts, Pull, PullId, Result, if_visible};
use playrunner_text::clip_bytes;

const KEYWORDS: [&str; 4] = ["clos", "fix", "resolv", "implement"];
/// Together they fit in what a model is shown of a description.
const MAX_ISSUE_BYTES: usize = 2000;
const MAX_DESCRIPTION_BYTES: usize = 5000;

/// `description`, followed by the first issue that it closes. That must be in the same repository
/// and not be confidential, since what a model says of it is posted.
pub async fn with_issue(
    forge: &dyn Forge,
    hosts: &Hosts,
    pull: &Pull,
    description: &str,
) -> Result<String> {
    let words = Vec::from_iter(description.split_whitespace());
    let linked = words.windows(2).find_map(|pair| {
        let keyword = pair[0]
            .trim_matches(|it: char| !it.is_alphabetic())
            .to_lowercase();
        let ending = KEYWORDS.iter().find_map(|it| keyword.strip_prefix(it))?;
        ["", "e", "s", "es", "ed", "ing"]
            .contains(&ending)
            .then_some(())?;
        let name = pair[1].trim_end_matches(|it: char| !it.is_ascii_digit());
        let repo = pull.id.repo.clone();
        match name.strip_prefix('#') {
            Some(number) => number.parse().ok().map(|number| PullId { repo, number }),
            None => hosts.issue(name).ok().filter(|it| it.repo == repo),
        }
    });
    let Some(id) = linked else {
        return Ok(description.to_owned());
    };
    let issue = match forge.issue(&id).await {
        // GitHub's answer for one that was deleted.
        Err(playrunner_forge::Error::Status { status: 410, .. }) => None,
        other => if_visible(other)?,
    };
    Ok(match issue.filter(|issue| !issue.confidential) {
        Some(issue) => format!(
            "{}\n\nThe linked issue, number {}: {}",
            clip_bytes(description, MAX_DESCRIPTION_BYTES),
            id.number,
            clip_bytes(
                &format!("{}\n{}", issue.title, issue.description),
                MAX_ISSUE_BYTES
            )
        ),
        None => description.to_owned(),
    })
}
