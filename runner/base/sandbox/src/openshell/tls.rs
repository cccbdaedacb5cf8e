//! The gateway's authority and our client certificate, and what is wrong with them.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::Error;

pub const RENEW: &str = "Get ca.crt, tls.crt and tls.key from this gateway again";

/// PEM text, and where it came from.
pub struct Pem {
    pub source: String,
    text: String,
}

impl Pem {
    pub fn new(source: String, text: &str) -> Self {
        // Pasting into a form or a YAML file indents lines, or writes their ends as `\n`.
        let text = text.replace("\\n", "\n");
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let text = lines.join("\n") + "\n";
        Self { source, text }
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let found: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(self.text.as_bytes()).collect();
        let missing =
            || Error::mendable(format!("{} holds no PEM certificate", self.source), RENEW);
        found.ok().filter(|all| !all.is_empty()).ok_or_else(missing)
    }
}

#[derive(Default)]
pub struct Tls {
    authority: Option<Pem>,
    client: Option<(Pem, Pem)>,
}

impl Tls {
    pub fn new(
        authority: Option<Pem>,
        certificate: Option<Pem>,
        key: Option<Pem>,
    ) -> Result<Self, Error> {
        playrunner_net::install_crypto();
        authority.as_ref().map(Pem::certificates).transpose()?;
        let client = match (certificate, key) {
            (None, None) => None,
            (Some(certificate), Some(key)) => {
                check_pair(&certificate, &key)?;
                Some((certificate, key))
            }
            (Some(lone), None) | (None, Some(lone)) => {
                let cause = format!(
                    "a client certificate and its key go together, but there is only {}",
                    lone.source
                );
                return Err(Error::mendable(cause, RENEW));
            }
        };
        Ok(Self { authority, client })
    }

    pub fn configuration(&self, server_name: &str) -> ClientTlsConfig {
        let configuration = ClientTlsConfig::new().domain_name(server_name);
        let configuration = match &self.authority {
            Some(pem) => configuration.ca_certificate(Certificate::from_pem(&pem.text)),
            None => configuration.with_native_roots(),
        };
        match &self.client {
            Some((pem, key)) => configuration.identity(Identity::from_pem(&pem.text, &key.text)),
            None => configuration,
        }
    }

    /// Why a gateway may have hung up on us. Under TLS 1.3 its own reason rarely arrives.
    pub fn client_fault(&self) -> Option<String> {
        let Some((pem, _)) = &self.client else {
            return Some("no client certificate is configured".into());
        };
        let chain = pem.certificates().ok()?;
        let mut roots = RootCertStore::empty();
        // With no authority, the certificate is its own root, which is enough to check its dates.
        roots
            .add_parsable_certificates(self.authority.as_ref().unwrap_or(pem).certificates().ok()?);
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider().clone());
        let verifier = verifier.build().ok()?;
        let (leaf, rest) = chain.split_first()?;
        let Err(rustls::Error::InvalidCertificate(fault)) =
            verifier.verify_client_cert(leaf, rest, UnixTime::now())
        else {
            return None;
        };
        let fault = match fault {
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "has expired".into()
            }
            CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
                "is not valid yet".into()
            }
            CertificateError::UnknownIssuer | CertificateError::BadSignature => format!(
                "was not issued by the authority in {}",
                self.authority.as_ref()?.source
            ),
            _ => return None,
        };
        Some(format!("the client certificate {} {fault}", pem.source))
    }
}

fn provider() -> &'static Arc<CryptoProvider> {
    CryptoProvider::get_default().expect("`Tls::new` installed it")
}

fn check_pair(certificate: &Pem, key: &Pem) -> Result<(), Error> {
    let chain = certificate.certificates()?;
    let Ok(der) = PrivateKeyDer::from_pem_slice(key.text.as_bytes()) else {
        let cause = format!("{} holds no unencrypted PEM private key", key.source);
        return Err(Error::mendable(cause, RENEW));
    };
    let (key, certificate) = (&key.source, &certificate.source);
    let cause = match CertifiedKey::from_der(chain, der, provider()) {
        Ok(_) => return Ok(()),
        Err(rustls::Error::InconsistentKeys(_)) => {
            format!("the key {key} does not match the certificate {certificate}")
        }
        Err(error) => format!("cannot use the key {key} with {certificate}: {error}"),
    };
    Err(Error::mendable(cause, RENEW))
}
