//! What each kind of sandbox supplies. Lifetimes, timeouts and output limits are common code.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncRead, BufReader};

use crate::command::{Capture, Sink, Streams};
use crate::identity::Identity;
use crate::shell::Content;
use crate::{Error, Host};

pub type Input<'a> = &'a mut (dyn AsyncRead + Send + Unpin);

/// Copies `input` to a program, in pieces large enough for an archive.
pub async fn feed(input: Input<'_>, stdin: Sink<'_>) -> std::io::Result<u64> {
    tokio::io::copy_buf(&mut BufReader::with_capacity(1 << 20, input), stdin).await
}

/// A service that has answered, and can make sandboxes.
#[async_trait]
pub trait Driver: Send + Sync {
    /// The service and its version.
    fn version(&self) -> String;

    /// Makes `image` available, and names its content as exactly as the service can.
    async fn image(&self, image: &str) -> Result<String, Error> {
        Ok(image.to_owned())
    }

    /// A sandbox that does not exist yet, but can already be deleted by name.
    fn instance(
        &self,
        identity: Identity,
        image: &str,
        hosts: Option<&[Host]>,
    ) -> Box<dyn Instance>;

    /// Removes the expired sandboxes that killed runs left behind.
    async fn sweep(&self) -> Result<(), Error>;
}

#[async_trait]
pub trait Instance: Send + Sync {
    /// Never interrupted, or a deletion could overtake it. So it must be short.
    async fn create(&self) -> Result<(), Error>;

    /// Waits until commands can run, confined.
    async fn ready(&self, _timeout: Duration) -> Result<(), Error> {
        Ok(())
    }

    /// The image's variables that a program does not get by itself, as `NAME=value`.
    fn variables(&self) -> &[String] {
        &[]
    }

    async fn load(&self, archive: &Path, content: Content) -> Result<(), Error> {
        let mut archive = tokio::fs::File::from_std(fs_err::File::open(archive)?.into_file());
        let unpack = content.unpack("tar -xof -");
        self.step(content.unpacking(), &unpack, &mut archive).await
    }

    /// The options with which `tar` writes a snapshot that [`Self::load`] can read.
    fn packing(&self) -> &'static str {
        "-cf"
    }

    /// Runs a program to its end, and returns its exit code.
    async fn exec(
        &self,
        argv: &[String],
        stdin: Input<'_>,
        output: Streams<'_>,
    ) -> Result<i32, Error>;

    /// Ends every process and removes the sandbox. One that does not exist is no failure.
    async fn delete(&self) -> Result<(), Error>;

    /// Runs a program of ours, which must succeed.
    async fn step(&self, what: &str, argv: &[String], stdin: Input<'_>) -> Result<(), Error> {
        let mut output = Capture::new(1024);
        match self.exec(argv, stdin, output.streams()).await? {
            0 => Ok(()),
            code => {
                let text = output.finish(crate::Ending::Exited(code)).text();
                Err(Error::failed(format!(
                    "{what} failed with exit code {code}: {text}"
                )))
            }
        }
    }
}
