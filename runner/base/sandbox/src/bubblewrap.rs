//! Linux namespaces through `bwrap`, with the host's system programs and none of its other files.
//!
//! The sandbox is a private directory. Each command gets new namespaces around it, which end with
//! the command and take all its processes with them.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::io::{AsyncRead, BufReader};
use tokio::process::Command;

use crate::command::{Sink, Streams};
use crate::driver::{Driver, Input, Instance, feed};
use crate::identity::{self, Identity};
use crate::{Error, Host, shell};

/// Followed by the expiry and the sandbox's name.
const DIRECTORY_PREFIX: &str = "playrunner-sandbox-v1-";
/// Programs, and what the loader needs to run them. The rest of /etc can hold credentials.
const SYSTEM_PATHS: [&str; 9] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
];
const ETC_FILES: [(&str, &str); 3] = [
    ("passwd", "sandbox:x:1000:1000::/tmp/work/home:/bin/sh\n"),
    ("group", "sandbox:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
];
const WRITABLE: [(&str, &str); 2] = [("tmp", "/tmp"), ("var", "/var/tmp")];
const ISOLATION: &str = "--unshare-all --unshare-user --uid 1000 --gid 1000 --hostname sandbox \
    --cap-drop ALL --new-session --die-with-parent --proc /proc --dev /dev --chdir /";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone)]
pub struct Settings {
    /// Where `bwrap` is looked for, as in `PATH`.
    pub search_path: OsString,
    /// Where the sandboxes' directories are made.
    pub scratch: PathBuf,
    /// Further host paths that commands may read, such as a toolchain.
    pub read_only: Vec<String>,
    pub network: playrunner_net::Network,
}

impl Settings {
    pub(crate) fn program(&self) -> Option<PathBuf> {
        // A relative entry could name a program in the checkout under review.
        std::env::split_paths(&self.search_path)
            .map(|directory| directory.join("bwrap"))
            .find(|path| path.is_absolute() && path.is_file())
    }

    /// A toolchain that the operator makes readable stays on `PATH`, if it is there outside.
    fn path_inside(&self) -> OsString {
        let is_visible =
            |directory: &PathBuf| self.read_only.iter().any(|it| directory.starts_with(it));
        let visible = std::env::split_paths(&self.search_path).filter(is_visible);
        std::env::join_paths(visible.chain(std::env::split_paths(PATH))).unwrap_or(PATH.into())
    }

    pub fn is_installed(&self) -> bool {
        self.program().is_some()
    }
}

#[derive(Clone)]
struct Bubblewrap {
    program: PathBuf,
    version: String,
    settings: Settings,
}

pub(crate) async fn connect(settings: &Settings) -> Result<Arc<dyn Driver>, Error> {
    let program = (settings.program())
        .ok_or_else(|| Error::mendable("bwrap is not on PATH", "Install the bubblewrap package"))?;
    let version = Command::new(&program).arg("--version").output().await?;
    Ok(Arc::new(Bubblewrap {
        program,
        version: String::from_utf8_lossy(&version.stdout).trim().into(),
        settings: settings.clone(),
    }))
}

#[async_trait]
impl Driver for Bubblewrap {
    fn version(&self) -> String {
        self.version.clone()
    }

    fn instance(&self, identity: Identity, _: &str, _: Option<&[Host]>) -> Box<dyn Instance> {
        let name = format!("{DIRECTORY_PREFIX}{}-{}", identity.expires, identity.name);
        Box::new(Directory {
            path: self.settings.scratch.join(name),
            bubblewrap: self.clone(),
        })
    }

    async fn sweep(&self) -> Result<(), Error> {
        for entry in fs_err::read_dir(&self.settings.scratch)?.flatten() {
            let expired = entry
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix(DIRECTORY_PREFIX)?.split_once('-'))
                .is_some_and(|(expires, _)| identity::has_passed(expires));
            let user = rustix::process::geteuid().as_raw();
            if expired && (entry.metadata()).is_ok_and(|it| it.is_dir() && it.uid() == user) {
                let bubblewrap = self.clone();
                let path = entry.path();
                Directory { path, bubblewrap }.delete().await?;
            }
        }
        Ok(())
    }
}

