//! This process's standard streams, and the person who may be at them.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use playrunner_play::session::{Attendance, describe, is_job};
use playrunner_play::{Stream, Streams};
use playrunner_procedure::journal::{Decision, Pending, Signature};
use playrunner_process::{Blocking, Environment};

pub fn streams() -> Streams {
    Streams {
        output: Stream::new(Blocking(io::stdout())),
        errors: Stream::new(io::stderr()),
    }
}

/// Who can answer a gate. `actor` is the name under which a person's decisions are recorded.
pub fn attendance(environment: &Environment, unattended: bool, actor: String) -> Attendance {
    let attended = !unattended
        && !environment.is_ci()
        && io::stdin().is_terminal()
        && io::stderr().is_terminal();
    // A runner gives its job a terminal, at which nobody sits.
    if is_job(environment) {
        Attendance::Job
    } else if attended {
        Attendance::Person(Arc::new(move |pending: &_| ask(pending, &actor)))
    } else {
        Attendance::Nobody
    }
}

/// `None` leaves the step held, for `procedure approve` to decide.
fn ask(pending: &Pending, actor: &str) -> Option<(Decision, Signature)> {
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
