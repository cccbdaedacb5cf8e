//! Running git with a line in the log.

use std::io;
use std::process::{Command, Output};
use std::time::Instant;

use playrunner_text::clip;

const LONGEST_TEXT: usize = 300;

pub trait Logged {
    /// [`Command::output`], logged with its time and its outcome.
    fn logged_output(&mut self) -> io::Result<Output>;
}

impl Logged for Command {
    fn logged_output(&mut self) -> io::Result<Output> {
        let started = Instant::now();
        let output = self.output();
        log(self, started, &output);
        output
    }
}

pub(crate) fn log(command: &Command, started: Instant, output: &io::Result<Output>) {
    tracing::debug!(
        target: "playrunner_git",
        ms = started.elapsed().as_millis(),
        "{}: {}",
        command_line(command),
        match output {
            Ok(output) if output.status.success() => "ok".to_owned(),
            Ok(output) => format!("{} {}", output.status, String::from_utf8_lossy(&output.stderr).trim()),
            Err(error) => error.to_string(),
        }
    );
}

/// Without the `-c` settings that every command has, and without the user and password of a URL.
pub(crate) fn command_line(command: &Command) -> String {
    let mut arguments = command.get_args().map(|word| word.to_string_lossy());
    let mut words = vec!["git".to_owned()];
    while let Some(word) = arguments.next() {
        match word.split_once("://").zip(word.rsplit_once('@')) {
            _ if word == "-c" => drop(arguments.next()),
            Some(((scheme, _), (_, place))) => words.push(format!("{scheme}://{place}")),
            None => words.push(word.into_owned()),
        }
    }
    clip(&words.join(" "), LONGEST_TEXT)
}
