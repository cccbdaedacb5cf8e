//! `playrunner remember`: a draft pull request that adds a rule to `.playrunner.yml`.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use playrunner_engine::TrustedConfig;
use playrunner_fix::git;
use playrunner_forge::Draft;
use playrunner_pulls::{Access, Errand, link};
use playrunner_text::{code_block, visible};
use serde_json::{Value, json};

use crate::drafts::{Stem, draft};
use crate::policy::{USUAL_FILE, settings_file};
use crate::prepared::Prepared;

/// Returns what to tell the person who asked.
pub(crate) async fn remember(
    prepared: &Prepared,
    access: &Access<'_>,
    Errand { pull, asked_at, .. }: &Errand,
    rule: &str,
) -> anyhow::Result<String> {
    let rule = visible(&prepared.reviewer.masker.mask(rule)).into_owned();
    let (repo, base) = (&pull.id.repo, &pull.base_branch);
    let (clone, tip) = access.branch(repo, base).await?;
    let tree = clone.repository().overlay()?.tree(&tip);
    let (name, old) = settings_file(&tree)?.unwrap_or((USUAL_FILE, String::new()));
    let Some(new) = with_rule(&old, &rule).with_context(|| format!("cannot add to {name}"))? else {
        return Ok(format!("`{name}` has that rule already."));
    };
    let tree = git::with_files(&tree, &BTreeMap::from([(name, Some(new.into_bytes()))]))?;
    let title = format!("Add a review rule from pull request {}", pull.id.number);
    let commit = git::commit(&tree, &tip, &format!("{title}\n"))?;
    let stem = Stem::of_rule(base, &rule);
    if let Some(url) = stem.find(access, repo).await? {
        return Ok(format!(
            "That rule is proposed already, in {}.",
            draft(&url)
        ));
    }
    let (branch, forge) = (stem.branch(&tree), access.forges.client(repo)?);
    let remote = access.remote(repo).await?;
    (remote
        .push_new_branch(tree.repository(), &commit, &branch)
        .await)
        .with_context(|| format!("cannot push the new branch {branch}"))?;
    let body = format!(
        "A maintainer asked for this rule in {}. It applies to every file: narrow its `path` if it should not.\n\n{}",
        link("a comment", asked_at).unwrap_or_else(|| "a comment".to_owned()),
        code_block(&rule)
    );
    let proposal = Draft {
        head: &branch,
        base,
        title: &title,
        body: &body,
    };
    let url = (forge.open_draft(repo, &proposal).await)
        .with_context(|| format!("{branch} was pushed, but its pull request was not opened"))?;
    Ok(format!(
        "I have proposed the rule in {}. It applies once that is merged.",
        draft(&url)
    ))
}

/// The settings with one more rule, and all else as it was written. `None` if they have the rule.
fn with_rule(old: &str, rule: &str) -> anyhow::Result<Option<String>> {
    let values = |text| TrustedConfig::values(text).map_err(|problem| anyhow!(problem));
    let mut expected = values(old)?;
    let rules = expected.get("rules").and_then(Value::as_array);
    let mut rules = rules.cloned().unwrap_or_default();
    if rules.iter().any(|it| it["instructions"] == rule) {
        return Ok(None);
    }
    rules.push(json!({"path": "**", "instructions": rule}));
    expected.insert("rules".to_owned(), rules.into());

    let mut lines = Vec::from_iter(old.lines().map(str::to_owned));
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let (mut end, mut indent) = (lines.len(), "  ".to_owned());
    match lines.iter().position(|line| line.starts_with("rules:")) {
        Some(start) => {
            lines[start] = lines[start].replacen(" []", "", 1);
            let inside = (lines.iter().enumerate().skip(start + 1))
                .filter(|(_, line)| is_code(line))
                .take_while(|(_, line)| line.starts_with([' ', '-']));
            end = inside.clone().last().map_or(start, |(at, _)| at) + 1;
            if let Some((_, first)) = inside.clone().next() {
                indent = " ".repeat(first.len() - first.trim_start().len());
            }
        }
        None => {
            lines.push("rules:".to_owned());
            end += 1;
        }
    }
    let entry = [
        format!("{indent}- path: \"**\""),
        format!("{indent}  instructions: {}", json!(rule)),
    ];
    lines.splice(end..end, entry);
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new = lines.join(ending) + ending;
    ensure!(
        values(&new).is_ok_and(|it| it == expected),
        "write its `rules` as a list with one item under another"
    );
    Ok(Some(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_added_and_the_rest_is_left_as_written() {
        let entry = "- path: \"**\"\n  instructions: \"a: \\\"b\\\"\\n#c\"\n";
        let indented = String::from_iter(entry.lines().map(|line| format!("  {line}\n")));
        let listed = "rules:\n- path: a\n  instructions: |\n    x\n";
        for (old, new) in [
            (String::new(), format!("rules:\n{indented}")),
            (
                "ignore: a # why".into(),
                format!("ignore: a # why\nrules:\n{indented}"),
            ),
            (
                "rules: [] # none\r\n".into(),
                format!("rules: # none\n{indented}").replace('\n', "\r\n"),
            ),
            (
                format!("{listed}\n# Next\nignore: a\n"),
                format!("{listed}{entry}\n# Next\nignore: a\n"),
            ),
        ] {
            assert_eq!(
                with_rule(&old, "a: \"b\"\n#c").unwrap().as_ref(),
                Some(&new)
            );
            assert_eq!(with_rule(&new, "a: \"b\"\n#c").unwrap(), None);
        }
        assert!(with_rule("rules: [{path: a, instructions: b}]", "c").is_err());
    }
}
