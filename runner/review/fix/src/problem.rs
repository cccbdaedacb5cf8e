//! What is to be fixed.

use playrunner_engine::{Finding, Reproduction, Severity, TestFile};
use playrunner_text::{clip_bytes, one_line};

use crate::ask::Plan;
use crate::edit::Edit;

const MAX_REPORT_BYTES: usize = 16 << 10;
const SECRET_RULE: &str = "SECRET-001";

#[derive(Clone, Debug)]
pub struct Problem {
    pub(crate) title: String,
    /// Hostile text, for the model.
    pub(crate) details: String,
    pub(crate) fingerprint: Option<String>,
    /// Where a finding is.
    pub(crate) file: Option<String>,
    /// A leaked secret is mended by revoking it, which no patch does.
    pub(crate) is_secret: bool,
    /// One that the review saw fail.
    reproduction: Option<Reproduction>,
}

impl Problem {
    pub fn of_issue(title: &str, description: &str) -> Self {
        Self {
            title: one_line(title),
            details: clip_bytes(description, MAX_REPORT_BYTES),
            fingerprint: None,
            file: None,
            is_secret: false,
            reproduction: None,
        }
    }

    /// The findings that stand on a real quote and have one of these severities, the worst first.
    pub fn of_findings(findings: &[Finding], severities: &[Severity]) -> Vec<Self> {
        let wanted = |it: &&Finding| it.is_scored() && severities.contains(&it.severity);
        let mut findings: Vec<_> = findings.iter().filter(wanted).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings.into_iter().map(Self::of_finding).collect()
    }

    fn of_finding(finding: &Finding) -> Self {
        let code = finding.code.iter();
        let code: String = code
            .map(|it| format!("{:>4}  {}\n", it.line, it.text))
            .collect();
        let mut details = format!(
            "The lines at fault:\n{}\n\nAround them:\n{code}\nThe reviewer suggests: {}\n",
            finding.evidence, finding.fix
        );
        if let Some(rationale) = &finding.verification_rationale {
            details += &format!("The verifier says: {rationale}\n");
        }
        if let Some(run) = &finding.reproduction {
            details += &format!("The review ran:\n$ {}\n{}\n", run.command, run.output);
        }
        Self {
            title: one_line(&format!("{}: {}", finding.location(), finding.description)),
            details,
            fingerprint: Some(finding.fingerprint.clone()),
            file: Some(finding.file.clone()),
            is_secret: finding.rule_id.as_deref() == Some(SECRET_RULE),
            reproduction: finding.reproduction.clone().filter(|_| finding.reproduced),
        }
    }

    /// A plan that costs nothing, if the review reproduced the defect.
    pub(crate) fn plan(&self) -> Option<Plan> {
        let reproduction = self.reproduction.as_ref()?;
        let create = |file: &TestFile| Edit {
            path: file.path.clone(),
            old: String::new(),
            new: file.content.clone(),
        };
        Some(Plan {
            diagnosis: self.title.clone(),
            files: reproduction.files.iter().map(create).collect(),
            command: reproduction.command.clone(),
        })
    }
}
