//! Signature Version 4 for Bedrock, with keys from the AWS SDK's credential chain.

use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use playrunner_net::{Network, describe};
use reqwest::header::HeaderName;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use crate::AwsCredentials;

/// Keys this close to expiry are renewed, so that none expires in flight.
const EXPIRY_MARGIN: Duration = Duration::from_secs(120);
/// For each step of the chain, when the SDK sets no timeout of its own.
const CHAIN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Signer(Mutex<Option<Credentials>>);

impl Signer {
    pub async fn keys(
        &self,
        source: &AwsCredentials,
        region: &str,
        network: &Network,
    ) -> Result<Credentials, String> {
        let profile = match source {
            AwsCredentials::Keys {
                id,
                secret,
                session_token,
            } => {
                let token = session_token
                    .as_ref()
                    .map(|token| token.expose_secret().to_owned());
                return Ok(Credentials::new(
                    id,
                    secret.expose_secret(),
                    token,
                    None,
                    "settings",
                ));
            }
            AwsCredentials::Chain { profile } => profile,
        };
        let mut cached = self.0.lock().await;
        let soon = SystemTime::now() + EXPIRY_MARGIN;
        if let Some(keys) = cached
            .as_ref()
            .filter(|keys| keys.expiry().is_none_or(|at| at > soon))
        {
            return Ok(keys.clone());
        }
        let network = network.clone();
        let http = http_client_fn(move |settings, _| {
            let timeout = settings.read_timeout().unwrap_or(CHAIN_TIMEOUT);
            SharedHttpConnector::new(Connector {
                network: network.clone(),
                timeout,
            })
        });
        let mut chain = DefaultCredentialsChain::builder()
            .configure(ProviderConfig::without_region().with_http_client(http))
            .region(Region::new(region.to_owned()));
        if let Some(profile) = profile {
            chain = chain.profile_name(profile);
        }
        let keys = chain.build().await.provide_credentials().await;
        Ok(cached
            .insert(keys.map_err(|error| describe(&error))?)
            .clone())
    }
}

/// The headers that sign `request`.
pub(super) fn signature(
    keys: Credentials,
    service: &str,
    region: &str,
    request: &reqwest::Request,
) -> Result<Vec<(HeaderName, String)>, String> {
    let signed = || -> Result<_, BoxError> {
        let identity = keys.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let headers = request.headers().iter();
        let headers =
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = request
            .body()
            .and_then(reqwest::Body::as_bytes)
            .unwrap_or_default();
        let signable = SignableRequest::new(
            "POST",
            request.url().as_str(),
            headers,
            SignableBody::Bytes(body),
        )?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        instructions
            .headers()
            .map(|(name, value)| Ok((name.parse()?, value.to_owned())))
            .collect()
    };
    signed().map_err(|error| describe(&*error))
}

/// Lets the chain use our HTTP client, with its proxies and authorities, in place of a second one.
#[derive(Clone, Debug)]
struct Connector {
    network: Network,
    timeout: Duration,
}

impl Connector {
    async fn fetch(&self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let request = request
            .try_into_http1x()?
            .map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(self.timeout);
        let response = playrunner_net::send(&self.network.client(request.url())?, request).await?;
        let mut answer = http::Response::builder().status(response.status());
        for (name, value) in response.headers() {
            answer = answer.header(name, value);
        }
        Ok(answer
            .body(SdkBody::from(response.bytes().await?))?
            .try_into()?)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = self.clone();
        HttpConnectorFuture::new(async move {
            connector.fetch(request).await.map_err(ConnectorError::io)
        })
    }
}
