//! What a service's error means, and whether waiting cures it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::excerpt;
use crate::exchange::Request;
use crate::{Error, Service};

/// These look like rate limits or bad requests, but only money or a new day cures them.
const QUOTA: [&str; 12] = [
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "credit balance is too low",
    "api usage limits",
    "budget_exceeded",
    "servicequotaexceededexception",
    "perday",
    "tokens per day",
    "requests per day",
    "credits are depleted",
    "spending cap",
    "billing_not_active",
];
const TOO_LONG: [&str; 9] = [
    "context_length_exceeded",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "maximum model length",
];
/// Some services answer 400 for a model that they do not have.
const NO_SUCH_MODEL: [&str; 5] = [
    "model_not_found",
    "invalid model name",
    "not a valid model id",
    "model identifier is invalid",
    "unknown model",
];
const BAD_SAMPLE: [&str; 5] = [
    "tool_use_failed",
    "json_validate_failed",
    "error parsing tool call",
    "failed to parse tool call",
    "output_parse_failed",
];
/// The status that an error stands for when it comes inside a reply of 200, by its type.
const STATUS_OF_TYPE: [(&str, u16); 8] = [
    ("overloaded", 529),
    ("rate_limit", 429),
    ("throttling", 429),
    ("serviceunavailable", 503),
    ("authentication", 401),
    ("not_found", 404),
    ("invalid_", 400),
    ("validation", 400),
];
const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
const FILTERED: [&str; 2] = ["content_filter", "content management policy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    Never,
    /// Each try takes the whole timeout, and may be billed.
    Once,
    /// This call backs off.
    Alone,
    /// The service is busy: every call waits, for as long as it asked if it did.
    Together(Option<Duration>),
    /// The server could not read what its own model wrote. Another sample may do.
    Resample,
}

/// An attempt that gave no reply.
pub(crate) struct Failure {
    pub error: Error,
    pub retry: Retry,
    /// If the model may have read the request, and so been paid: the tokens that it has written.
    pub written: Option<u64>,
    /// The HTTP status, if the server gave one.
    pub status: Option<u16>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            retry: Retry::Never,
            written: None,
            status: None,
        }
    }
}

impl Failure {
    pub(super) fn unavailable(service: &Service, detail: String, retry: Retry) -> Self {
        let service = service.destination();
        Self {
            retry,
            ..Error::Unavailable { service, detail }.into()
        }
    }

    pub(super) fn billed(self, written: u64) -> Self {
        Self {
            written: self.written.max(Some(written)),
            ..self
        }
    }
}

pub(crate) struct Complaint {
    status: u16,
    message: String,
    /// The body and its error type, in lower case.
    evidence: String,
    /// It came from the API, and not from a proxy's or a firewall's page.
    from_api: bool,
    wait: Option<Duration>,
    should_retry: Option<bool>,
}

impl Complaint {
    pub fn of_reply(status: u16, headers: &HeaderMap, text: &str) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        // Vertex AI wraps its error in a list.
        let body = json.get(0).unwrap_or(&json);
        let error = &body["error"];
        let places = [
            &error["message"],
            error,
            &body["message"],
            &body["Message"],
            &body["detail"],
        ];
        let message = match places.iter().find_map(|place| place.as_str()) {
            Some(message) => message.to_owned(),
            None if status < 300 => format!("not a reply of this API: {text}"),
            None => text.to_owned(),
        };
        let details = error["details"].as_array().into_iter().flatten();
        let delay = details
            .filter_map(|detail| {
                detail["retryDelay"]
                    .as_str()?
                    .strip_suffix('s')?
                    .parse()
                    .ok()
            })
            .find_map(|seconds| Duration::try_from_secs_f64(seconds).ok());
        // Gateways pass an upstream's status on inside a reply of 200.
        let passed_on = error["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code));
        let kind = format!("{} {}", error["type"], error["code"]).to_lowercase();
        let of_type = STATUS_OF_TYPE.iter().find(|(word, _)| kind.contains(word));
        let passed_on =
            passed_on.or((!error.is_null()).then(|| of_type.map_or(500, |(_, status)| *status)));
        Self {
            status: passed_on.filter(|_| status == 200).unwrap_or(status),
            message: excerpt(&message),
            evidence: format!("{} {text}", header("x-amzn-errortype").unwrap_or("")).to_lowercase(),
            from_api: body.is_object(),
            wait: playrunner_net::retry_after(headers).or(delay),
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
        }
    }

    /// An API's error as a command-line agent passes it on.
    pub fn of_agent(status: u16, message: &str) -> Self {
        Self {
            from_api: true,
            ..Self::of_reply(status, &HeaderMap::new(), message)
        }
    }

