//! An outline from a syntax tree, by its language's query.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::{Node, QueryCursor, StreamingIterator, Tree};

use super::{Definition, Kind, Lines, Outline, Reach};
use crate::language::{Compiled, first_line, last_line, text_of};
use crate::words::{is_word_char, words};

/// Nothing deeper is outlined.
const MAX_DEPTH: u32 = 100;

/// What one match of the query says.
#[derive(Clone, Copy)]
struct Capture<'t> {
    node: Node<'t>,
    whole: Node<'t>,
    /// `None` for a holder.
    kind: Option<Kind>,
    name: Option<Node<'t>>,
    owner: Option<Node<'t>>,
    is_open: bool,
}

/// A definition or a holder whose end has not been passed yet.
struct Scope {
    end: usize,
    is_function: bool,
    /// The type that its members belong to.
    owner: Option<String>,
    is_open: bool,
}

pub fn outline(tree: &Tree, text: &str, compiled: &Compiled) -> Outline {
    let mut outline = Outline::default();
    let (captures, bases) = run(tree, text, compiled, &mut outline);
    let mut scopes: Vec<Scope> = Vec::new();
    for capture in captures {
        let Capture { node, whole, .. } = capture;
        scopes.retain(|scope| scope.end >= node.end_byte());
        let name = capture.name.map_or("", |name| name_of(name, text));
        let is_local = scopes.iter().any(|scope| scope.is_function);
        let holder = scopes.iter().rfind(|scope| scope.owner.is_some());
        let lines = Lines::new(first_line(whole), last_line(whole));
        match (capture.kind, capture.name) {
            (Some(Kind::Value), _) if is_local => {
                outline.locals.push((lines.first, name.to_owned()));
            }
            (Some(Kind::Block), _) if lines.count() > 1 => {
                (outline.definitions).push(Definition::new("", Kind::Block, lines));
            }
            (Some(kind), Some(name_node)) if !name.is_empty() => {
                let head = text.get(whole.start_byte()..name_node.end_byte());
                let is_private = |(_, pattern): &&(Reach, regex::Regex)| {
                    !holder.is_some_and(|it| it.is_open)
                        && head.is_some_and(|it| pattern.is_match(it))
                };
                let private = compiled.private.as_ref().filter(is_private);
                let written_owner = capture.owner.map(|owner| name_of(owner, text).to_owned());
                let body = node.child_by_field_name("body");
                outline.definitions.push(Definition {
                    name: name.to_owned(),
                    kind: if is_local { Kind::Block } else { kind },
                    lines,
                    signature: signature(kind, name_node, node, text),
                    owner: written_owner.or_else(|| holder?.owner.clone()),
                    reach: private.map_or(Reach::Anywhere, |(reach, _)| *reach),
                    is_declaration: kind == Kind::Function
                        && body.is_none()
                        && text_of(node, text).ends_with(';'),
                });
            }
            _ => {}
        }
        let holds_members = matches!(capture.kind, None | Some(Kind::Type));
        if holds_members {
            let body = node.child_by_field_name("body").unwrap_or(node);
            let first = bases.partition_point(|base| base.start < node.start_byte());
            let own = (bases[first..].iter()).take_while(|base| base.end <= body.end_byte());
            let named = own.take(20).flat_map(|base| words(&text[base.clone()]));
            let types = named.filter(|(_, word)| word.contains(char::is_uppercase));
            (outline.bases).extend(types.map(|(_, base)| (name.to_owned(), base.to_owned())));
        }
        scopes.push(Scope {
            end: node.end_byte(),
            // A block outside any method, such as Ruby's `included do`, defines members.
            is_function: capture.kind == Some(Kind::Function)
                || capture.kind == Some(Kind::Block) && holder.is_none(),
            owner: holds_members.then(|| name.to_owned()),
            is_open: capture.is_open,
        });
    }
    outline.definitions.sort_by_key(|found| found.lines.first);
    outline
}

/// Notes the spans in `outline`. Returns the definitions, each after those that hold it, and the
/// spans that name base types.
fn run<'t>(
    tree: &'t Tree,
    text: &str,
    compiled: &Compiled,
    outline: &mut Outline,
) -> (Vec<Capture<'t>>, Vec<Range<usize>>) {
    let names = compiled.query.capture_names();
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(MAX_DEPTH));
    let mut matches = cursor.matches(&compiled.query, tree.root_node(), text.as_bytes());
    // By where its name starts, since several patterns can match one definition.
    let mut named: BTreeMap<usize, Capture> = BTreeMap::new();
    let (mut unnamed, mut bases) = (Vec::new(), Vec::new());
    while let Some(found) = matches.next() {
        let get = |wanted: &str| {
            let mut captures = found.captures().iter();
            let capture = captures.find(|it| names[it.index as usize] == wanted)?;
            Some(capture.node)
        };
        let span = |name| get(name).map(|node| node.byte_range());
        outline.prose.extend(span("comment").or(span("string")));
        outline.strings.extend(span("string"));
        outline.imports.extend(span("import"));
        bases.extend(span("base"));
        let kinds = [
            ("function", Some(Kind::Function)),
            ("type", Some(Kind::Type)),
            ("value", Some(Kind::Value)),
            ("routine", Some(Kind::Block)),
            ("holder", None),
        ];
        let Some((node, kind)) = kinds.iter().find_map(|it| Some((get(it.0)?, it.1))) else {
            continue;
        };
        let capture = Capture {
            node,
            whole: get("whole").unwrap_or(node),
            kind,
            name: get("name"),
            owner: get("owner"),
            is_open: get("open").is_some(),
        };
        let Some(name) = capture.name else {
            unnamed.push(capture);
            continue;
        };
        let rank = |it: &Capture| (it.kind != Some(Kind::Value), it.whole != it.node);
        let known = named.entry(name.start_byte()).or_insert(capture);
        if rank(&capture) > rank(known) {
            *known = capture;
        }
    }
    for spans in [
        &mut outline.prose,
        &mut outline.strings,
        &mut outline.imports,
        &mut bases,
    ] {
        spans.sort_by_key(|span| span.start);
    }
    let mut captures: Vec<Capture> = named.into_values().chain(unnamed).collect();
    captures.sort_by_key(|it| (it.node.start_byte(), std::cmp::Reverse(it.node.end_byte())));
    // A function that is assigned has the name that it was given.
    captures.dedup_by(|later, earlier| later.node == earlier.node && later.name.is_none());
    (captures, bases)
}

/// `name` in `$name`, `name?`, `*name<T>` and `outer::name`.
fn name_of<'a>(node: Node, text: &'a str) -> &'a str {
    let written = text_of(node, text).split(['<', '[', '(']).next();
    let mut words = written.unwrap_or_default().rsplit(|c| !is_word_char(c));
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

/// From the name to the last line before the body.
fn signature(kind: Kind, name: Node, node: Node, text: &str) -> Lines {
    let first = first_line(name);
    let last = match (kind, node.child_by_field_name("body")) {
        (Kind::Function, Some(body)) => {
            let head = text.get(name.start_byte()..body.start_byte());
            first + head.unwrap_or_default().trim_end().matches('\n').count()
        }
        (Kind::Function, None) => last_line(node),
        _ => first,
    };
    Lines::new(first, last)
}
