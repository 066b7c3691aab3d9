//! Splits one record into its cells.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

/// What splitting needs, kept from one record to the next.
#[derive(Default)]
pub struct Cells {
    /// One for each delimiter that has been met, as they are slow to build.
    readers: Vec<(u8, Reader)>,
    text: Vec<u8>,
    /// Where each cell ends in `text`, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

pub struct Row<'a> {
    text: &'a str,
    ends: &'a [(usize, bool)],
}

impl Cells {
    /// Gives the first `max_cells`.
    pub fn split(&mut self, record: &str, delimiter: u8, max_cells: usize) -> Result<Row<'_>, String> {
        let index = self.readers.iter().position(|(known, _)| *known == delimiter).unwrap_or_else(|| {
            let reader = ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
            self.readers.push((delimiter, reader));
            self.readers.len() - 1
        });
        let (reader, mut rest, mut written) = (&mut self.readers[index].1, record.as_bytes(), 0);
        reader.reset();
        self.ends.clear();
        self.text.resize(record.len() + 1, 0);
        while self.ends.len() < max_cells {
            let spaces = rest.iter().take_while(|&&byte| byte == b' ' && byte != delimiter).count();
            let is_quoted = rest.get(spaces) == Some(&b'"');
            rest = &rest[if is_quoted { spaces } else { 0 }..];
            let (result, read, mut length) = reader.read_field(rest, &mut self.text[written..]);
            let is_last = !matches!(result, ReadFieldResult::Field { record_end: false });
            if is_quoted {
                let raw = &rest[..read - usize::from(matches!(result, ReadFieldResult::Field { .. }))];
                if !is_well_quoted(raw.trim_ascii_end()) {
                    return Err(format!(
                        "cell {} has a quote that is not closed, or text after its closing quote; \
                         put the whole cell in quotes, and write a quote inside it twice",
                        self.ends.len() + 1
                    ));
                }
                length -= raw.len() - raw.trim_ascii_end().len();
            }
            (rest, written) = (&rest[read..], written + length);
            self.ends.push((written, is_quoted));
            if is_last {
                break;
            }
        }
        let text = simdutf8::basic::from_utf8(&self.text[..written]).map_err(|_| "the record is not UTF-8")?;
        Ok(Row { text, ends: &self.ends })
    }
}

fn is_well_quoted(cell: &[u8]) -> bool {
    let [b'"', inside @ .., b'"'] = cell else { return false };
    let mut quotes = memchr::memchr_iter(b'"', inside);
    while let Some(first) = quotes.next() {
        if quotes.next() != Some(first + 1) {
            return false;
        }
    }
    true
}

impl<'a> Row<'a> {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub fn has_bare_carriage_return(&self) -> bool {
        let mut cells = (0..self.len()).map(|index| self.cell(index));
        cells.any(|(text, is_quoted)| !is_quoted && text.trim_end().contains('\r'))
    }

    /// Its text, and whether it was quoted.
    pub fn cell(&self, index: usize) -> (&'a str, bool) {
        let (start, (end, is_quoted)) = (index.checked_sub(1).map_or(0, |it| self.ends[it].0), self.ends[index]);
        (&self.text[start..end], is_quoted)
    }

    pub fn texts(&self) -> impl Iterator<Item = &'a str> + Clone {
        (0..self.len()).map(|index| self.cell(index).0)
    }
}
