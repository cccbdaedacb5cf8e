//! The outcome for people. The Markdown is also a pull request's description, so it has no paths.

use std::fmt::{self, Write};
use std::io;

use playrunner_engine::checklist::CheckStatus;
use playrunner_files::{PRIVATE, write_atomic};
use playrunner_text::count;
use playrunner_text::{code_block, prose};

use crate::{Attempt, Outcome, Repair, Status};

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NothingToFix => "NOTHING_TO_FIX",
            Self::Fixed => "FIXED",
            Self::Unproven => "UNPROVEN",
            Self::NotFixed => "NOT_FIXED",
        })
    }
}

impl Outcome {
    /// Writes fix.md and fix.json.
    pub fn store(&self) -> io::Result<()> {
        write_atomic(&self.report_path, self.markdown(), PRIVATE)?;
        let json = serde_json::to_string_pretty(self)? + "\n";
        write_atomic(self.report_path.with_extension("json"), json, PRIVATE)
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("# Fix: {}\n", self.status);
        if self.patch_path.is_some() {
            page += "\nA model wrote this patch. Read it before you merge it.\n";
        }
        for error in &self.errors {
            let _ = write!(page, "\nError: {}\n", prose(error));
        }
        for (repair, number) in self.repairs.iter().zip(1..) {
            let _ = write!(
                page,
                "\n## {number}. {}\n\n{}\n",
                repair.status,
                prose(&repair.title)
            );
            if let Some(attempt) = repair.accepted() {
                let _ = write!(page, "\nCause: {}\n", prose(&attempt.diagnosis));
                let _ = write!(page, "\nChange: {}\n\n", prose(&attempt.summary));
                for claim in self.claims(attempt) {
                    let _ = writeln!(page, "- {}", prose(&claim));
                }
                for (when, run) in [("Without", &attempt.before), ("With", &attempt.after)] {
                    if let Some(run) = run {
                        let _ = write!(
                            page,
                            "\n{when} the patch:\n\n{}\n",
                            code_block(&run.transcript())
                        );
                    }
                }
            }
            if let Some(reason) = &repair.reason {
                let _ = write!(page, "\nReason: {}\n", prose(reason));
            }
            for (number, rejection) in repair.rejections() {
                let _ = write!(
                    page,
                    "\nAttempt {number} was rejected:\n\n{}\n",
                    code_block(rejection)
                );
            }
        }
        page
    }

    /// For a terminal or a job's output.
    pub fn text(&self) -> String {
        let mut text = format!("{}  {}\n", self.status, self.target);
        for repair in &self.repairs {
            let _ = writeln!(text, "\n  {}  {}", repair.status, repair.title);
            for (number, rejection) in repair.rejections() {
                let headline = rejection
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches(':');
                let _ = writeln!(text, "    Attempt {number} was rejected: {headline}");
            }
            let claims = repair.accepted().map(|attempt| self.claims(attempt));
            for line in claims.iter().flatten().chain(&repair.reason) {
                let _ = writeln!(text, "    {line}");
            }
        }
        text.push('\n');
        for error in &self.errors {
            let _ = writeln!(text, "Error: {error}");
        }
        if let Some(path) = &self.patch_path {
            let state = if self.applied { " (applied)" } else { "" };
            let _ = writeln!(text, "Patch: {}{state}", path.display());
        }
        if let Some(url) = &self.pull_request_url {
            let _ = writeln!(text, "Draft pull request: {url}");
        }
        let _ = writeln!(text, "Report: {}", self.report_path.display());
        if let Some(cost) = self.usage.cost_usd.filter(|_| self.usage.calls > 0) {
            let _ = writeln!(text, "Cost of the fix: ${cost:.4}");
        }
        text
    }

    /// What was proven of an accepted attempt, and what was not.
    fn claims(&self, attempt: &Attempt) -> Vec<String> {
        let mut claims = Vec::new();
        if let Some(cause) = &self.no_sandbox {
            claims.push(format!("Not proven: nothing was run, because {cause}"));
        } else {
            claims.push(
                "Proven: the reproduction fails without the patch, and passes with it".into(),
            );
            let total = attempt.checklist.len();
            let passing = attempt
                .checklist
                .iter()
                .filter(|it| it.result == CheckStatus::Pass)
                .count();
            if passing > 0 {
                claims.push(format!(
                    "Proven: the checklist is no worse, with {passing} of {total} passing"
                ));
            }
            if total == 0 {
                claims.push("Not proven: that nothing else broke, as there is no checklist".into());
            } else if passing < total {
                let failing = count(total - passing, "checklist command");
                claims.push(format!(
                    "Not proven: {failing} did not pass, with or without the patch"
                ));
            }
        }
        claims.extend(
            attempt
                .review_verdict
                .map(|verdict| format!("Review of the patch: {verdict}")),
        );
        claims
    }
}

impl Repair {
    fn accepted(&self) -> Option<&Attempt> {
        self.attempts.last().filter(|it| it.rejection.is_none())
    }

    fn rejections(&self) -> impl Iterator<Item = (usize, &String)> {
        let numbered = (1..).zip(&self.attempts);
        numbered.filter_map(|(number, attempt)| Some((number, attempt.rejection.as_ref()?)))
    }
}
