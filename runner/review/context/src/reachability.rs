//! What must hold for control to reach a line, from syntax alone.

use playrunner_git::Tree;
use tree_sitter::Node;

use crate::document::{Document, Library};
use crate::language::{first_line, is_comment, last_line, text_of, walk};
use crate::lookup::references;
use crate::outline::Kind;
use crate::words::listed;

const MAX_ROWS: usize = 25;
const MAX_CALLERS: usize = 15;
const MAX_DEPTH: usize = 200;
const FUNCTIONS: &str = "function_definition function_declaration generator_function_declaration \
    function_item method_declaration method_definition constructor_declaration \
    function_expression arrow_function func_literal closure_expression lambda_expression lambda \
    method singleton_method local_function_statement anonymous_function";
const BRANCHES: &str = "if_statement if_expression elif_clause else_clause for_statement \
    for_in_statement enhanced_for_statement c_style_for_statement for_expression while_statement \
    while_expression do_statement loop_expression try_statement try_with_resources_statement \
    except_clause catch_clause finally_clause match_statement match_expression match_arm \
    case_clause switch_statement switch_expression switch_case switch_default switch_rule \
    switch_block_statement_group expression_switch_statement type_switch_statement \
    select_statement expression_case type_case default_case communication_case case_statement \
    case_item conditional_expression ternary_expression with_statement preproc_if preproc_ifdef \
    preproc_else preproc_elif for_range_loop foreach_statement switch_section else_if_clause \
    if unless elsif else while until case when rescue if_modifier unless_modifier";
const EXITS: &str = "return_statement return_expression raise_statement throw_statement \
    throw_expression goto_statement return";
const LOOP_EXITS: &str = "break_statement break_expression continue_statement continue_expression";
const ENDING_CALLS: &str = "exit abort raise return panic unreachable todo bail sys.exit os.Exit \
    process.exit std::process::exit log.Fatal log.Fatalf";

/// The conditions around a line, the exits before it, and the uses of its function.
pub fn trace_reachability(tree: &Tree, path: &str, line: usize) -> String {
    let Some(document) = Library::new(tree).open(path) else {
        return format!("{path} is not a readable source file in this revision.");
    };
    if !(1..=document.line_count()).contains(&line) {
        return format!("{path} has lines 1 to {}.", document.line_count());
    }
    let Some(mut report) = within_function(&document, line) else {
        return format!(
            "{path} cannot be traced: it is too large, or its language is not parsed. Read it instead."
        );
    };
    let mut around = document.outline.around(line);
    if let Some(function) = around.find(|found| found.kind == Kind::Function) {
        let mut users = references(tree, &function.name);
        users
            .excerpts
            .retain(|e| e.path != path || e.start_line != function.signature.first);
        users.cut |= users.excerpts.len() > MAX_CALLERS;
        users.excerpts.truncate(MAX_CALLERS);
        report += &format!("Uses of the name `{}`:\n{users}", function.name);
    }
    report
}

fn within_function(document: &Document, line: usize) -> Option<String> {
    let syntax = document.language.parse(&document.text)?;
    let text = document.line(line);
    let offset = document.span(line).start + text.len() - text.trim_start().len();
    // From the innermost function that holds the line, down to the line's first token.
    let mut chain = vec![syntax.root_node()];
    let token = chain[0].descendant_for_byte_range(offset, offset + 1)?;
    while let Some(next) = chain.last()?.child_with_descendant(token) {
        chain.push(next);
        if next == token || chain.len() > MAX_DEPTH {
            break;
        }
    }
    let is_scope = |node: &Node| is_function(*node) && first_line(*node) < line;
    let chain = &chain[chain.iter().rposition(is_scope).unwrap_or(0)..];

    let row = |line: usize| format!("{line}: {}", document.shown_line(line).trim());
    let mut report = format!("{}\n", row(line));
    if is_function(chain[0]) {
        report += &format!("is in the function at {}\n", row(first_line(chain[0])));
    }
    if syntax.root_node().has_error() {
        report += "Part of the file did not parse, so this trace may be wrong.\n";
    }
    let conditions = chain.windows(2).filter_map(|pair| {
        let (branch, inner) = (pair[0], pair[1]);
        let is_otherwise = (branch.kind().starts_with("if_") || branch.kind() == "if")
            && (branch.child_by_field_name("alternative"))
                .map_or(inner.kind().starts_with("el"), |a| a.start_byte() <= offset);
        let note = if is_otherwise {
            "  [when this is false]"
        } else {
            ""
        };
        (listed(BRANCHES, branch.kind()) && first_line(branch) < line)
            .then(|| row(first_line(branch)) + note)
    });
    report += &section(
        "Enclosing conditions, outermost first",
        conditions.collect(),
    );
    let exits = exits_before(chain, line, &document.text).into_iter();
    let exits = exits.map(|(exit, guard)| match guard {
        Guard::Always => format!("{}  [always: the line is not reached this way]", row(exit)),
        Guard::At(at) if at < exit => format!("{}  [under {}]", row(exit), row(at)),
        Guard::At(_) => format!("{}  [conditional]", row(exit)),
    });
    Some(report + &section("Earlier exits", exits.collect()))
}

