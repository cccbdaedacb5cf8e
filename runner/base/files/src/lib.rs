//! Reads text files in UTF-8 or UTF-16, and writes files atomically.

pub mod role;
pub mod yaml;

use std::borrow::Cow;
use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The largest file of settings, variables or tasks.
pub const MAX_TEXT_BYTES: usize = 64 << 20;
/// The mode of a file that only its owner may read.
pub const PRIVATE: u32 = 0o600;
/// The mode of a file that anyone may read.
pub const PUBLIC: u32 = 0o644;

/// Bytes as text: UTF-8, or what a byte-order mark says. Invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Where bytes stop being text. Both numbers count from 1.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: not valid text. Save the file as UTF-8")]
pub struct NotText {
    pub line: usize,
    pub column: usize,
}

/// As [`decode`], but an invalid byte is an error.
pub fn decode_strictly(bytes: &[u8]) -> Result<String, NotText> {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if result == encoding_rs::DecoderResult::InputEmpty {
        return Ok(text);
    }
    Err(NotText {
        line: text.matches('\n').count() + 1,
        column: text.chars().rev().take_while(|c| *c != '\n').count() + 1,
    })
}

/// The text of a file that a user gave, by [`decode_strictly`]. The error names the path, and is
/// of the kind `InvalidData` if the file is not text.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref();
    decode_strictly(&read_limited(path)?).map_err(|place| {
        let message = format!("{}: {place}", path.display());
        io::Error::new(io::ErrorKind::InvalidData, message)
    })
}

/// Reads a file that need not be valid text, such as `/etc/passwd`, with [`decode`].
pub fn read_lossy(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(decode(&read_limited(path.as_ref())?).into_owned())
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TEXT_BYTES {
        let message = format!(
            "{} is larger than {} MiB",
            path.display(),
            MAX_TEXT_BYTES >> 20
        );
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The text of a file that we wrote, which must open whatever its size.
pub fn read_stored(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(decode(&fs_err::read(path)?).into_owned())
}

/// Replaces `path` in one step, so that a reader or a crash sees the old content or the new.
pub fn write_atomic(
    path: impl AsRef<Path>,
    content: impl AsRef<[u8]>,
    mode: u32,
) -> io::Result<()> {
    let path = path.as_ref();
    let write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(content.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", path.display()),
        )
    })
}

/// SHA-256, in lower-case hexadecimal.
pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_do_not_change_the_text() {
        assert_eq!(decode(b"\xef\xbb\xbfa: 1"), "a: 1");
        assert_eq!(decode(b"\xff\xfea\0b\0"), "ab");
    }

    #[test]
    fn a_write_replaces_the_file_and_leaves_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("report");
        write_atomic(&path, "old", PUBLIC).unwrap();
        write_atomic(&path, "new", PRIVATE).unwrap();
        assert_eq!(read_text(&path).unwrap(), "new");
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o777,
            PRIVATE
        );
        assert_eq!(dir.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_failed_write_names_the_file() {
        let error = write_atomic("/dev/null/report", "", PRIVATE).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("cannot write /dev/null/report")
        );
    }
}
