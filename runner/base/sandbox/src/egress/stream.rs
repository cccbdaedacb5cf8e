//! A connection's bytes, carried on one HTTP/2 stream.

use std::future::poll_fn;
use std::io;

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub const BUFFER: usize = 256 << 10;

/// Copies in both directions until both have ended.
pub async fn splice(
    connection: impl AsyncRead + AsyncWrite,
    mut send: SendStream<Bytes>,
    mut receive: RecvStream,
) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(connection);
    let outward = async {
        if forward(reader, &mut send).await.is_err() {
            send.send_reset(Reason::CANCEL);
        }
        Ok(())
    };
    let inward = async {
        while let Some(data) = receive.data().await {
            let data = data.map_err(io::Error::other)?;
            writer.write_all(&data).await?;
            let released = receive.flow_control().release_capacity(data.len());
            released.map_err(io::Error::other)?;
        }
        writer.shutdown().await
    };
    tokio::try_join!(outward, inward).map(drop)
}

async fn forward(
    mut reader: impl AsyncRead + Unpin,
    send: &mut SendStream<Bytes>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = reader.read(&mut buffer).await?;
        let mut data = Bytes::copy_from_slice(&buffer[..length]);
        if data.is_empty() {
            return send.send_data(data, true).map_err(io::Error::other);
        }
        while !data.is_empty() {
            send.reserve_capacity(data.len());
            while send.capacity() == 0 {
                let granted = poll_fn(|context| send.poll_capacity(context)).await;
                (granted.ok_or(io::ErrorKind::BrokenPipe)?).map_err(io::Error::other)?;
            }
            let piece = data.split_to(send.capacity().min(data.len()));
            send.send_data(piece, false).map_err(io::Error::other)?;
        }
    }
}
