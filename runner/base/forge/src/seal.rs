//! A value kept in a comment, signed because others can edit comments or post as the same bot.

use std::io::{BufReader, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_UNVERIFIED_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Key(hmac::Key);

impl Key {
    /// The secret may serve another purpose too: nothing of it can be learnt from a signature.
    pub fn derive(secret: &str) -> Self {
        let parent = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        Self(hmac::Key::new(
            hmac::HMAC_SHA256,
            hmac::sign(&parent, b"playrunner comment state").as_ref(),
        ))
    }

    /// `value` as text that is safe inside an HTML comment. It is signed, not encrypted, and
    /// opens only for the same `subject`.
    pub fn seal(&self, subject: &str, value: &impl Serialize) -> std::io::Result<String> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(value)?)?;
        let payload = BASE64_STANDARD.encode(encoder.finish()?);
        let signature = hmac::sign(&self.0, signed(subject, &payload).as_bytes());
        Ok(format!("{payload}.{}", BASE64_STANDARD.encode(signature)))
    }

    /// The sealed value, if this key sealed it for `subject`.
    pub fn open<T: DeserializeOwned>(&self, subject: &str, sealed: &str) -> Option<T> {
        let (payload, signature) = sealed.split_once('.')?;
        let signature = BASE64_STANDARD.decode(signature).ok()?;
        hmac::verify(&self.0, signed(subject, payload).as_bytes(), &signature).ok()?;
        unpack(payload, u64::MAX)
    }
}

/// The sealed value, whoever sealed it. Anyone may have made it up.
pub fn open_unverified<T: DeserializeOwned>(sealed: &str) -> Option<T> {
    unpack(sealed.split_once('.')?.0, MAX_UNVERIFIED_BYTES)
}

fn unpack<T: DeserializeOwned>(payload: &str, limit: u64) -> Option<T> {
    let compressed = BASE64_STANDARD.decode(payload).ok()?;
    let json = DeflateDecoder::new(compressed.as_slice()).take(limit);
    serde_json::from_reader(BufReader::new(json)).ok()
}

fn signed(subject: &str, payload: &str) -> String {
    format!("{}:{subject}{payload}", subject.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_subject_and_text_open() {
        let key = Key::derive("secret");
        let sealed = key.seal("pull/1", &"--> value").unwrap();
        assert!(!sealed.contains(['-', '>', ' ']));
        assert_eq!(key.open::<String>("pull/1", &sealed).unwrap(), "--> value");
        assert_eq!(key.open::<String>("pull/2", &sealed), None);
        assert_eq!(Key::derive("other").open::<String>("pull/1", &sealed), None);
        let forged = Key::derive("other").seal("pull/1", &"forged").unwrap();
        let spliced = format!(
            "{}.{}",
            forged.split_once('.').unwrap().0,
            sealed.split_once('.').unwrap().1
        );
        assert_eq!(key.open::<String>("pull/1", &spliced), None);
    }
}
