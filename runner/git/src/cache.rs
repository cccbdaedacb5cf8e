//! The clone cache.