struct Directory {
    path: PathBuf,
    bubblewrap: Bubblewrap,
}

impl Directory {
    fn command(&self, argv: &[String]) -> Command {
        let mut command = Command::new(&self.bubblewrap.program);
        // Cleared here rather than by bwrap, whose own environment shows in /proc/1.
        command
            .env_clear()
            .env("PATH", self.bubblewrap.settings.path_inside())
            .env("LANG", "C.UTF-8");
        command.args(ISOLATION.split_whitespace());
        for path in SYSTEM_PATHS {
            command.args(["--ro-bind-try", path, path]);
        }
        for (name, _) in ETC_FILES {
            command.arg("--ro-bind").arg(self.path.join(name));
            command.arg(Path::new("/etc").join(name));
        }
        for (name, place) in WRITABLE {
            command.arg("--bind").arg(self.path.join(name)).arg(place);
        }
        for path in &self.bubblewrap.settings.read_only {
            command.args(["--ro-bind", path, path]);
        }
        command.args(["--remount-ro", "/", "--"]).args(argv);
        command
    }

    async fn remove(&self) -> io::Result<()> {
        let path = self.path.clone();
        match tokio::task::spawn_blocking(|| fs_err::remove_dir_all(path)).await? {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn fill(&self) -> io::Result<()> {
        (WRITABLE.iter()).try_for_each(|(name, _)| fs_err::create_dir_all(self.path.join(name)))?;
        (ETC_FILES.iter()).try_for_each(|(name, text)| fs_err::write(self.path.join(name), text))
    }
}

#[async_trait]
impl Instance for Directory {
    async fn create(&self) -> Result<(), Error> {
        let made = std::fs::DirBuilder::new().mode(0o700).create(&self.path);
        made.map_err(|e| Error::failed(format!("cannot make {}: {e}", self.path.display())))?;
        self.fill()?;
        let probe = shell::script(":", &[]);
        let started = self.step("starting bwrap", &probe, &mut &[][..]).await;
        started.map_err(|error| {
            let remedy = "It needs unprivileged user namespaces, and every read_only path to exist";
            Error::mendable(error.to_string(), remedy)
        })
    }

    async fn exec(
        &self,
        argv: &[String],
        input: Input<'_>,
        output: Streams<'_>,
    ) -> Result<i32, Error> {
        let mut child = (self.command(argv).kill_on_drop(true))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let stdin = child.stdin.take();
        let feeding = async {
            if let Some(mut stdin) = stdin {
                // A program may end without reading all of it.
                let _ = feed(input, &mut stdin).await;
            }
            std::future::pending().await
        };
        let collected = futures::future::try_join(
            collect(child.stdout.take(), output.stdout),
            collect(child.stderr.take(), output.stderr),
        );
        tokio::select! {
            never = feeding => never,
            collected = collected => collected?,
        };
        let status = child.wait().await?;
        status.code().ok_or_else(|| {
            let signal = status.signal().unwrap_or_default();
            Error::failed(format!("bwrap was killed by signal {signal}"))
        })
    }

    async fn delete(&self) -> Result<(), Error> {
        if self.remove().await.is_err() {
            // Commands leave read-only directories. From inside, no link can lead `chmod` astray.
            self.fill()?;
            let unlock = shell::script("chmod -R u+rwx /tmp /var/tmp; :", &[]);
            self.step("unlocking files", &unlock, &mut &[][..]).await?;
            self.remove().await?;
        }
        Ok(())
    }
}

async fn collect(stream: Option<impl AsyncRead + Unpin>, into: Sink<'_>) -> io::Result<u64> {
    let stream = stream.expect("the stream was piped");
    tokio::io::copy_buf(&mut BufReader::with_capacity(64 << 10, stream), into).await
}
