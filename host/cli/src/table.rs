//! Columns and numbers, for people to read.

use unicode_width::UnicodeWidthStr;

use crate::terminal::printable;

const MAX_ALIGNED_WIDTH: usize = 100;

/// A line of headings and a line for each row, built a column at a time.
pub struct Table<'a, Row> {
    rows: &'a [Row],
    lines: Vec<String>,
}

impl<'a, Row> Table<'a, Row> {
    pub fn new(rows: &'a [Row]) -> Self {
        Self { rows, lines: vec![String::new(); rows.len() + 1] }
    }

    pub fn left<Cell: ToString>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, cell, |text, padding| format!("{text}{padding}  "))
    }

    pub fn right<Cell: ToString>(self, heading: &str, cell: impl Fn(&'a Row) -> Cell) -> Self {
        self.column(heading, cell, |text, padding| format!("{padding}{text}  "))
    }

    fn column<Cell: ToString>(
        mut self,
        heading: &str,
        cell: impl Fn(&'a Row) -> Cell,
        align: fn(&str, &str) -> String,
    ) -> Self {
        let cells = self.rows.iter().map(|row| printable(&cell(row).to_string()));
        let cells: Vec<_> = [printable(heading)].into_iter().chain(cells).collect();
        // One very long cell pushes its own row out of line, and leaves the others readable.
        let width = cells.iter().map(|cell| cell.width()).filter(|width| *width <= MAX_ALIGNED_WIDTH).max();
        for (line, cell) in self.lines.iter_mut().zip(cells) {
            *line += &align(&cell, &" ".repeat(width.unwrap_or(0).saturating_sub(cell.width())));
        }
        self
    }

    /// With no rows, there are no headings either.
    pub fn lines(self) -> Vec<String> {
        let lines = self.lines.iter().filter(|_| !self.rows.is_empty());
        lines.map(|line| line.trim_end().to_owned()).collect()
    }
}

/// A text that may have line breaks, such as a backtrace. The bar keeps its later lines from passing for others.
pub fn paragraph(text: &str) -> impl Iterator<Item = String> {
    text.lines().enumerate().map(|(index, line)| if index == 0 { line.to_owned() } else { format!("    | {line}") })
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_as_a_terminal_shows_them() {
        let rows = [("嵐", 1200), ("a\nb", 7)];
        let lines = Table::new(&rows).left("name", |row| row.0).right("count", |row| grouped(row.1)).lines();
        assert_eq!(lines, ["name  count", "嵐    1,200", r"a\nb      7"]);
    }
}
