//! Launches of a review that must fail at once. Ansible would skip the review and succeed, or
//! misread its variables.

use std::io;
use std::path::Path;

use playrunner_dialect::{Arguments, ExtraVars, Launch, searchable_text};
use playrunner_files::yaml::{self, Node};

use super::playbook::{self, ReviewPlay};

/// Why the launch is refused, if the playbook `name` is a review that cannot run as asked.
pub async fn reason(command: &Arguments<'_>, name: &str, launch: &Launch) -> Option<String> {
    let path = &launch.path(name);
    let plays = playbook::of_the_collection(name)
        .map(str::to_owned)
        .or_else(|| searchable_text(path))
        .filter(|text| playbook::mentions_a_review(text))?;
    let plays = yaml::parse(&plays).ok()?;
    if let Some(problem) = invalid_text(command, path, launch) {
        return Some(problem);
    }
    // A plain review play has no tags, so it runs only if untagged tasks do.
    if ReviewPlay::read(&plays).is_some() && !command.runs_untagged_tasks() {
        return Some(
            "the job's tags leave out the review, so nothing would be reviewed. Remove them".into(),
        );
    }
    let limit = command.doubtful_limit()?;
    (is_all_on_localhost(&plays) && leaves_out_localhost(limit, command, launch).await).then(|| {
        format!(
            "the limit `{limit}` leaves out localhost, where the review runs, so nothing would be reviewed. Remove the limit"
        )
    })
}

fn invalid_text(command: &Arguments<'_>, playbook: &Path, launch: &Launch) -> Option<String> {
    let named = command.extra_vars.iter();
    let files = named.filter_map(|argument| ExtraVars::of(argument).file(launch));
    files
        .chain([playbook.to_owned()])
        .filter(|path| path.is_file())
        .filter_map(|path| playrunner_files::read_text(path).err())
        .find(|error| error.kind() == io::ErrorKind::InvalidData)
        .map(|error| error.to_string())
}

/// In a playbook that has other hosts too, a limit may be meant to choose among its plays.
fn is_all_on_localhost(plays: &Node) -> bool {
    let is_local = |play: &Node| {
        playbook::is_on_localhost(play)
            || playbook::import_of(play).is_some_and(playbook::mentions_a_review)
    };
    plays
        .as_list()
        .is_some_and(|plays| plays.iter().all(is_local))
}

/// Only Ansible knows what a pattern matches. If it fails to answer, the answer is no:
/// `ansible-playbook` will then fail for the same reason, and say why.
async fn leaves_out_localhost(limit: &str, command: &Arguments<'_>, launch: &Launch) -> bool {
    let mut ansible = launch.command("ansible");
    for source in &command.inventories {
        let path = launch.path(source);
        ansible.arg("--inventory");
        ansible.arg(if path.exists() { path } else { source.into() });
    }
    // Without the comma, Ansible lists localhost whatever the limit.
    ansible.args(["localhost,", "--list-hosts", &format!("--limit={limit}")]);
    ansible.output().await.is_ok_and(|answer| {
        String::from_utf8_lossy(&answer.stdout).contains("hosts (0):")
            || String::from_utf8_lossy(&answer.stderr).contains("no hosts to target")
    })
}
