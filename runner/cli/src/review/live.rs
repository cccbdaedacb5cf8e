//! Progress on stderr: a spinner at a terminal, and lines in a log once the run proves slow.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use playrunner_run::engine::{Observer, Progress, Stage};
use playrunner_text::one_line;

use playrunner_process::Environment;

const TICK: Duration = Duration::from_millis(120);
/// A run that ends sooner leaves nothing in a log.
const QUIET: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(30);

pub struct Live {
    spinner: Option<ProgressBar>,
    verbose: bool,
    state: Mutex<State>,
}

struct State {
    active: BTreeMap<String, Stage>,
    done: usize,
    /// When a log is next told what is under way.
    next_line: Instant,
}

impl Live {
    pub fn new(verbose: bool, environment: &Environment) -> Self {
        let spins =
            std::io::stderr().is_terminal() && environment.get("PLAIBOOK_SPINNER") != Some("0");
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        let state = State {
            active: BTreeMap::new(),
            done: 0,
            next_line: Instant::now() + QUIET,
        };
        Self {
            spinner: spins.then(|| ProgressBar::new_spinner().with_style(style)),
            verbose,
            state: Mutex::new(state),
        }
    }

    /// Shows progress for as long as `work` takes.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let result = loop {
            match tokio::time::timeout(TICK, &mut work).await {
                Ok(result) => break result,
                Err(_) => self.tick(),
            }
        };
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
        result
    }

    fn tick(&self) {
        let mut state = self.state();
        let mut parts: Vec<String> = state
            .active
            .iter()
            .take(3)
            .map(|(target, stage)| format!("{target}: {}", stage.name()))
            .collect();
        parts.extend((state.active.len() > 3).then(|| format!("{} more", state.active.len() - 3)));
        parts.extend((state.done > 0).then(|| format!("{} done", state.done)));
        let status = one_line(&parts.join(", "));
        match &self.spinner {
            Some(spinner) => {
                spinner.set_message(status);
                spinner.tick();
            }
            None if Instant::now() >= state.next_line && !status.is_empty() => {
                state.next_line = Instant::now() + HEARTBEAT;
                self.say(&format!("working on {status}"));
            }
            None => {}
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn say(&self, line: &str) {
        let write = || drop(writeln!(std::io::stderr(), "{}", one_line(line)));
        self.spinner
            .as_ref()
            .map_or_else(write, |spinner| spinner.suspend(write));
    }
}

impl Observer for Live {
    fn notify(&self, target: &str, progress: Progress<'_>) {
        match progress {
            Progress::Started(stage) => drop(self.state().active.insert(target.to_owned(), stage)),
            Progress::Note(note) if target.is_empty() => self.say(&format!("note: {note}")),
            Progress::Note(note) if self.verbose => self.say(&format!("{target}: {note}")),
            Progress::Finished(stage, outcome) if self.verbose => {
                self.say(&format!("{target}: {}: {outcome}", stage.name()))
            }
            Progress::Note(_) | Progress::Finished(..) => {}
            Progress::Done(_) => {
                let mut state = self.state();
                state.active.remove(target);
                state.done += 1;
            }
        }
    }
}
