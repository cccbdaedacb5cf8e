//! What each kind of sandbox supplies. Lifetimes, timeouts and output limits are common code.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::AsyncRead;

use crate::command::Capture;
use crate::identity::Identity;
use crate::{Error, shell};

pub type Input<'a> = &'a mut (dyn AsyncRead + Send + Unpin);

/// A service that has answered, and can make sandboxes.
#[async_trait]
pub trait Driver: Send + Sync {
    /// The service and its version.
    fn version(&self) -> String;

    /// A sandbox that does not exist yet, but can already be deleted by name.
    fn instance(&self, identity: Identity) -> Box<dyn Instance>;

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

    /// Unpacks the tar file `tree` where commands run.
    async fn load(&self, tree: &Path) -> Result<(), Error> {
        let mut archive = tokio::fs::File::from_std(fs_err::File::open(tree)?.into_file());
        self.step(shell::UNPACKING, &shell::unpack("tar -xof -"), &mut archive)
            .await
    }

    /// Runs a program to its end, and returns its exit code.
    async fn exec(
        &self,
        argv: &[String],
        stdin: Input<'_>,
        output: &mut Capture,
    ) -> Result<i32, Error>;

    /// Ends every process and removes the sandbox. One that does not exist is no failure.
    async fn delete(&self) -> Result<(), Error>;

    /// Runs a program of ours, which must succeed.
    async fn step(&self, what: &str, argv: &[String], stdin: Input<'_>) -> Result<(), Error> {
        let mut output = Capture::new(1024);
        match self.exec(argv, stdin, &mut output).await? {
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