    pub(super) fn failure(self, service: &Service, request: &Request) -> Failure {
        let (status, model) = (self.status, request.conversation.model);
        let (error, retry) = self.judge(service.destination(), model, service.credential_name);
        // A proxy gave up waiting, but the model behind it did not.
        let was_read = matches!(status, 504 | 524) || retry == Retry::Resample;
        Failure {
            error,
            retry,
            written: was_read.then_some(0),
            status: Some(status),
        }
    }

    pub fn judge(self, service: String, model: &str, credential: &str) -> (Error, Retry) {
        let says = |words: &[&str]| words.iter().any(|word| self.evidence.contains(word));
        let (status, model) = (self.status, model.to_owned());
        let detail = format!("HTTP {status}: {}", self.message);
        let detail = detail.trim_end_matches([':', ' ']).to_owned();
        let transient = matches!(status, 408 | 409 | 429 | 500 | 502..) && !says(&["--jinja"]);
        // Such an error quotes the sample, whose words must not be taken for the server's.
        if says(&BAD_SAMPLE) {
            return (Error::Unavailable { service, detail }, Retry::Resample);
        }
        let error = if status == 402 || says(&QUOTA) {
            Error::QuotaSpent { service, detail }
        } else if status < 500 && says(&[WORKSPACE_HEADER]) || status == 404 && says(&["workspace"])
        {
            let credential = "ANTHROPIC_WORKSPACE_ID".to_owned();
            Error::Credential {
                service,
                detail,
                credential,
            }
        } else if status == 401 || (status == 403 && self.from_api) || says(&["api_key_invalid"]) {
            Error::Credential {
                service,
                detail,
                credential: credential.to_owned(),
            }
        } else if status == 413 || says(&TOO_LONG) || says(&["request too large for"]) {
            Error::InputTooLong { model, detail }
        } else if status == 400 && says(&FILTERED) {
            Error::Refused {
                model,
                reason: detail,
            }
        } else if transient || self.should_retry == Some(true) {
            let retry = match status {
                _ if self.should_retry == Some(false) => Retry::Never,
                429 | 503 | 529 => Retry::Together(self.wait),
                _ if self.wait.is_some() => Retry::Together(self.wait),
                _ => Retry::Alone,
            };
            return (Error::Unavailable { service, detail }, retry);
        } else {
            Error::Rejected {
                not_found: matches!(status, 404 | 405) || says(&NO_SUCH_MODEL),
                service,
                model,
                detail,
            }
        };
        (error, Retry::Never)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(status: u16, headers: &[(&'static str, &str)], body: &str) -> (String, Retry) {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let complaint = Complaint::of_reply(status, &headers.collect(), body);
        let (error, retry) = complaint.judge("host".to_owned(), "model", "KEY");
        (json!(error)["kind"].as_str().unwrap().to_owned(), retry)
    }

    #[test]
    fn errors_that_waiting_cannot_cure_are_not_retried() {
        for (status, body, kind) in [
            (
                429,
                r#"{"error": {"code": "insufficient_quota"}}"#,
                "quota_spent",
            ),
            (
                400,
                r#"{"error": {"message": "Your credit balance is too low"}}"#,
                "quota_spent",
            ),
            (
                429,
                r#"{"error": {"details": [{"quotaId": "RequestsPerDay"}]}}"#,
                "quota_spent",
            ),
            (
                400,
                r#"{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}"#,
                "credential",
            ),
            (
                403,
                r#"{"message": "The security token is invalid"}"#,
                "credential",
            ),
            (403, "<html>Blocked by the firewall</html>", "rejected"),
            (
                429,
                r#"{"error": {"message": "Request too large for gpt-5.6"}}"#,
                "input_too_long",
            ),
            (
                400,
                r#"{"error": {"message": "exceeds the available context size"}}"#,
                "input_too_long",
            ),
            (400, r#"{"error": {"code": "content_filter"}}"#, "refused"),
            (
                500,
                r#"{"error": {"message": "tools param requires --jinja flag"}}"#,
                "rejected",
            ),
            (200, "<html>Sign in</html>", "rejected"),
        ] {
            assert_eq!(
                judged(status, &[], body),
                (kind.to_owned(), Retry::Never),
                "{body}"
            );
        }
    }

    #[test]
    fn the_server_decides_whether_and_when_to_retry() {
        let after = |seconds| Retry::Together(Some(Duration::from_secs(seconds)));
        assert_eq!(judged(429, &[("retry-after", "7")], "").1, after(7));
        assert_eq!(
            judged(
                429,
                &[],
                r#"[{"error": {"details": [{"retryDelay": "3s"}]}}]"#
            )
            .1,
            after(3)
        );
        assert_eq!(judged(529, &[], "").1, Retry::Together(None));
        assert_eq!(
            judged(500, &[("x-should-retry", "false")], "").1,
            Retry::Never
        );
        assert_eq!(
            judged(400, &[("x-should-retry", "true")], "").1,
            Retry::Alone
        );
        assert_eq!(
            judged(200, &[], r#"{"error": {"code": 502}}"#).1,
            Retry::Alone
        );
    }
}
