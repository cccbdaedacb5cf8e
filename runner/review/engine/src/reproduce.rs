//! Runs the reproduction that the verifier offers. Only its outcome makes a finding reproduced.

use playrunner_files::sha256_hex;
use playrunner_proof::reproduction::{Offer, Outcome, attempt};
use serde_json::json;

use crate::conversations::Conversations;
use crate::{Finding, Reproduction, TestFile};

pub(crate) async fn run(conversations: &Conversations, finding: &mut Finding, offer: &Offer) {
    let clean = |text: &str| conversations.briefing.sources.clean(text);
    let tried = async {
        let sandbox = conversations.sandbox.as_ref()?;
        let (workshop, difference) = (sandbox.workshop().await, sandbox.difference().await.ok()?);
        let timeout = conversations.options.checklist_timeout;
        match attempt(workshop, difference, offer, &finding.file, timeout)
            .await
            .ok()?
        {
            Outcome::Reproduced(output) => Some(Outcome::Reproduced(clean(&output))),
            rejected => Some(rejected),
        }
    };
    // A replay has no sandbox, and takes what the first run saw.
    let name = format!(
        "reproduction {}",
        sha256_hex(json!([offer, finding.file]).to_string())
    );
    let outcome = match tried.await {
        None if conversations.sandbox.is_some() => None,
        tried => conversations.remembered(&name, tried),
    };
    match outcome {
        Some(Outcome::Reproduced(output)) => {
            let file = |it: &TestFile| TestFile {
                path: clean(it.path()),
                content: clean(&it.content),
            };
            finding.reproduction = Some(Reproduction {
                command: clean(&offer.command),
                output,
                files: offer.files.iter().map(file).collect(),
            });
            (finding.reproduced, finding.requires_execution) = (true, false);
        }
        Some(Outcome::Rejected(why)) => {
            (finding.reason)
                .get_or_insert_with(|| clean(&format!("the verifier's reproduction {why}")));
        }
        None => {}
    }
}
