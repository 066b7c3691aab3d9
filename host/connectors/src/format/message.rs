//! Reads a message that is whole, such as a Kafka value or an HTTP body, as a small file of its own.

use super::{
    Layout, Name, Progress, Rejected, Rows,
    document::{Bounds, Document, Outcome},
    json::Refusal,
};

/// A message of tiny records may become far more than its own size in nulls or reasons.
const MAX_CELLS: usize = 4 << 20;
const MAX_REJECTS: usize = 1 << 16;
const RECORDS_AT_ONCE: usize = 1024;

impl Rows {
    /// Adds a row for each good record of the message, and says how many.
    pub fn push_message(&mut self, payload: Option<&[u8]>, mut reject: impl FnMut(Rejected)) -> usize {
        let before = self.len();
        match self.push_single(payload) {
            Some(Ok(_)) => {}
            Some(Err(reason)) => reject(Rejected::whole(payload.unwrap_or_default(), reason)),
            None => self.push_records(payload.unwrap_or_default(), &mut reject),
        }
        self.len() - before
    }

    /// Most messages are one record, and need no framing. Gives `None` for the others.
    #[inline]
    fn push_single(&mut self, payload: Option<&[u8]>) -> Option<Result<bool, String>> {
        let name = self.format.name;
        let Some(payload) = payload else {
            return Some(match self.format.fields.iter().find(|field| !field.nullable) {
                Some(field) => Err(format!("the message has no value, and field `{}` cannot be null", field.name)),
                None => Ok(self.push_plain(None)),
            });
        };
        if payload.len() > self.format.max_record_bytes {
            return None;
        }
        if name == Name::Bytes {
            return Some(Ok(self.push_plain(Some(payload))));
        }
        let text = simdutf8::basic::from_utf8(payload).ok()?;
        if name == Name::Lines {
            return memchr::memchr2(b'\n', b'\r', payload).is_none().then(|| Ok(self.push_plain(Some(payload))));
        }
        if text.trim_start().is_empty() {
            return Some(Err("the message is empty".to_owned()));
        }
        let layout = self.format.layout.clone();
        let Layout::Objects(shape) = &*layout else { return None };
        match self.push_object(shape, text, name == Name::Json) {
            Err(Refusal::Syntax) if name == Name::Json || text.trim_end().contains('\n') => None,
            pushed => Some(pushed.map_err(|refusal| refusal.explain(text, name))),
        }
    }

    fn push_records(&mut self, payload: &[u8], reject: &mut impl FnMut(Rejected)) {
        let (mut document, mut rest) = (Document::new(&self.format, Progress::default()), payload);
        let (max_rows, mut rejects) = (self.len() + MAX_CELLS / self.format.fields.len(), 0);
        while self.len() < max_rows && rejects < MAX_REJECTS {
            let records = RECORDS_AT_ONCE.min(max_rows - self.len()).min(MAX_REJECTS - rejects);
            let pass = document.read(rest, true, Bounds { records, bytes: usize::MAX }, self, |outcome| {
                if let Outcome::Rejected(rejected) = outcome {
                    rejects += 1;
                    reject(rejected);
                }
            });
            match pass {
                Ok(pass) if pass.ran_dry => return,
                Ok(pass) => rest = &rest[pass.bytes..],
                Err(cause) => return reject(Rejected::whole(payload, format!("the message {cause}"))),
            }
        }
        if !rest.is_empty() {
            let reason = format!(
                "a message may have {MAX_CELLS} values and {MAX_REJECTS} bad records at most, so it was not read \
                 from here on; send smaller ones"
            );
            reject(Rejected { line: Some(document.framer.progress().line()), ..Rejected::whole(rest, reason) });
        }
    }
}
