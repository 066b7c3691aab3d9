//! A key as compact JSON spells it, `"key":`, ready to be compared in one step.

pub struct Spelling {
    bytes: Vec<u8>,
    /// Its first 16 bytes, and a mask of as many as it has.
    start: u128,
    mask: u128,
}

impl Spelling {
    pub fn of(key: &str) -> Self {
        let bytes = format!("{}:", serde_json::Value::from(key)).into_bytes();
        let start = bytes.iter().take(16).rev().fold(0, |start, &byte| start << 8 | u128::from(byte));
        Self { start, mask: u128::MAX >> (8 * 16_usize.saturating_sub(bytes.len())), bytes }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn starts(&self, json: &[u8]) -> bool {
        match json.first_chunk() {
            Some(&chunk) if self.len() <= 16 => u128::from_le_bytes(chunk) & self.mask == self.start,
            _ => json.starts_with(&self.bytes),
        }
    }
}
