//! A report for people: the same sections, as plain text or as one HTML page.

use std::fmt::Write;

use playrunner_text::one_line;
use serde::Serialize;

#[derive(Serialize)]
pub struct Page {
    pub(super) title: &'static str,
    pub(super) sections: Vec<Section>,
}

#[derive(Serialize)]
pub(super) struct Section {
    title: &'static str,
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
    notes: Vec<String>,
}

impl Section {
    /// Cells and notes may hold text from cases and models.
    pub fn new(
        title: &'static str,
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let rows = rows
            .into_iter()
            .map(|row| row.iter().map(|cell| one_line(cell)).collect());
        Self {
            title,
            columns: columns.iter().map(|&column| column.to_owned()).collect(),
            rows: rows.collect(),
            notes: Vec::new(),
        }
    }

    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes
            .extend(notes.into_iter().map(|note| one_line(&note)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.notes.is_empty()
    }
}

impl Page {
    pub fn text(&self) -> String {
        let mut text = String::new();
        for section in &self.sections {
            let _ = writeln!(text, "{}", section.title);
            let lines = || std::iter::once(&section.columns).chain(&section.rows);
            let width = |column: usize| {
                lines()
                    .map(|line| line[column].chars().count())
                    .max()
                    .unwrap_or(0)
            };
            let widths: Vec<_> = (0..section.columns.len()).map(width).collect();
            for line in lines().filter(|_| !section.rows.is_empty()) {
                let cells = line.iter().zip(&widths);
                let padded: Vec<_> = cells
                    .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()))
                    .collect();
                let _ = writeln!(text, "  {}", padded.join("  ").trim_end());
            }
            for note in &section.notes {
                let _ = writeln!(text, "  {note}");
            }
            text.push('\n');
        }
        text.pop();
        text
    }

    pub fn html(&self) -> anyhow::Result<String> {
        // The template's name is what turns escaping on.
        Ok(minijinja::Environment::new().render_named_str(
            "page.html",
            include_str!("page.html"),
            minijinja::value::Serde(self),
        )?)
    }
}
