//! Gets an archive into a sandbox. The gateway has no upload call, so pieces go as commands' input.

use std::io::Read;
use std::path::Path;

use flate2::Compression;
use flate2::read::GzEncoder;
use futures::TryStreamExt;
use playrunner_net::backoff;

use crate::command::MAX_STDIN_BYTES;
use crate::driver::Instance;
use crate::shell::Content;
use crate::{Error, shell};

/// With the size of a piece, this bounds our memory, whatever the size of the tree.
const CONCURRENT_PIECES: usize = 4;
const ATTEMPTS: u32 = 3;
const STORE: &str = r#"mkdir -p /tmp/upload && cat >"/tmp/upload/$1""#;
/// gzip's checksum and length, which `tar` checks, catch a piece that is damaged or missing.
const EXTRACT: &str = "cat /tmp/upload/* | tar -xzof - && rm -rf /tmp/upload /tmp/variables";

pub async fn upload(sandbox: &dyn Instance, archive: &Path, content: Content) -> Result<(), Error> {
    let file = fs_err::File::open(archive)?;
    let archive: Box<dyn Read + Send> = match content {
        Content::Tree => Box::new(GzEncoder::new(file, Compression::fast())),
        Content::Snapshot => Box::new(file),
    };
    let pieces = futures::stream::try_unfold((0, archive), |(number, mut archive)| async move {
        let next = tokio::task::spawn_blocking(move || {
            let mut piece = Vec::with_capacity(MAX_STDIN_BYTES);
            (archive.by_ref().take(MAX_STDIN_BYTES as u64)).read_to_end(&mut piece)?;
            Ok((!piece.is_empty()).then_some(((number, piece), (number + 1, archive))))
        });
        next.await.map_err(std::io::Error::from)?
    });
    pieces
        .try_for_each_concurrent(CONCURRENT_PIECES, |(number, piece)| {
            store(sandbox, number, piece)
        })
        .await?;
    (sandbox.step(content.unpacking(), &content.unpack(EXTRACT), &mut &[][..])).await
}

/// Each piece has a file of its own, so sending it again is harmless.
async fn store(sandbox: &dyn Instance, number: u32, piece: Vec<u8>) -> Result<(), Error> {
    let argv = shell::script(STORE, &[&format!("{number:06}")]);
    repeat(|| async { (sandbox.step("uploading the tree", &argv, &mut &piece[..])).await }).await
}

/// Rides out passing trouble, for a program of ours that is harmless to run again.
pub async fn repeat<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut failures = 0;
    loop {
        let result = attempt().await;
        failures += 1;
        if result.is_ok() || failures == ATTEMPTS {
            return result;
        }
        tokio::time::sleep(backoff(failures)).await;
    }
}
