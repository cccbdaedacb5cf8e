//! A GitHub App, which exchanges a signed JWT for installation tokens that last an hour.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::Method;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Connection, Request};
use crate::error::if_visible;
use crate::{Error, Result};

pub struct App {
    id: String,
    key: RsaKeyPair,
    installation: Option<u64>,
}

impl App {
    /// Without an `installation`, the one on each repository's owner is used.
    pub fn new(id: &str, pem: &str, installation: Option<u64>) -> Result<Self> {
        // A key pasted into a one-line field has a literal `\n` for each line break.
        let key = match PrivateKeyDer::from_pem_slice(pem.replace("\\n", "\n").as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| {
            Error::Credential("the GitHub App's key is not an RSA private key in PEM form".into())
        })?;
        Ok(Self {
            id: id.to_owned(),
            key,
            installation,
        })
    }

    pub(super) async fn installation_token(
        &self,
        connection: &Connection,
        owner: &str,
    ) -> Result<SecretString> {
        #[derive(Deserialize)]
        struct Issued {
            token: String,
        }
        let installation = match self.installation {
            Some(installation) => installation,
            None => self.installation_on(connection, owner).await?,
        };
        let path = format!("/app/installations/{installation}/access_tokens");
        Ok(self
            .call::<Issued>(connection, Method::POST, &path)
            .await?
            .token
            .into())
    }

    pub(super) async fn login(&self, connection: &Connection) -> Result<String> {
        #[derive(Deserialize)]
        struct Described {
            slug: String,
        }
        let Described { slug } = self.call(connection, Method::GET, "/app").await?;
        Ok(format!("{slug}[bot]"))
    }

    async fn installation_on(&self, connection: &Connection, owner: &str) -> Result<u64> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        for section in ["orgs", "users"] {
            let path = format!("/{section}/{owner}/installation");
            if let Some(Installation { id }) =
                if_visible(self.call(connection, Method::GET, &path).await)?
            {
                return Ok(id);
            }
        }
        Err(Error::Credential(format!(
            "GitHub App {} is not installed on {owner}",
            self.id
        )))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        connection: &Connection,
        method: Method,
        path: &str,
    ) -> Result<T> {
        let request = Request {
            method,
            url: connection.url(path)?,
            body: None,
            repeatable: true,
        };
        connection.send(&request, Some(&self.jwt()?)).await?.parse()
    }

    fn jwt(&self) -> Result<SecretString> {
        // Backdated, and short of the ten minutes allowed, since clocks differ.
        let now = Timestamp::now().as_second();
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iat": now - 60, "exp": now + 480, "iss": self.id}),
        ];
        let signed = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                signed.as_bytes(),
                &mut signature,
            )
            .map_err(|_| Error::Credential("cannot sign with the GitHub App's key".into()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}
