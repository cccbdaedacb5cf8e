//! Reading a model's `report_findings`.

use serde::Deserialize;
use serde_json::Value;

use crate::{Confidence, Finding, Lens, Severity, Source, Sources};
use playrunner_text::{clip_bytes, one_line, squeezed};

const MAX_FIELD_BYTES: usize = 4 << 10;
const MAX_FINDINGS_AN_ANSWER: usize = 500;
const MAX_SUMMARY_BYTES: usize = 1000;

/// [`Sources::clean`].
type Clean<'a> = &'a dyn Fn(&str) -> String;

/// One finding, as a model reports it.
#[derive(Deserialize)]
struct Reported {
    severity: Severity,
    file: String,
    line: Value,
    description: String,
    evidence: String,
    #[serde(default)]
    start_line: Value,
    #[serde(default)]
    lens: Value,
    #[serde(default)]
    confidence: Value,
    #[serde(default)]
    title: Value,
    fix: Option<String>,
    replacement: Option<String>,
}

/// What a later reading says about a finding that is listed for it.
#[derive(Deserialize)]
pub(crate) struct Revision {
    /// Its label.
    pub finding: String,
    pub action: Action,
    #[serde(default)]
    pub duplicate_of: String,
    #[serde(default)]
    pub explanation: String,
    pub severity: Option<Severity>,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub evidence: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Correct,
    Withdraw,
    Duplicate,
}

/// The findings from a model's attempts at one answer. A retry cannot drop any: the well-formed
/// ones are kept, and a malformed one must be sent again, corrected.
#[derive(Default)]
pub(crate) struct Attempts {
    /// The latest attempt's findings, then those of each earlier one that it does not repeat.
    pub answers: Vec<Vec<Finding>>,
    pub revisions: Vec<Revision>,
    /// What the change does.
    pub overview: Option<String>,
    /// The most defects that one attempt described, in any form.
    described: usize,
}

impl Attempts {
    /// Keeps the usable findings of `answer`. The error tells the model what is wrong with the
    /// rest.
    pub fn take(&mut self, answer: Value, source: Source, clean: Clean) -> Result<(), String> {
        let items = answer["findings"].as_array().into_iter().flatten();
        let descriptions = items.filter_map(|item| item["description"].as_str());
        let described = descriptions.filter(|text| !text.trim().is_empty()).count();
        self.described = self.described.max(described.min(MAX_FINDINGS_AN_ANSWER));
        // One that is malformed leaves its finding as it was, which loses nothing.
        let revisions = answer["revisions"].as_array().into_iter().flatten();
        let revisions = revisions.take(MAX_FINDINGS_AN_ANSWER);
        self.revisions = revisions
            .filter_map(|it| Revision::read(it, clean))
            .collect();
        let overview = answer["summary"].as_str().map(str::trim);
        if let Some(text) = overview.filter(|it| source == Source::Review && !it.is_empty()) {
            self.overview = Some(clip_bytes(&clean(text), MAX_SUMMARY_BYTES));
        }
        let (findings, complaint) = parse_findings(answer, source, clean);
        for earlier in &mut self.answers {
            drop_repeated(earlier, &findings);
        }
        self.answers.insert(0, findings);
        match complaint {
            None if self.answers.iter().flatten().count() < self.described => {
                Err("a finding that was malformed has been left out, not corrected".to_owned())
            }
            complaint => complaint.map_or(Ok(()), Err),
        }
    }
}

/// The well-formed findings of an answer, and what is wrong with the rest of it.
fn parse_findings(
    mut answer: Value,
    source: Source,
    clean: Clean,
) -> (Vec<Finding>, Option<String>) {
    let Some(Value::Array(items)) = answer.get_mut("findings").map(Value::take) else {
        return (Vec::new(), Some("`findings` must be a list".to_owned()));
    };
    let mut complaint = (items.len() > MAX_FINDINGS_AN_ANSWER)
        .then(|| format!("more than {MAX_FINDINGS_AN_ANSWER} findings"));
    let mut findings = Vec::new();
    for (item, number) in items.into_iter().zip(1..=MAX_FINDINGS_AN_ANSWER) {
        let reported = Reported::deserialize(item).map_err(|error| error.to_string());
        match reported.and_then(|reported| reported.into_finding(source, clean)) {
            Ok(finding) => findings.push(finding),
            Err(flaw) => complaint = Some(bounded(clean, &format!("finding {number}: {flaw}"))),
        }
    }
    (findings, complaint)
}