enum Guard {
    Always,
    /// The line of the innermost condition.
    At(usize),
}

/// The exits in the statements that run before the end of `chain`.
fn exits_before(chain: &[Node], line: usize, text: &str) -> Vec<(usize, Guard)> {
    let mut exits = Vec::new();
    for pair in chain.windows(2) {
        // A branch's other children are its alternatives, and a case's are its statements.
        let kind = pair[0].kind();
        let is_case = kind.ends_with("_case") || listed("case_item else_clause elif_clause", kind);
        if listed(BRANCHES, kind) && !is_case {
            continue;
        }
        let mut cursor = pair[0].walk();
        let earlier = (pair[0].named_children(&mut cursor))
            .take_while(|statement| last_line(*statement) < line)
            .filter(|statement| !is_alternative(*statement));
        for statement in earlier {
            walk(statement, |node, ancestors| {
                if let Some(guard) = exit(node, ancestors, text) {
                    exits.push((first_line(node), guard));
                }
                !is_function(node) && !is_comment(node) && ancestors.len() < MAX_DEPTH
            });
        }
    }
    exits.dedup_by_key(|(line, _)| *line);
    exits
}

/// Whether a node has a body that runs when it is called.
fn is_function(node: Node) -> bool {
    node.is_named() && listed(FUNCTIONS, node.kind())
}

fn is_alternative(node: Node) -> bool {
    let kind = node.kind();
    let is_statement = ["_statement", "_expression", "_modifier", "_loop"]
        .iter()
        .any(|end| kind.ends_with(end))
        || listed("if unless while until case preproc_if preproc_ifdef", kind);
    listed(BRANCHES, kind) && !is_statement
}

/// Whether `node` is an early exit, and under which condition. `ancestors` start at the statement
/// that holds it.
fn exit(node: Node, ancestors: &[Node], text: &str) -> Option<Guard> {
    // A keyword has the same name as some grammars give its statement.
    let kind = if node.is_named() { node.kind() } else { "" };
    if listed("try_expression assert_statement", kind) {
        return Some(Guard::At(first_line(node)));
    }
    let callee = match kind {
        "call" | "call_expression" => {
            (node.child_by_field_name("function")).or(node.child_by_field_name("method"))
        }
        "macro_invocation" => node.child_by_field_name("macro"),
        "command" => node.child_by_field_name("name"),
        _ => None,
    };
    let callee = callee.map_or("", |name| text_of(name, text));
    let is_loop = |outer: &Node| {
        let kinds = ["for_", "while_", "loop_", "do_", "switch_"];
        kinds.iter().any(|part| outer.kind().contains(part))
    };
    let leaves_loop = listed(LOOP_EXITS, kind) || listed("break continue", callee);
    let leaves = listed(EXITS, kind)
        || listed(ENDING_CALLS, callee)
        || leaves_loop && !ancestors.iter().any(is_loop);
    let is_bare = ancestors
        .iter()
        .all(|outer| outer.kind() == "expression_statement");
    let guard = ancestors
        .iter()
        .rfind(|outer| listed(BRANCHES, outer.kind()));
    leaves.then(|| match guard.or(ancestors.first()) {
        Some(outer) if !is_bare => Guard::At(first_line(*outer)),
        _ => Guard::Always,
    })
}

/// The last rows are those nearest to the line.
fn section(title: &str, rows: Vec<String>) -> String {
    let hidden = rows.len().saturating_sub(MAX_ROWS);
    let mut text = match rows.is_empty() {
        true => format!("{title}: none.\n"),
        false => format!("{title}:\n"),
    };
    if hidden > 0 {
        text += &format!("[cut: {hidden} earlier ones are not shown]\n");
    }
    rows[hidden..]
        .iter()
        .fold(text, |text, row| text + row + "\n")
}
