//! A graph as Mermaid, DOT or plain text.

use std::fmt::Write;

use super::{Graph, one_line};

impl Graph<'_> {
    pub fn mermaid(&self) -> String {
        // Mermaid reads `#35;` as a character, and everything else here as markup.
        let quote = |text: &str| {
            let escape = |c: char| match c {
                '"' | '#' | '&' | '<' | '>' | '`' | '|' | '%' | '\\' | '$' => {
                    format!("#{};", u32::from(c))
                }
                _ => c.to_string(),
            };
            format!(
                "\"{}\"",
                one_line(text).chars().map(escape).collect::<String>()
            )
        };
        self.draw(
            "flowchart TD\n",
            |id, label| {
                format!(
                    "    {id}[{}]",
                    quote(if label.trim().is_empty() { id } else { label })
                )
            },
            |from, to, condition| match condition {
                "" => format!("    {from} --> {to}"),
                _ => format!("    {from} -.->|{}| {to}", quote(condition)),
            },
        )
    }

    pub fn dot(&self) -> String {
        let quote = |text: &str| {
            format!(
                "\"{}\"",
                one_line(text).replace('\\', "\\\\").replace('"', "\\\"")
            )
        };
        let body = self.draw(
            "digraph playbook {\n    node [shape=box];\n",
            |id, label| format!("    \"{id}\" [label={}];", quote(label)),
            |from, to, condition| match condition {
                "" => format!("    \"{from}\" -> \"{to}\";"),
                _ => format!(
                    "    \"{from}\" -> \"{to}\" [label={}, style=dashed];",
                    quote(condition)
                ),
            },
        );
        body + "}\n"
    }

    pub fn text(&self) -> String {
        self.draw(
            "",
            |id, label| format!("{id}: {}", one_line(label)),
            |_, to, condition| match condition {
                "" => format!("    -> {to}"),
                _ => format!("    -> {to} [{}]", one_line(condition)),
            },
        )
    }

    fn draw(
        &self,
        head: &str,
        node: impl Fn(&str, &str) -> String,
        edge: impl Fn(&str, &str, &str) -> String,
    ) -> String {
        let mut out = head.to_owned();
        for from in self.in_order() {
            let _ = writeln!(out, "{}", node(&from.id, &from.label));
            for (to, condition) in &from.edges {
                let _ = writeln!(out, "{}", edge(&from.id, &self.nodes[*to].id, condition));
            }
        }
        out
    }
}
