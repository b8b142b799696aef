//! A table of right-aligned figures and a last column of names, made to fit a width.

use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::{Plain, abridged};

const GAP: usize = 2;
/// Columns are dropped until names have this much room.
const NAME_ROOM: usize = 36;
const LEAST_NAME: usize = 16;

pub struct Table {
    name_title: &'static str,
    /// What goes before each name, such as marks and indentation, and the name.
    names: Vec<(String, String)>,
    columns: Vec<Column>,
    omissions: Vec<String>,
    /// Its names are no methods, so what does not fit is cut from their ends.
    has_texts: bool,
}

struct Column {
    title: String,
    cells: Vec<String>,
    /// Of the columns that may be dropped, the highest goes first. Zero is always kept.
    spare: u8,
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().chain([&self.title]).map(|cell| cell.width()).max().unwrap_or(0)
    }
}

impl Table {
    pub fn new(name_title: &'static str, names: impl Iterator<Item = (String, String)>) -> Self {
        let names = names.map(|(lead, name)| (lead, Plain(&name).to_string())).collect();
        Self { name_title, names, columns: Vec::new(), omissions: Vec::new(), has_texts: false }
    }

    pub fn of_texts(title: &'static str, texts: impl Iterator<Item = String>) -> Self {
        Self { has_texts: true, ..Self::new(title, texts.map(|text| (String::new(), text))) }
    }

    /// Adds a column with a cell for each name, unless they are all empty.
    pub fn column(&mut self, title: &str, spare: u8, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<_> = cells.into_iter().collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { title: title.to_owned(), cells, spare });
        }
    }

    /// Names something that the table leaves out, and how to get it.
    pub fn mention(&mut self, omission: &str) {
        self.omissions.push(omission.to_owned());
    }

    pub fn has_lead_with(&self, mark: char) -> bool {
        self.names.iter().any(|(lead, _)| lead.contains(mark))
    }

    /// Returns what was left out, the columns that did not fit included.
    pub fn write(mut self, out: &mut impl Write, width: Option<usize>) -> io::Result<Vec<String>> {
        let mut dropped = Vec::new();
        let limit = width.unwrap_or(usize::MAX);
        let longest_name = self.names.iter().map(|(lead, name)| lead.width() + name.width()).max().unwrap_or(0);
        let mut widths: Vec<_> = self.columns.iter().map(Column::width).collect();
        let room = |widths: &[usize]| limit.saturating_sub(widths.iter().map(|width| width + GAP).sum());
        let named = self.names.iter().filter(|(_, name)| !name.is_empty());
        let deepest = named.map(|(lead, _)| lead.width() + LEAST_NAME).max().unwrap_or(0);
        while room(&widths) < longest_name.min(NAME_ROOM.max(deepest)) {
            let sparest = self.columns.iter().enumerate().max_by_key(|(_, column)| column.spare);
            let Some((position, _)) = sparest.filter(|(_, column)| column.spare > 0) else { break };
            dropped.insert(0, self.columns.remove(position).title);
            widths.remove(position);
        }
        for (column, width) in self.columns.iter().zip(&widths) {
            write!(out, "{:>width$}{:GAP$}", column.title, "")?;
        }
        writeln!(out, "{}", self.name_title)?;
        for (row, (lead, name)) in self.names.iter().enumerate() {
            let mut line = String::new();
            for (column, width) in self.columns.iter().zip(&widths) {
                line += &format!("{:>width$}{:GAP$}", column.cells[row], "");
            }
            // A deep row keeps its indentation and some of its name, and may overrun the width.
            line += lead;
            let shorten = if self.has_texts { abridged } else { shorten };
            line += &shorten(name, room(&widths).saturating_sub(lead.width()).max(LEAST_NAME));
            writeln!(out, "{}", line.trim_end())?;
        }
        if !dropped.is_empty() {
            self.omissions.push(format!("{} (widen the terminal)", dropped.join(", ")));
        }
        Ok(self.omissions)
    }
}

/// Gives up the least telling parts first: the package's words, the parameters, the package, and then the start.
fn shorten(name: &str, room: usize) -> String {
    if name.width() <= room {
        return name.to_owned();
    }
    let (path, parameters) = name.rfind('(').filter(|at| *at > 0).map_or((name, ""), |at| name.split_at(at));
    let parts: Vec<_> = path.split('.').collect();
    let (package, last) = parts.split_at(parts.len().saturating_sub(if parameters.is_empty() { 1 } else { 2 }));
    let initials: String = package.iter().flat_map(|part| part.chars().take(1).chain(['.'])).collect();
    let last = last.join(".");
    let elided = if parameters.len() > 2 { "(…)" } else { parameters };
    let shorter =
        [format!("{initials}{last}{parameters}"), format!("{initials}{last}{elided}"), format!("{last}{elided}")];
    shorter.iter().find(|name| name.width() <= room).cloned().unwrap_or_else(|| {
        let mut used = 1;
        let fits = |(_, c): &(usize, char)| {
            used += c.width().unwrap_or(0);
            used <= room
        };
        let start = shorter[2].char_indices().rev().take_while(fits).last().map_or(shorter[2].len(), |(at, _)| at);
        format!("…{}", &shorter[2][start..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_least_telling_parts_first() {
        let shown = [40, 30, 20, 14, 9].map(|room| shorten("com.acme.shop.Order.total(int, long)", room));
        let expected = [
            "com.acme.shop.Order.total(int, long)",
            "c.a.s.Order.total(int, long)",
            "c.a.s.Order.total(…)",
            "Order.total(…)",
            "…total(…)",
        ];
        assert_eq!(shown, expected);
        assert_eq!(shorten("注文注文注文", 8), "…文注文");
    }
}
