//! A file's history and blame, up to the reviewed revision.

use std::ops::RangeInclusive;
use std::time::Duration;

use playrunner_git::{History, ObjectId};
use playrunner_text::{clip, quoted};

use crate::sources::lines_of;
use crate::{Side, Sources};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_LISTED_COMMITS: usize = 20;
const MAX_BLAMED_COMMITS: usize = 8;
const MAX_SUBJECT: usize = 160;
const MAX_MESSAGE: usize = 1000;
const THE_REST: &str = "The rest is as old as the history that this clone has.";

pub(super) fn of_file(
    sources: &Sources,
    side: Side,
    path: &str,
    lines: Option<RangeInclusive<usize>>,
) -> Result<String, String> {
    let text = sources.raw(side, path).map_err(|error| error.to_string())?;
    let text = text.ok_or_else(|| format!("there is no file {path} in this revision"))?;
    let history = (sources.tree(side).history(PATIENCE))
        .ok_or("this revision is not a commit, so it has no history; try the other one")?;
    let count = text.lines().count();
    let mut rows = match lines {
        Some(lines) if *lines.start() > count => return Err(format!("{path} has {count} lines")),
        Some(lines) => blame(
            sources,
            &history,
            path,
            *lines.start()..=count.min(*lines.end()),
        ),
        None => {
            let commits = history.touching([path], MAX_LISTED_COMMITS);
            let row = |id: &ObjectId| {
                let subject = sources.clean(history.commit(id)?.subject());
                Some(format!("{} {}", id.short(), clip(&subject, MAX_SUBJECT)))
            };
            let rest = (1..MAX_LISTED_COMMITS).contains(&commits.len());
            let rest = rest.then(|| THE_REST.to_owned());
            commits.iter().filter_map(row).chain(rest).collect()
        }
    };
    if history.is_out_of_time() {
        rows.push("[cut: the history is too long to search further]".to_owned());
    } else if rows.is_empty() {
        rows.push("These lines are as old as the history that this clone has.".to_owned());
    }
    Ok(rows.join("\n"))
}

fn blame(
    sources: &Sources,
    history: &History,
    path: &str,
    lines: RangeInclusive<usize>,
) -> Vec<String> {
    let asked = lines.clone().count();
    let blamed = history.blame(path, &[lines]);
    let known: usize = blamed.iter().map(|it| it.lines.clone().count()).sum();
    let rest = (1..asked).contains(&known).then(|| THE_REST.to_owned());
    let commits = Vec::from_iter(blamed.chunk_by(|one, other| one.commit == other.commit));
    let rows = commits
        .iter()
        .take(MAX_BLAMED_COMMITS)
        .filter_map(|entries| {
            let commit = history.commit(&entries.first()?.commit)?;
            let lines = lines_of(&Vec::from_iter(entries.iter().map(|it| it.lines.clone())));
            let message = clip(&sources.clean(&commit.explanation()), MAX_MESSAGE);
            Some(format!(
                "lines {lines}, from {}:\n{}",
                commit.id.short(),
                quoted(&message)
            ))
        });
    let cut =
        (commits.len() > MAX_BLAMED_COMMITS).then(|| "[cut: ask about fewer lines]".to_owned());
    rows.chain(cut.or(rest)).collect()
}
