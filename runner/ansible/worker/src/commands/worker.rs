//! `worker`: a job from stdin, and its results on stdout. Stderr ends up in the same stream, so
//! nothing but protocol lines may be printed.

use std::io::{self, BufReader, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use playrunner_job::{Activity, Options, Watch};
use playrunner_process::Environment;
use playrunner_protocol::stream::{Message, Reader, Writer, Zip};
use playrunner_protocol::{Artifacts, Numbered, Status};
use serde_json::{Map, Value, json};

use crate::directories::{is_system_directory, private_directory, remove_job_directory};
use crate::job::record::Destination;
use crate::job::{Job, Log};

pub struct Settings {
    /// Where the job is unpacked. By default, in a temporary directory.
    pub private_data_dir: Option<PathBuf>,
    /// Whether to delete that directory, before the job and after it.
    pub delete: bool,
    /// Still text, because a mistake in it must be reported in the result stream.
    pub keepalive_seconds: Option<String>,
    /// Whether the sender shares the directory. It is told the settings that concern it, and is
    /// sent no artifacts.
    pub in_place: bool,
}

type Stream = Writer<Box<dyn Write + Send>>;

/// The result stream, which the job and the keepalives share. It is gone once eof is sent.
#[derive(Clone)]
struct Results {
    writer: Arc<Mutex<Option<Stream>>>,
    sent: Activity,
    /// The clock of the job's `idle_timeout`.
    job: Activity,
}

impl Results {
    fn send(
        &self,
        write: impl FnOnce(&mut Option<Stream>) -> Option<io::Result<()>>,
    ) -> io::Result<()> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let result = write(&mut writer).unwrap_or_else(|| Err(io::ErrorKind::BrokenPipe.into()));
        self.sent.touch();
        result.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot write the result stream: {error}"),
            )
        })
    }

    fn keep_alive(self, interval: Duration) {
        loop {
            std::thread::sleep(self.sent.until_quiet_for(interval));
            if self.sent.until_quiet_for(interval).is_zero()
                && self
                    .send(|writer| Some(writer.as_mut()?.keepalive()))
                    .is_err()
            {
                return;
            }
        }
    }

    fn finish(
        &mut self,
        status: &Status,
        ident: Option<&str>,
        artifacts: Option<Zip>,
    ) -> io::Result<()> {
        let mut message = json!({"status": status.name()});
        if let Some(ident) = ident {
            message["runner_ident"] = ident.into();
        }
        if let Status::Error(cause) = status {
            message["job_explanation"] = cause.as_str().into();
        }
        self.status(&message)?;
        self.send(|writer| {
            let mut writer = writer.take()?;
            Some(
                artifacts
                    .map_or(Ok(()), |zip| writer.zip(zip))
                    .and_then(|()| writer.eof()),
            )
        })
    }
}

impl Destination for Results {
    fn status(&mut self, message: &Value) -> io::Result<()> {
        self.job.clone().excluding(|| {
            self.send(|writer| Some(writer.as_mut()?.line(message)))?;
            self.flush()
        })
    }

    fn event(&mut self, event: &Numbered, _: &Artifacts) -> io::Result<()> {
        self.send(|writer| Some(writer.as_mut()?.line(event)))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send(|writer| Some(writer.as_mut()?.flush()))
    }
}

/// How the worker's job ended, with all that is left to send.
struct Ending {
    status: Status,
    ident: Option<String>,
    artifacts: Option<Zip>,
    rc: i32,
}

impl Ending {
    fn error(cause: String, rc: i32) -> Self {
        Self {
            status: Status::Error(cause),
            ident: None,
            artifacts: None,
            rc,
        }
    }
}

pub fn main(
    args: &Settings,
    input: impl Read,
    output: impl Write + Send + 'static,
    environment: &Environment,
    log: &Log,
) -> Result<ExitCode> {
    let writer = Stream::new(Box::new(output));
    let mut results = Results {
        writer: Arc::new(Mutex::new(Some(writer))),
        sent: Activity::default(),
        job: Activity::default(),
    };
    let last_panic = Arc::new(Mutex::new(String::new()));
    let noted = Arc::clone(&last_panic);
    panic::set_hook(Box::new(move |panic| {
        *noted.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string()
    }));

    let ending = match panic::catch_unwind(AssertUnwindSafe(|| {
        work(args, input, &mut results, environment, log)
    })) {
        Ok(Ok(ending)) => ending,
        Ok(Err(error)) => Ending::error(format!("{error:#}"), 1),
        Err(_) => Ending::error(
            format!(
                "the worker {}",
                last_panic.lock().unwrap_or_else(PoisonError::into_inner)
            ),
            1,
        ),
    };
    // The caller may print this error, since the stream that it would spoil is broken anyway.
    results.finish(&ending.status, ending.ident.as_deref(), ending.artifacts)?;
    Ok(super::exit_code(ending.rc))
}

