//! Finds the header: the first line that names every declared field, with whichever delimiter makes it do so.

use arashi_model::shorten;
use foldhash::HashMap;

use super::{Cells, DELIMITERS, Table, can_delimit};
use crate::format::fields::fold;

const MAX_TITLE_LINES: usize = 20;
const MAX_COLUMNS: usize = 16_384;

pub struct Header {
    pub delimiter: u8,
    /// The column of each field.
    pub columns: Vec<usize>,
    pub width: usize,
    /// Leaves out the columns at the end that have no name.
    pub named_width: usize,
    /// Whether a space follows every delimiter, so that such spaces are layout and not data.
    pub is_padded: bool,
    pub text: String,
    line: u64,
}

/// Why a line is not the header.
pub struct Misfit {
    /// How many of the fields it does name.
    named: usize,
    pub cause: String,
}

/// How far the search for one input's header has got.
#[derive(Default)]
pub struct Heading {
    header: Option<Header>,
    /// The header is in the config, and the lines to skip are behind.
    is_given: bool,
    /// From a `sep=` line.
    delimiter: Option<u8>,
    titles: usize,
    /// The most cells that a title had, by each delimiter.
    title_widths: HashMap<u8, usize>,
    nearest: Option<Misfit>,
}

impl Heading {
    pub fn header(&self) -> Option<&Header> {
        self.header.as_ref()
    }

    pub fn is_known(&self) -> bool {
        self.is_given || self.header.is_some()
    }

    pub fn delimiter(&self, table: &Table) -> Option<u8> {
        let header = self.header.as_ref().or(table.header.as_ref());
        header.map(|header| header.delimiter).or(table.delimiter).or(self.delimiter)
    }

    /// Whether this line has to be shown to [`Heading::consider`].
    pub fn precedes_rows(&self, line: u64) -> bool {
        self.header.as_ref().is_none_or(|header| line <= header.line)
    }

    /// Says whether the line is used up, and so is not a row. `record` is its text, or what is wrong with it.
    pub fn consider(
        &mut self,
        table: &Table,
        cells: &mut Cells,
        line: u64,
        record: Result<&str, &str>,
    ) -> Result<bool, String> {
        if line <= table.skip_lines || self.header.is_some() {
            return Ok(true);
        }
        if table.header.is_some() {
            self.is_given = true;
            return Ok(false);
        }
        let record = record.map_err(|flaw| format!("cannot be read at line {line}, before its rows: {flaw}"))?;
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', sign, rest @ ..] = record.trim_matches('"').as_bytes()
            && can_delimit(*sign)
            && rest.iter().all(|byte| byte == sign)
        {
            self.delimiter = Some(*sign);
            return Ok(true);
        }
        if record.bytes().all(|byte| DELIMITERS.contains(&byte) || b" \"".contains(&byte)) {
            return Ok(true);
        }
        for delimiter in self.delimiter(table).map_or(DELIMITERS.to_vec(), |known| vec![known]) {
            let title_width = self.title_widths.entry(delimiter).or_default();
            let tried = cells.split(record, delimiter, MAX_COLUMNS).map_err(|cause| Misfit { named: 0, cause });
            let misfit = match tried.map(|row| (Header::named(table, row.texts(), delimiter), row)) {
                Ok((Ok(header), _)) if *title_width >= header.named_width => {
                    return Err(format!(
                        "has what may be rows above its header on line {line}; to pass over them, set `skip-lines: {}`",
                        line - 1
                    ));
                }
                Ok((Ok(_), row)) if row.has_bare_carriage_return() => {
                    return Err(r"has lines that end in CR alone; convert it with `tr '\r' '\n'`".into());
                }
                Ok((Ok(header), _)) => {
                    self.header = Some(Header { line, text: record.trim_end_matches('\r').to_owned(), ..header });
                    return Ok(true);
                }
                Ok((Err(misfit), row)) => {
                    *title_width = row.texts().filter(|text| !text.trim().is_empty()).count().max(*title_width);
                    misfit
                }
                Err(misfit) => Misfit { cause: format!("cannot be split: {}", misfit.cause), ..misfit },
            };
            if self.nearest.as_ref().is_none_or(|nearest| misfit.named > nearest.named) {
                self.nearest = Some(misfit.shown(line, record));
            }
        }
        self.titles += 1;
        let is_meant = self.nearest.as_ref().is_some_and(|nearest| nearest.named * 2 > table.fields.len());
        if is_meant || self.titles > MAX_TITLE_LINES { self.finish().map(|()| true) } else { Ok(true) }
    }

    /// Fails if there were lines, and none was the header.
    pub fn finish(&self) -> Result<(), String> {
        self.nearest.as_ref().filter(|_| !self.is_known()).map_or(Ok(()), |nearest| Err(nearest.cause.clone()))
    }
}

impl Misfit {
    fn shown(self, line: u64, record: &str) -> Self {
        let (record, cause) = (shorten(record.to_owned(), 200).replace(char::is_control, " "), &self.cause);
        let cause = match self.named {
            0 => format!(
                "has no header that names its fields: line {line} is `{record}`, which {cause}. If it has no header, \
                 list its `columns`; if it has a long title, set `skip-lines`; or set `delimiter`"
            ),
            _ => format!("has the header `{record}` on line {line}, which {cause}"),
        };
        Self { cause, ..self }
    }
}

impl Header {
    pub fn named<'a>(table: &Table, names: impl Iterator<Item = &'a str>, delimiter: u8) -> Result<Self, Misfit> {
        let names: Vec<_> = names.collect();
        let mut by_folded_name: HashMap<String, Vec<usize>> = HashMap::default();
        names.iter().zip(0..).for_each(|(name, index)| by_folded_name.entry(fold(name)).or_default().push(index));
        let (mut columns, mut named, mut cause) = (Vec::new(), 0, None);
        for source in table.fields.iter().map(|field| field.source()) {
            let alike = by_folded_name.get(&fold(&source)).map_or(&[][..], Vec::as_slice);
            let exact: Vec<_> = alike.iter().copied().filter(|&index| names[index].trim() == source).collect();
            named += usize::from(!alike.is_empty());
            match (&exact[..], alike) {
                (&[index], _) | (_, &[index]) => columns.push(index),
                (_, []) => {
                    _ = cause.get_or_insert_with(|| {
                        format!("has no column `{source}`; name the field's column with `from`, or leave the field out")
                    })
                }
                _ => _ = cause.get_or_insert_with(|| format!("has the column `{source}` twice; rename one")),
            }
        }
        if let Some(cause) = cause {
            return Err(Misfit { named, cause });
        }
        let last_named = names.iter().rposition(|name| !name.trim().is_empty());
        let named_width = columns.iter().copied().chain(last_named).max().map_or(0, |last| last + 1);
        let is_padded = named_width > 1 && names[1..named_width].iter().all(|name| name.starts_with(' '));
        Ok(Self { delimiter, columns, width: names.len(), named_width, is_padded, text: String::new(), line: 0 })
    }
}
