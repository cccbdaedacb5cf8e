//! A module's `diff` in a few words.

use serde_json::Value;

const MAX_LINE: usize = 160;

/// The first line removed and the first added, with totals if there are more. For a change of
/// attributes, each old and new value.
pub fn summary(diff: &Value) -> Option<String> {
    if let Value::Array(diffs) = diff {
        let parts: Vec<String> = diffs.iter().filter_map(summary).collect();
        return (!parts.is_empty()).then(|| parts.join("; "));
    }
    if ["dst_binary", "src_binary", "dst_larger", "src_larger"]
        .iter()
        .any(|flag| diff.get(flag).is_some())
    {
        return Some("binary or too large".into());
    }
    match (&diff["before"], &diff["after"], diff["prepared"].as_str()) {
        (before, Value::Object(after), _) => {
            let shown = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            };
            let changed = after.iter().filter(|(name, value)| before[name] != **value);
            let parts: Vec<String> = changed
                .map(|(name, value)| format!("{name} {} -> {}", shown(&before[name]), shown(value)))
                .collect();
            (!parts.is_empty()).then(|| playrunner_text::clip(&parts.join(", "), 2 * MAX_LINE))
        }
        (Value::Null, Value::Null, Some(prepared)) => {
            of_patch(prepared).or_else(|| prepared.lines().next().map(str::to_owned))
        }
        (before, after, _) => {
            let [before, after] = [before, after].map(|side| side.as_str().unwrap_or_default());
            of_patch(&diffy::create_patch(before, after).to_string())
        }
    }
}

fn of_patch(patch: &str) -> Option<String> {
    // Before the first hunk, `---` and `+++` name files. After it they are content.
    let body = patch.lines().skip_while(|line| !line.starts_with("@@"));
    let [removed, added] = ['-', '+'].map(|sign| {
        body.clone()
            .filter(|line| line.starts_with(sign))
            .collect::<Vec<_>>()
    });
    let says_something = |line: &&&str| {
        !matches!(
            line[1..].trim_start().chars().next(),
            None | Some('#' | ';')
        )
    };
    let firsts =
        [&removed, &added].map(|lines| lines.iter().find(says_something).or(lines.first()));
    let mut parts: Vec<String> = firsts
        .into_iter()
        .flatten()
        .map(|line| playrunner_text::clip(line, MAX_LINE))
        .collect();
    if removed.len() > 1 || added.len() > 1 {
        parts.push(format!("(+{} -{})", added.len(), removed.len()));
    }
    (!parts.is_empty()).then(|| parts.join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_shows_both_sides() {
        for (before, after, expected) in [
            (
                json!("workers 2\n"),
                json!("workers 4\n"),
                "-workers 2 +workers 4",
            ),
            (
                json!(""),
                json!("# new\nport 80\n++x\n"),
                "+port 80 (+3 -0)",
            ),
            (
                json!({"path": "a", "mode": "0644"}),
                json!({"path": "a", "mode": "0600"}),
                "mode 0644 -> 0600",
            ),
        ] {
            assert_eq!(
                summary(&json!([{"before": before, "after": after}])).unwrap(),
                expected
            );
        }
    }
}
