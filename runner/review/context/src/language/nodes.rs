//! Reading a syntax tree.

use tree_sitter::Node;

/// Visits `root` and the nodes under it in order, without recursion. `visit` is given a node and
/// its ancestors from `root` down, and says whether to enter it.
pub fn walk<'tree>(root: Node<'tree>, mut visit: impl FnMut(Node<'tree>, &[Node<'tree>]) -> bool) {
    let mut cursor = root.walk();
    let mut ancestors = Vec::new();
    loop {
        let node = cursor.node();
        if visit(node, &ancestors) && cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            ancestors.pop();
        }
    }
}

pub fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

pub fn first_line(node: Node) -> usize {
    node.start_position().row + 1
}

pub fn last_line(node: Node) -> usize {
    let end = node.end_position();
    (end.row + usize::from(end.column > 0)).max(first_line(node))
}

pub fn is_comment(node: Node) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
}
