//! docs/variables.md, written from the declarations.

use crate::declared::{self, WITHOUT_EFFECT};
use crate::{Declared, forge, model, review, sandbox};

const HEAD: &str = "\
# Variables

Set these with `-e NAME=VALUE`, `-e @FILE`, a job's extra variables or a review playbook's `vars`.
Those outrank `~/.config/ansible-plaibook/vars.yml`, which outranks the environment. A blank value
counts as not given. Booleans, numbers and lists may be written as text, as a survey sends them.
A value of the wrong kind is an error, and so is an unknown name that begins with `review_`.

`playrunner variables` prints this page from the code.
";

const MOST_NEEDED: [Declared; 10] = [
    forge::TARGETS.declared,
    forge::ORGS.declared,
    forge::POST.declared,
    model::AGENT_FAMILY.declared,
    model::MODEL.declared,
    model::MAX_COST.declared,
    review::GATE.declared,
    review::NOTES.declared,
    review::OUTPUT_BASE.declared,
    sandbox::BACKEND.declared,
];

/// Every variable, as a Markdown page.
pub fn reference() -> String {
    let mut page = HEAD.to_owned() + &table("The ten that most people need", MOST_NEEDED.iter());
    let is_other = |it: &&Declared| MOST_NEEDED.iter().all(|listed| listed.name != it.name);
    for (title, variables) in declared::areas().filter(|(_, it)| !it.is_empty()) {
        page += &table(title, variables.iter().filter(is_other));
    }
    page += "\n## Accepted from plaibook, without effect\n\n";
    page + &String::from_iter(WITHOUT_EFFECT.iter().map(|name| format!("- `{name}`\n")))
}

fn table<'a>(title: &str, variables: impl Iterator<Item = &'a Declared>) -> String {
    let row = |Declared {
                   name,
                   default,
                   environment,
                   takes,
                   help,
                   ..
               }: &Declared| {
        let default = if default.is_empty() {
            String::new()
        } else {
            format!("`{default}`")
        };
        let also: String = environment
            .iter()
            .map(|name| format!(" Also `${name}`."))
            .collect();
        format!(
            "| `{name}` | {takes} | {default} | {}{also} |\n",
            help.trim().replace('|', "\\|")
        )
    };
    let rows: String = variables.map(row).collect();
    format!("\n## {title}\n\n| Variable | Takes | Default | Meaning |\n|---|---|---|---|\n{rows}")
}
