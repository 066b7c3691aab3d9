//! Reads an export back. It comes from a tenant, so nothing in it is trusted.

use std::{
    fmt::Display,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    mem,
    sync::Arc,
};

use arashi_model::{Charge, Fault, MemoryBudget, Record};
use xxhash_rust::xxh3::Xxh3;

use super::{CHECKSUM_BYTES, FORMAT, LENGTHS_BYTES, STAMP_PREFIX, check::Checker};

const MAX_STAMP_BYTES: u64 = 64;

/// The value here, in a table's block, and as that block is encoded.
const COPIES_OF_A_VALUE: usize = 3;

pub struct Import<R> {
    input: BufReader<R>,
    checksum: Box<Xxh3>,
    checker: Checker,
    entry: Record,
    last_key: Vec<u8>,
    count: u64,
    memory: Charge,
}

impl<R: Read> Import<R> {
    pub fn new(input: R, memory: Arc<MemoryBudget>) -> Result<Self, Fault> {
        let (mut input, mut stamp) = (BufReader::new(input), Vec::new());
        input.by_ref().take(MAX_STAMP_BYTES).read_until(b'\n', &mut stamp).map_err(unreadable)?;
        let format = str::from_utf8(&stamp).ok().and_then(|it| it.strip_prefix(STAMP_PREFIX)?.trim_end().parse().ok());
        match format {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => {
                return Err(Fault::invalid(format!(
                    "the backup's state has format {newer}, which is newer than format {FORMAT} of this version; \
                     restore it on a newer arashi"
                )));
            }
            _ => return Err(damaged("it does not start as an arashi store does")),
        }
        let (mut checksum, memory) = (Box::<Xxh3>::default(), Charge::new(memory));
        checksum.update(&stamp);
        let (checker, entry, last_key) = Default::default();
        Ok(Self { input, checksum, checker, entry, last_key, count: 0, memory })
    }

    /// Keys rise. It gives `None` only once the checksum has shown that all of them were as exported.
    pub fn next_entry(&mut self) -> Result<Option<&Record>, Fault> {
        let mut lengths = [0; LENGTHS_BYTES];
        self.input.read_exact(&mut lengths).map_err(unreadable)?;
        self.checksum.update(&lengths);
        let [a, b, value_length @ ..] = lengths;
        let (key_length, value_length) = (u16::from_be_bytes([a, b]), u32::from_be_bytes(value_length) as usize);
        if key_length == 0 && value_length == 0 {
            return self.expect_end().map(|()| None);
        }
        self.count += 1;
        let (number, (key, value)) = (self.count, &mut self.entry);
        let refuse = |cause| damaged(format_args!("entry {number} {cause}"));
        mem::swap(key, &mut self.last_key);
        read(&mut self.input, &mut self.checksum, key_length.into(), key)?;
        if *key <= self.last_key {
            return Err(refuse("is out of order"));
        }
        self.checker.check_length(key, value_length).map_err(refuse)?;
        if value_length > value.capacity() {
            self.memory.try_set(COPIES_OF_A_VALUE * value_length)?;
        }
        read(&mut self.input, &mut self.checksum, value_length, value)?;
        self.checker.check(key, value).map_err(refuse)?;
        Ok(Some(&self.entry))
    }

    fn expect_end(&mut self) -> Result<(), Fault> {
        let mut checksum = [0; CHECKSUM_BYTES];
        self.input.read_exact(&mut checksum).map_err(unreadable)?;
        if checksum != self.checksum.digest().to_be_bytes() {
            return Err(damaged("it does not match its checksum"));
        }
        if !self.input.fill_buf().map_err(unreadable)?.is_empty() {
            return Err(damaged("it goes on after its end"));
        }
        Ok(())
    }
}

/// The buffer grows as bytes arrive, whatever length was claimed.
fn read(input: &mut impl Read, checksum: &mut Xxh3, length: usize, buffer: &mut Vec<u8>) -> Result<(), Fault> {
    buffer.clear();
    if input.take(length as u64).read_to_end(buffer).map_err(unreadable)? < length {
        return Err(unreadable(ErrorKind::UnexpectedEof.into()));
    }
    checksum.update(buffer);
    Ok(())
}

fn unreadable(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::UnexpectedEof => damaged("it is cut short"),
        _ => Fault::invalid(format!("cannot read the backup's state: {error}")),
    }
}

fn damaged(cause: impl Display) -> Fault {
    Fault::invalid(format!("the backup's state is damaged: {cause}; use another backup"))
}
