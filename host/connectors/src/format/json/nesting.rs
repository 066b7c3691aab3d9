//! Finds where the elements of an array end, by brackets and quotes alone. Each is parsed only once it is whole.

use serde::{Deserialize, Serialize};

/// What is open at some byte. It is part of a file's stored position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nesting {
    pub in_array: bool,
    /// The first byte of the element, and its last outside a string that was not a space. Zero between elements.
    first: u8,
    last: u8,
    depth: u64,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Says how many bytes come before the next element.
    pub fn pass_gap(&mut self, bytes: &[u8]) -> usize {
        let is_gap = |byte: &&u8| match byte {
            b'[' => !std::mem::replace(&mut self.in_array, true),
            b']' => std::mem::replace(&mut self.in_array, false),
            _ => matches!(byte, b',' | b' ' | b'\t' | b'\r' | b'\n'),
        };
        bytes.iter().take_while(is_gap).count()
    }

    /// Says after how many bytes the element ends, if it does.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<usize> {
        let end = self.find_end(bytes)?;
        *self = Self { in_array: self.in_array, ..Self::default() };
        Some(end)
    }

    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            if self.in_string {
                // A line break cannot be in a string, so a missing quote spoils no later line.
                self.in_string = byte != b'\n' && (self.is_escaped || byte != b'"');
                self.is_escaped = self.in_string && !self.is_escaped && byte == b'\\';
                continue;
            }
            let has_begun = self.first != 0;
            match byte {
                b',' | b']' | b'\n' | b'{' if has_begun && self.depth == 0 => return Some(at),
                // No key is an object, so this is the next element, and a brace is missing.
                b'{' if self.depth == 1 && self.first == b'{' && self.last != b':' => return Some(at),
                b'}' | b']' if self.depth == 1 => return Some(at + 1),
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b'{' | b'[' => self.depth += 1,
                b'"' => self.in_string = true,
                b' ' | b'\t' | b'\r' | b'\n' => continue,
                _ => {}
            }
            self.last = byte;
            if !has_begun {
                self.first = byte.max(1);
            }
        }
        None
    }
}
