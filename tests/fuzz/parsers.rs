//! Feeds the parser that `PARSER` names. Nothing may panic, hang or exhaust memory.
#![no_main]

use std::io;
use std::sync::LazyLock;

use playrunner_context::{blank_comments, new_syntax_error};
use playrunner_files::{decode, yaml};
use playrunner_forge::Hosts;
use playrunner_procedure::playbook::{Playbook, Surroundings};
use playrunner_procedure::report::{Graph, Inspection, Lint, canonical_yaml};
use playrunner_protocol::Event;
use playrunner_protocol::marker::Decoder;
use playrunner_protocol::stream::{Message, Reader};
use playrunner_rules::{Masker, secrets_in};

#[expect(clippy::disallowed_methods, reason = "libFuzzer owns the command line")]
static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error is a good answer to bad input.
    let _ = match PARSER.as_str() {
        "markers" => markers(bytes),
        "stream" => stream(bytes),
        "zip" => zip(bytes),
        "playbook" => playbook(bytes),
        "target" => return target(&decode(bytes)),
        "comment" => return comment(&decode(bytes)),
        "file" => return changed_file(&decode(bytes)),
        other => panic!("there is no parser {other:?}"),
    };
});

fn markers(bytes: &[u8]) -> io::Result<()> {
    let shown = |read_size| -> io::Result<String> {
        let (mut decoder, mut text) = (Decoder::new(None), String::new());
        let mut sink = |event: Event| text += &event.stdout;
        for read in bytes.chunks(read_size) {
            decoder.feed(read, &mut sink)?;
        }
        decoder.finish(&mut sink)?;
        Ok(text)
    };
    assert_eq!(shown(3)?, shown(usize::MAX)?);
    Ok(())
}

fn stream(bytes: &[u8]) -> io::Result<()> {
    let mut reader = Reader::new(bytes);
    while !matches!(reader.message()?, Message::Eof) {}
    Ok(())
}

fn zip(bytes: &[u8]) -> io::Result<()> {
    let outside = tempfile::tempdir()?;
    let root = outside.path().join("job");
    std::fs::create_dir(&root)?;
    let unpacked = playrunner_protocol::archive::unpack(io::Cursor::new(bytes), &root);
    assert_eq!(outside.path().read_dir()?.count(), 1);
    unpacked
}

fn playbook(bytes: &[u8]) -> io::Result<()> {
    let parsed = yaml::parse(&decode(bytes)).map_err(io::Error::other)?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("site.yml");
    std::fs::write(&path, bytes)?;
    let Ok(playbook) = Playbook::read(&path, &Surroundings::default()) else {
        return Ok(());
    };
    Inspection::new(&playbook).markdown();
    Graph::new(&playbook).mermaid();
    Lint::new(&playbook).to_string();
    if let Ok(emitted) = canonical_yaml(&playbook, true) {
        let again = yaml::parse(&emitted).expect("canonical YAML parses");
        assert_eq!(again.to_json(), parsed.to_json());
    }
    Ok(())
}

fn target(name: &str) {
    let hosts = Hosts::default();
    let _ = (hosts.issue(name), hosts.branch(name));
    let _ = hosts.organisation(name);
    if let Ok(pull) = hosts.pull(name) {
        assert!(pull.repo.path().split('/').all(|part| part != ".."));
    }
}

fn comment(text: &str) {
    assert!(!playrunner_text::prose(text).contains("\n/"));
    playrunner_text::code_span(text);
    playrunner_text::code_block(text);
}

/// The first line is its path.
fn changed_file(input: &str) {
    let (path, text) = input.split_once('\n').unwrap_or_default();
    playrunner_rules::scan(path, text, |_| true);
    new_syntax_error(path, None, text);
    // Findings are placed by line, so neither may move one.
    let breaks = |text: &str| text.matches('\n').count();
    let masked = Masker::default()
        .with_values(secrets_in(path, text))
        .mask_file(path, text);
    assert_eq!(breaks(&masked), breaks(text));
    assert_eq!(breaks(&blank_comments(path, text, true)), breaks(text));
}
