//! What each kind of sandbox supplies. Lifetimes, timeouts and output limits are common code.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use crate::Error;
use crate::command::Capture;

/// Who a new sandbox is, and when a later run may remove it.
pub(crate) struct Identity {
    pub name: String,
    pub purpose: String,
    pub lifetime: Duration,
}

#[async_trait]
pub(crate) trait Driver: Send + Sync {
    fn describe(&self) -> String;

    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    async fn create(&self, identity: &Identity) -> Result<Box<dyn Instance>, Error>;
}

#[async_trait]
pub(crate) trait Instance: Send + Sync {
    async fn load(&self, tree: &Path) -> Result<(), Error>;

    async fn exec(&self, argv: &[String], stdin: Bytes, output: &mut Capture)
    -> Result<i32, Error>;

    async fn delete(&self) -> Result<(), Error>;
}
