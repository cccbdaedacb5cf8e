//! Built-in review rules and secret masking, with no model.
