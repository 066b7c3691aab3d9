//! CSV into columns. Where a file could be read in two ways, it is refused with the setting that says which.

mod cells;
mod heading;
mod quotes;
mod value;

use arashi_model::Column;

use self::heading::Header;
pub use self::{
    cells::Cells,
    heading::Heading,
    quotes::{Ending, Quotes},
};
use super::Declared;
use crate::config::Config;

/// Those that are tried on a header, the likeliest first.
const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_NULLS: usize = 16;

pub struct Table {
    fields: Vec<Declared>,
    delimiter: Option<u8>,
    /// The decimal mark, if it was stated.
    decimal: Option<char>,
    /// What stands for null, beside an empty cell.
    nulls: Vec<String>,
    skip_lines: u64,
    /// For input that has no header of its own.
    header: Option<Header>,
}

pub fn delimiter(config: &mut Config<'_>) -> Option<u8> {
    config.scalar("delimiter", "`tab`, or one ASCII sign such as `;`", |text| match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        &[sign] => can_delimit(sign).then_some(sign),
        _ => None,
    })
}

fn can_delimit(sign: u8) -> bool {
    sign.is_ascii() && !sign.is_ascii_alphanumeric() && !b"\"\r\n".contains(&sign)
}

impl Table {
    pub fn configure(config: &mut Config<'_>, fields: Vec<Declared>) -> Option<Self> {
        let mut table = Self {
            fields,
            delimiter: delimiter(config),
            decimal: config.choice("decimal", &[("point", '.'), ("comma", ',')]),
            nulls: config.texts("nulls").unwrap_or_default(),
            skip_lines: config.count("skip-lines", 0..=1000).unwrap_or(0) as u64,
            header: None,
        };
        if table.nulls.len() > MAX_NULLS {
            config.problem(&["nulls"], format!("`nulls` may list {MAX_NULLS} texts at most"));
        }
        if let Some(names) = config.texts("columns") {
            let header = Header::named(&table, names.iter().map(String::as_str), table.delimiter.unwrap_or(b','));
            let refuse = |misfit: heading::Misfit| config.problem(&["columns"], format!("`columns` {}", misfit.cause));
            table.header = Some(header.map_err(refuse).ok()?);
        }
        Some(table)
    }

    /// May leave part of a row in the columns if it fails.
    pub fn push(
        &self,
        heading: &Heading,
        record: &str,
        cells: &mut Cells,
        columns: &mut [Column],
    ) -> Result<bool, String> {
        let Some(header) = heading.header().or(self.header.as_ref()) else { return Ok(false) };
        // Files that were joined with `cat` keep their byte order marks, and their headers.
        let record = record.strip_prefix('\u{FEFF}').unwrap_or(record);
        // A program that writes CRLF to a text file on Windows gets CR CR LF.
        let record = record.trim_end_matches('\r');
        let row = cells.split(record, header.delimiter, header.width + 1)?;
        if row.is_blank() && (header.width > 1 || !record.contains('"')) {
            return Ok(false);
        }
        if !(header.named_width..=header.width).contains(&row.len()) {
            let cure = match row.len() > header.width {
                true => "quote each cell that holds the delimiter, and end no row with one",
                false => "give it an empty cell for each value that it lacks, and use one `delimiter` throughout",
            };
            let count = if row.len() > header.width { "more".to_owned() } else { row.len().to_string() };
            return Err(format!("there are {} columns, but the row has {count}; {cure}", header.named_width));
        }
        let mut places = self.fields.iter().zip(&header.columns).zip(columns);
        let pushed = places.try_for_each(|((declared, &index), column)| {
            let (text, is_quoted) = row.cell(index);
            let text = if header.is_padded && !is_quoted { text.trim() } else { text };
            self.push_cell(column, declared, text, is_quoted, header.delimiter)
        });
        match pushed {
            Err(_) if header.text == record => Ok(false),
            Ok(()) if header.text == record => Err("the row repeats the header; remove it".to_owned()),
            pushed => pushed.map(|()| true),
        }
    }
}
