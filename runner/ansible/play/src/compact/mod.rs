//! Compact output for coding agents: a line for each change or failure, and nothing else.

mod details;
mod diff;
mod render;
mod result;

use std::io::{BufRead, Write};

use playrunner_process::Environment;
use playrunner_protocol::marker::Decoder;

pub use details::Details;
pub use render::Renderer;

/// A stdout callback that prints nothing. Ansible's own would repeat warnings on stderr.
pub(crate) const QUIET: &str = "playrunner_quiet";
pub(crate) const QUIET_PLUGIN: &str = include_str!(
    "../../../../../collections/ansible_collections/playrunner/core/plugins/callback/quiet.py"
);

/// Renders the events that the installed callback plugin sends, until `input` ends.
pub fn render_stream(
    mut input: impl BufRead,
    output: impl Write + Send,
    environment: &Environment,
) -> anyhow::Result<()> {
    let mut renderer = Renderer::new(output, Details::for_user(environment));
    let mut decoder = Decoder::new(None);
    while let bytes @ [_, ..] = input.fill_buf()? {
        let length = bytes.len();
        decoder.feed(bytes, &mut renderer)?;
        input.consume(length);
    }
    decoder.finish(&mut renderer)?;
    Ok(renderer.finish()?)
}
