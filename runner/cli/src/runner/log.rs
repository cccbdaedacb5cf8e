//! What `--debug` says. It never holds a variable's value.

use std::io::Write;
use std::path::PathBuf;

pub struct Log {
    file: Option<fs_err::File>,
    stderr: bool,
}

impl Log {
    pub fn open(debug: bool, file: Option<PathBuf>, may_use_stderr: bool) -> std::io::Result<Self> {
        let file = file.map(|path| {
            fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)
        });
        Ok(Self {
            file: file.transpose()?.filter(|_| debug),
            stderr: debug && may_use_stderr,
        })
    }

    pub fn debug(&self, message: impl std::fmt::Display) {
        if let Some(mut file) = self.file.as_ref() {
            // A job does not fail for its debug log.
            let _ = writeln!(file, "{}: {message}", playrunner_protocol::timestamp());
        }
        if self.stderr {
            super::warn(message);
        }
    }
}
