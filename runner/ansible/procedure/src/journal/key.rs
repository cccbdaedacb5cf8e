//! The secret that encrypts a journal's payloads and signs its chain.

use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{aead, hkdf, hmac};

use super::Error;

/// The shortest secret, in characters. It is used as a key, with no stretching.
const MIN_SECRET: usize = 32;

#[derive(Clone)]
pub struct Key {
    cipher: aead::LessSafeKey,
    signer: hmac::Key,
}

impl Key {
    pub fn from_secret(secret: &str) -> Result<Self, Error> {
        let secret = secret.trim();
        if secret.len() < MIN_SECRET {
            return Err(Error::WeakKey(MIN_SECRET));
        }
        let root =
            hkdf::Salt::new(hkdf::HKDF_SHA256, b"playrunner journal").extract(secret.as_bytes());
        let short = "one block is within HKDF's limit";
        let cipher = root
            .expand(&[b"seal"], &aead::CHACHA20_POLY1305)
            .expect(short);
        let signer = root.expand(&[b"sign"], hmac::HMAC_SHA256).expect(short);
        Ok(Self {
            cipher: aead::LessSafeKey::new(cipher.into()),
            signer: signer.into(),
        })
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        match playrunner_files::read_lossy(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::NoKey(path.into())),
            text => Self::from_secret(&text?),
        }
    }

    /// Reads the key file, making it first if there is none.
    pub fn read_or_make(path: &Path) -> Result<Self, Error> {
        if let (false, Some(folder)) = (path.exists(), path.parent()) {
            fs_err::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}", hex::encode(random::<32>()?))?;
            file.as_file().sync_all()?;
            // If two runs make the key at once, the one that loses the race reads the other's.
            match file.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(lost.error.into());
                }
                _ => fs_err::File::open(folder)?.sync_all()?,
            }
        }
        Self::read(path)
    }

    /// Stored in a journal, so that a wrong key is not reported as tampering.
    pub(super) fn id(&self) -> String {
        self.sign(&["id"])[..16].to_owned()
    }

    pub(super) fn sign(&self, parts: &[&str]) -> String {
        let mut signature = hmac::Context::with_key(&self.signer);
        for part in parts {
            signature.update(part.as_bytes());
            signature.update(b"\n");
        }
        hex::encode(signature.sign())
    }

    pub(super) fn seal(&self, mut text: Vec<u8>) -> io::Result<String> {
        let nonce = random::<{ aead::NONCE_LEN }>()?;
        self.cipher
            .seal_in_place_append_tag(
                aead::Nonce::assume_unique_for_key(nonce),
                aead::Aad::empty(),
                &mut text,
            )
            .map_err(|_| io::Error::other("a result is too large to encrypt"))?;
        Ok(BASE64.encode([&nonce[..], &text].concat()))
    }

    pub(super) fn unseal(&self, sealed: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64.decode(sealed).ok()?;
        let (nonce, text) = bytes.split_at_mut_checked(aead::NONCE_LEN)?;
        let nonce = aead::Nonce::try_assume_unique_for_key(nonce).ok()?;
        let opened = self.cipher.open_in_place(nonce, aead::Aad::empty(), text);
        opened.ok().map(|text| text.to_vec())
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system has no random numbers"))?;
    Ok(bytes)
}
