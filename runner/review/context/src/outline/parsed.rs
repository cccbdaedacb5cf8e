//! An outline from a syntax tree. The grammars name their nodes alike enough for one table.

use tree_sitter::{Node, Tree};

use super::{Definition, Kind, Lines, Outline, Reach};
use crate::language::{Language, first_line, is_comment, last_line, text_of, walk};
use crate::words::words;

/// Nothing deeper is outlined.
const MAX_DEPTH: usize = 100;

/// Whether a node has a body that runs when it is called.
pub fn is_function(node: Node) -> bool {
    node.is_named()
        && matches!(
            node.kind(),
            "function_definition"
                | "function_declaration"
                | "generator_function_declaration"
                | "function_item"
                | "method_declaration"
                | "method_definition"
                | "constructor_declaration"
                | "function_expression"
                | "arrow_function"
                | "func_literal"
                | "closure_expression"
                | "lambda_expression"
                | "lambda"
        )
}

fn kind_of(node: Node) -> Option<Kind> {
    Some(match node.kind() {
        _ if is_function(node) => Kind::Function,
        "function_signature_item"
        | "macro_definition"
        | "method_elem"
        | "method_signature"
        | "abstract_method_signature"
        | "function_signature" => Kind::Function,
        "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "annotation_type_declaration"
        | "type_alias_declaration"
        | "type_spec"
        | "type_alias"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item" => Kind::Type,
        "const_item"
        | "static_item"
        | "enum_variant"
        | "field_declaration"
        | "const_spec"
        | "var_spec"
        | "variable_declarator"
        | "enum_constant"
        | "assignment"
        | "variable_assignment"
        | "public_field_definition"
        | "field_definition"
        | "property_signature" => Kind::Value,
        _ => return None,
    })
}

pub fn outline(tree: &Tree, text: &str, language: Language) -> Outline {
    let mut outline = Outline::default();
    // Where the outermost function that is being visited ends.
    let mut function_end = 0;
    walk(tree.root_node(), |node, ancestors| {
        if !node.is_named() {
            return false;
        }
        match node.kind() {
            kind if is_comment(node) || kind.ends_with("_content") || kind == "string_fragment" => {
                outline.prose.push(node.byte_range());
                return false;
            }
            "import_statement"
            | "import_from_statement"
            | "import_declaration"
            | "use_declaration"
            | "export_clause" => {
                outline.imports.push(node.byte_range());
                return false;
            }
            _ => {}
        }
        if let Some(kind) = kind_of(node) {
            let is_local = node.start_byte() < function_end;
            if is_function(node) {
                function_end = function_end.max(node.end_byte());
            }
            if !is_local || is_function(node) {
                let definition = define(node, kind, ancestors, text, language, is_local);
                outline.definitions.extend(definition);
            }
        }
        ancestors.len() < MAX_DEPTH
    });
    outline.definitions.sort_by_key(|found| found.lines.first);
    outline
}

fn name_of(node: Node) -> Option<Node> {
    let fields = ["name", "left", "property", "key"];
    let name = fields.iter().find_map(|f| node.child_by_field_name(f))?;
    // `exports.name = …` and `Type.prototype.name = …`
    let name = name.child_by_field_name("property").unwrap_or(name);
    (name.child_count() == 0).then_some(name)
}

fn define(
    node: Node,
    kind: Kind,
    ancestors: &[Node],
    text: &str,
    language: Language,
    is_local: bool,
) -> Option<Definition> {
    let parent = *ancestors.last()?;
    // A function that is assigned takes the name it is given, and is defined only once.
    let value = node.child_by_field_name("value");
    if kind == Kind::Value && value.is_some_and(is_function) {
        return None;
    }
    let is_assigned = is_function(node)
        && (kind_of(parent) == Some(Kind::Value)
            || matches!(parent.kind(), "pair" | "assignment_expression"));
    let whole = match is_assigned || parent.kind() == "decorated_definition" {
        true => parent,
        false => node,
    };
    let lines = Lines::new(first_line(whole), last_line(whole));
    let Some(name_node) = name_of(if is_assigned { parent } else { node }) else {
        let is_callback = is_function(node) && lines.count() > 1;
        return is_callback.then(|| Definition::new("", Kind::Block, lines));
    };
    let name = text_of(name_node, text);
    let signature_end = match (kind, node.child_by_field_name("body")) {
        (Kind::Type | Kind::Value, _) => first_line(name_node),
        (_, Some(_)) => {
            let parts = ["return_type", "result", "parameters"];
            let last = parts.iter().find_map(|part| node.child_by_field_name(part));
            last_line(last.unwrap_or(name_node))
        }
        (_, None) => lines.last,
    };
    let owner = owner_of(node, ancestors, text);
    Some(Definition {
        name: name.to_owned(),
        kind: if is_local { Kind::Block } else { kind },
        lines,
        signature: Lines::new(first_line(name_node), signature_end),
        reach: reach_of(node, name, ancestors, text, language),
        owner,
    })
}

fn owner_of<'t>(node: Node<'t>, ancestors: &[Node<'t>], text: &str) -> Option<String> {
    let first_word = |node| words(text_of(node, text)).next();
    let named = |outer: &Node<'t>| match outer.kind() {
        "impl_item" => outer.child_by_field_name("type"),
        _ => name_of(*outer).filter(|_| kind_of(*outer) == Some(Kind::Type)),
    };
    let receiver = node.child_by_field_name("receiver");
    let owner = receiver.and_then(|list| list.named_child(0)?.child_by_field_name("type"));
    let owner = owner.or_else(|| ancestors.iter().rev().find_map(named))?;
    first_word(owner).map(|(_, word)| word.to_owned())
}

fn reach_of(node: Node, name: &str, ancestors: &[Node], text: &str, language: Language) -> Reach {
    let modifiers = |node: Node| {
        let kinds = ["modifiers", "visibility_modifier", "accessibility_modifier"];
        let first = node.named_child(0).filter(|c| kinds.contains(&c.kind()));
        first.map_or("", |child| text_of(child, text))
    };
    let is_private = |node: &Node| words(modifiers(*node)).any(|(_, word)| word == "private");
    let is_of_trait_or_enum = |outer: &Node| {
        matches!(outer.kind(), "trait_item" | "enum_item")
            || outer.child_by_field_name("trait").is_some()
    };
    match language {
        Language::Go if !name.starts_with(char::is_uppercase) => Reach::Folder,
        Language::Rust
            if modifiers(node).is_empty()
                && node.kind() != "macro_definition"
                && !ancestors.iter().any(is_of_trait_or_enum) =>
        {
            Reach::Folder
        }
        _ if is_private(&node) || name.starts_with('#') => Reach::File,
        // A Java field's modifiers are on the declaration around it.
        Language::Java if ancestors.last().is_some_and(is_private) => Reach::File,
        _ => Reach::Anywhere,
    }
}
