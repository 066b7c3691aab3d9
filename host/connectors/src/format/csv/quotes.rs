//! Finds where a record ends. csv-core never fails, so under it an unclosed quote would join rows in silence.

use super::DELIMITERS;

/// Each has the number of bytes that it took.
#[derive(Clone, Copy)]
pub enum Ending {
    Whole(usize),
    /// A cell of several lines goes on after its closing quote, which is likely the opening quote of another.
    Broken(usize),
}

#[derive(Default)]
pub struct Quotes {
    stands: Stands,
    spans_lines: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stands {
    #[default]
    BeforeCell,
    InPlainCell,
    InQuotes,
    AfterQuote,
    AfterQuoteAndSpace,
}

impl Quotes {
    pub fn is_open(&self) -> bool {
        self.stands == Stands::InQuotes
    }

    pub fn scan(&mut self, bytes: &[u8], delimiter: Option<u8>) -> Option<Ending> {
        if !self.is_open()
            && !self.spans_lines
            && let Some(at) = memchr::memchr2(b'\n', b'"', bytes).filter(|&at| bytes[at] == b'\n')
        {
            return Some(Ending::Whole(at + 1));
        }
        for (at, &byte) in bytes.iter().enumerate() {
            self.stands = match (self.stands, byte) {
                (Stands::InQuotes, b'"') => Stands::AfterQuote,
                (Stands::InQuotes, _) => {
                    self.spans_lines |= byte == b'\n';
                    continue;
                }
                (Stands::BeforeCell | Stands::AfterQuote, b'"') => Stands::InQuotes,
                (_, b'\n') => return Some(Ending::Whole(at + 1)),
                _ if delimiter.map_or_else(|| DELIMITERS.contains(&byte), |it| it == byte) => Stands::BeforeCell,
                (Stands::BeforeCell, b' ') => continue,
                (Stands::AfterQuote | Stands::AfterQuoteAndSpace, b' ' | b'\r') => Stands::AfterQuoteAndSpace,
                (Stands::AfterQuote | Stands::AfterQuoteAndSpace, _) if self.spans_lines => {
                    return Some(Ending::Broken(at + 1));
                }
                _ => Stands::InPlainCell,
            };
        }
        None
    }
}
