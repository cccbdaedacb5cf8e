//! One HTTP client set-up: TLS, private authorities, proxies and retry delays.
