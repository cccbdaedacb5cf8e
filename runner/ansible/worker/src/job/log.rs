//! What `--debug` says. It never holds a variable's value.

use std::io::Write;
use std::path::PathBuf;

use playrunner_play::Streams;

pub struct Log {
    file: Option<fs_err::File>,
    streams: Option<Streams>,
}

impl Log {
    pub fn open(
        debug: bool,
        file: Option<PathBuf>,
        streams: Option<Streams>,
    ) -> std::io::Result<Self> {
        let file = file.map(|path| {
            fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)
        });
        Ok(Self {
            file: file.transpose()?.filter(|_| debug),
            streams: streams.filter(|_| debug),
        })
    }

    pub(crate) fn debug(&self, message: impl std::fmt::Display) {
        if let Some(mut file) = self.file.as_ref() {
            // A job does not fail for its debug log.
            let _ = writeln!(file, "{}: {message}", playrunner_protocol::timestamp());
        }
        if let Some(streams) = &self.streams {
            streams.warn(message);
        }
    }
}
