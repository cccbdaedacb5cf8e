//! Asking the person at the terminal about a held step.

use std::io::{self, Write};

use playrunner_procedure::journal::{Decision, Pending, Signature};

use super::output::describe;

/// `None` leaves the step held, for `procedure approve` to decide.
pub fn ask(pending: &Pending, actor: &str) -> Option<(Decision, Signature)> {
    writeln!(io::stderr(), "\nGate: {}", describe(pending)).ok()?;
    loop {
        write!(
            io::stderr(),
            "approve, deny, skip, abort or later, then a reason if you like: "
        )
        .ok()?;
        let line = io::stdin().lines().next()?.ok()?;
        let (word, reason) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let word = word.trim_end_matches([',', ':']);
        if word.eq_ignore_ascii_case("later") {
            return None;
        }
        // Only a whole word counts: `a` could mean approve or abort.
        if let Ok(decision) = word.parse() {
            let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
            return Some((
                decision,
                Signature {
                    actor: actor.to_owned(),
                    reason,
                },
            ));
        }
    }
}