fn work(
    args: &Settings,
    input: impl Read,
    results: &mut Results,
    environment: &Environment,
    log: &Log,
) -> Result<Ending> {
    let keepalive = args
        .keepalive_seconds
        .as_deref()
        .or(environment.get("ANSIBLE_RUNNER_KEEPALIVE_SECONDS"));
    let seconds: f64 = keepalive
        .map_or(Ok(0.0), str::parse)
        .context("the keepalive interval is not a number of seconds")?;
    if let Ok(interval) = Duration::try_from_secs_f64(seconds)
        && !interval.is_zero()
    {
        let results = results.clone();
        std::thread::spawn(move || results.keep_alive(interval));
    }
    let directory = Directory::prepare(args, environment)?;
    let received = receive(input);
    // So far a signal simply ends the worker, which has unpacked nothing. From here on it cancels
    // the job, so that the directory is cleaned up.
    let watch = Watch::start()?;
    results.job = watch.activity.clone();
    let unpacked = received.and_then(|(keywords, zip)| match args.in_place {
        true => Ok(keywords),
        false => unpack(keywords, zip, &directory.path),
    });
    let keywords = match unpacked {
        Ok(keywords) => keywords,
        Err(error) => {
            return Ok(Ending::error(
                format!("cannot receive the job: {error:#}"),
                0,
            ));
        }
    };
    let job = match Options::from_keywords(&keywords)
        .and_then(|options| Job::new(options, &directory.path))
    {
        Ok(job) => job,
        Err(error) => {
            return Ok(Ending {
                ident: ident_of(&keywords),
                ..Ending::error(format!("{error:#}"), 1)
            });
        }
    };
    if args.in_place {
        let options = &job.options;
        let settings = json!({"quiet": options.is_quiet(), "fact_cache": options.fact_cache});
        results.status(&json!({"settings": settings}))?;
    }
    let mut status = job.execute(results, &watch, environment, log);
    // Packed before the status is sent, so that a failure here can still be the last status.
    let artifacts = (!args.in_place).then(|| job.artifacts.zip()).transpose();
    if let Err(cause) = &artifacts
        && !matches!(status, Status::Error(_))
    {
        status = Status::Error(format!("cannot pack the job's artifacts: {cause}"));
    }
    Ok(Ending {
        rc: status.rc(),
        status,
        ident: Some(job.ident),
        artifacts: artifacts.ok().flatten(),
    })
}

type Keywords = Map<String, Value>;

/// Needed even when the other keywords cannot be read. AWX sends a number.
fn ident_of(keywords: &Keywords) -> Option<String> {
    let ident = keywords.get("ident").filter(|ident| !ident.is_null());
    ident.map(playrunner_job::python_text)
}

fn receive(input: impl Read) -> Result<(Keywords, Option<Zip>)> {
    let mut stream = Reader::new(BufReader::new(input));
    let (mut keywords, mut files) = (None, None);
    loop {
        match stream.message()? {
            Message::Kwargs(record) => keywords = record.get("kwargs"),
            Message::Zip(zip) => ensure!(files.replace(zip).is_none(), "the stream has two zips"),
            Message::Eof => return Ok((keywords.context("the stream has no kwargs")?, files)),
            // Not quoted: the line may be the one with the credentials.
            Message::Stray(text) => ensure!(text.is_empty(), "a line of the stream is not JSON"),
            Message::Status(_) | Message::Event(_) => {}
        }
    }
}

/// Unpacks the job into `root`, and returns its keyword arguments as they apply there.
fn unpack(mut keywords: Keywords, zip: Option<Zip>, root: &Path) -> Result<Keywords> {
    if let Some(zip) = zip {
        zip.unpack(root)?;
        let written = root
            .join("artifacts")
            .join(ident_of(&keywords).unwrap_or_default())
            .join("job_events");
        if let Some(link) = written
            .ancestors()
            .take_while(|path| *path != root)
            .find(|path| path.starts_with(root) && path.is_symlink())
        {
            bail!(
                "{} is a link, and artifacts are not written through one",
                link.display()
            );
        }
    }
    // A transmitter makes this path relative if it is inside the directory.
    if let Some(Value::String(roles)) = keywords
        .get_mut("envvars")
        .and_then(|variables| variables.get_mut("ANSIBLE_ROLES_PATH"))
    {
        let nested = root.join("roles").join(&*roles);
        *roles = if nested.exists() {
            nested
        } else {
            root.join(&*roles)
        }
        .to_string_lossy()
        .into_owned();
    }
    Ok(keywords)
}

/// The private data directory, deleted at the end if it is temporary or `--delete` is given.
struct Directory {
    path: PathBuf,
    delete: bool,
}

impl Directory {
    fn prepare(args: &Settings, environment: &Environment) -> Result<Self> {
        let Some(given) = &args.private_data_dir else {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let temporary = tempfile::Builder::new().permissions(private).tempdir();
            return Ok(Self {
                path: temporary
                    .context("cannot make a directory for the job")?
                    .keep(),
                delete: true,
            });
        };
        if args.delete {
            let system = is_system_directory(given, environment);
            ensure!(
                !system,
                "--delete would remove the system directory {}",
                given.display()
            );
            // It may be absent, or a mount point that can only be emptied.
            let _ = remove_job_directory(given);
        }
        Ok(Self {
            path: private_directory(given)?,
            delete: args.delete,
        })
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.delete {
            // If this fails, `worker cleanup` can remove the directory later.
            let _ = remove_job_directory(&self.path);
        }
    }
}