/// Drops the findings of an `earlier` attempt at the same answer that `latest` repeats.
fn drop_repeated(earlier: &mut Vec<Finding>, latest: &[Finding]) {
    // One that was only reworded is kept here, and merged later like any duplicate.
    earlier.retain(|old| {
        !latest.iter().any(|new| {
            (&new.file, new.line, &new.description) == (&old.file, old.line, &old.description)
                && squeezed(&new.evidence) == squeezed(&old.evidence)
        })
    });
}

/// A model's text, fit to be stored and shown.
pub(crate) fn field(sources: &Sources, text: &str) -> String {
    bounded(&|text| sources.clean(text), text)
}

fn bounded(clean: Clean, text: &str) -> String {
    clip_bytes(&clean(text), MAX_FIELD_BYTES)
}

/// A line number, which may come as `12`, `12.0` or `"12"`. Grounding corrects a wrong one.
fn line_number(value: &Value) -> Option<usize> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse::<i32>().ok().map(f64::from))?;
    Some(number as u32 as usize)
}

impl Revision {
    fn read(item: &Value, clean: Clean) -> Option<Self> {
        let revision = Self::deserialize(item).ok()?;
        Some(Self {
            explanation: bounded(clean, revision.explanation.trim()),
            file: one_line(&bounded(clean, revision.file.trim())),
            evidence: bounded(clean, &revision.evidence),
            ..revision
        })
    }
}

impl Reported {
    fn into_finding(self, source: Source, clean: Clean) -> Result<Finding, String> {
        if self.description.trim().is_empty() {
            return Err("it has no description".to_owned());
        }
        let line = line_number(&self.line)
            .ok_or("`line` must be a number")?
            .max(1);
        let start_line = line_number(&self.start_line)
            .filter(|start| *start > 0)
            .unwrap_or(line);
        let replacement = self.replacement.unwrap_or_default();
        let own_lens = if source == Source::Security {
            Lens::Security
        } else {
            Lens::Functionality
        };
        Ok(Finding {
            // A finding under a lens of the model's own invention still has to be scored.
            lens: Lens::deserialize(self.lens).unwrap_or(own_lens),
            confidence: Confidence::deserialize(self.confidence).unwrap_or_default(),
            severity: self.severity,
            file: one_line(&bounded(clean, self.file.trim())),
            start_line: start_line.min(line),
            line: start_line.max(line),
            title: Finding::as_title(&clean(self.title.as_str().unwrap_or_default())),
            description: bounded(clean, self.description.trim()),
            evidence: bounded(clean, &self.evidence),
            fix: bounded(clean, self.fix.unwrap_or_default().trim()),
            // An edit that had to be masked or cut would break the file.
            replacement: Some(bounded(clean, &replacement))
                .filter(|safe| safe.lines().eq(replacement.lines()))
                .unwrap_or_default(),
            source,
            ..Finding::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::seeded;

    fn sound() -> Value {
        json!({
            "severity": "Major", "file": "a.py", "start_line": 2, "line": 3, "description": "Wrong.",
            "evidence": "x = 1", "lens": "Quality", "confidence": "LOW", "fix": "", "replacement": "",
        })
    }

    fn parse(items: &[Value]) -> (Vec<Finding>, Option<String>) {
        parse_findings(json!({"findings": items}), Source::Review, &str::to_owned)
    }

    /// A sound finding, with some fields replaced by anything or left out.
    fn any_item() -> impl Strategy<Value = Value> {
        let value = prop_oneof![
            Just(json!(null)),
            Just(json!([{}])),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            ".{0,4}".prop_map(Value::from),
        ];
        prop::collection::vec((0..10usize, prop::option::of(value)), 0..3).prop_map(|edits| {
            let fields = sound().as_object().cloned().unwrap_or_default();
            let mut edited = fields.clone();
            for (index, value) in edits {
                let name = fields.keys().nth(index).cloned().unwrap_or_default();
                match value {
                    Some(value) => edited.insert(name, value),
                    None => edited.remove(&name),
                };
            }
            Value::Object(edited)
        })
    }

    #[test]
    fn a_line_number_may_be_a_float_or_text() {
        let mut loose = sound();
        (loose["start_line"], loose["line"]) = (json!(2.0), json!("3"));
        assert_eq!(parse(&[loose]), parse(&[sound()]));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn each_item_is_kept_or_complained_of(mut items in prop::collection::vec(any_item(), 0..4)) {
            items.push(sound());
            let (findings, complaint) = parse(&items);
            prop_assert_eq!(findings.len() == items.len(), complaint.is_none());
            prop_assert_eq!(findings.last().cloned(), parse(&[sound()]).0.pop());
            prop_assert!(findings.iter().all(|it| (1..=it.line).contains(&it.start_line)));
        }
    }
}
