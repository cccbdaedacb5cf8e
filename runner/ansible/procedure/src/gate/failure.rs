//! Classifies a task's failure by Ansible's message.

use crate::journal::{FailureKind, Status};

/// A login that a reachable host turned down.
const REJECTED_LOGIN: [&str; 6] = [
    "permission denied",
    "authentication fail",
    "failed to authenticate",
    "invalid/incorrect",
    "credentials were rejected",
    "unauthorized",
];
/// A rejected credential inside a task. "Permission denied" is not listed, since after a successful
/// login it is usually about a file.
const REJECTED_CREDENTIAL: [&str; 8] = [
    "incorrect sudo password",
    "missing sudo password",
    "incorrect su password",
    "a password is required",
    "authentication fail",
    "permission denied (publickey",
    "http error 401",
    "http error 403",
];
const TIMED_OUT: [&str; 5] = [
    "timed out",
    "timeout when waiting",
    "timeout (",
    "in the expected time frame",
    "did not complete within",
];

impl FailureKind {
    pub(crate) fn of(status: Status, message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        Some(match status {
            Status::Ok | Status::Changed | Status::Skipped => return None,
            Status::Unreachable if says(&REJECTED_LOGIN) => Self::AuthFailed,
            Status::Unreachable => Self::Unreachable,
            Status::Failed if says(&REJECTED_CREDENTIAL) => Self::AuthFailed,
            Status::Failed if says(&TIMED_OUT) => Self::Timeout,
            Status::Failed => Self::ModuleError,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejected_login_is_neither_a_network_failure_nor_a_file_permission() {
        for (status, message, kind) in [
            (
                Status::Unreachable,
                "me@web: Permission denied (publickey).",
                "auth_failed",
            ),
            (
                Status::Unreachable,
                "connect to host web port 22: Connection timed out",
                "unreachable",
            ),
            (
                Status::Failed,
                "[Errno 13] Permission denied: '/etc/shadow'",
                "module_error",
            ),
            (Status::Failed, "Missing sudo password", "auth_failed"),
            (
                Status::Failed,
                "Timeout when waiting for 127.0.0.1:1",
                "timeout",
            ),
            (
                Status::Failed,
                "Unsupported parameters: timeout",
                "module_error",
            ),
        ] {
            assert_eq!(FailureKind::of(status, message).unwrap().to_string(), kind);
        }
    }
}
