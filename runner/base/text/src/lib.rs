//! Escapes untrusted text for a terminal, a model, Markdown and `--format agent`.

pub mod grammar;
pub mod hidden;
pub mod lossless;
mod markdown;
mod plain;
pub mod secret;

pub use markdown::{
    blocks, code_block, code_span, exact_block, from_prose, prose, without_commands,
};
pub use plain::{clip, clip_bytes, count, one_line, quoted, squeezed, visible};
