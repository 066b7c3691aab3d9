//! Short texts from a file or from stdin. Tokens and secrets come this way, because any user of a machine can
//! read a command's arguments, and a shell keeps them.

use std::{
    fs::File,
    io::{self, BufRead, IsTerminal, Read},
    path::Path,
};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::{exit::Failure, terminal};

const MAX_BYTES: usize = 1 << 20;

pub fn read_file(path: &Path) -> Result<String, Failure> {
    decode(&path.to_string_lossy(), File::open(path).and_then(read_all))
}

/// From `file` if there is one, else from stdin. A terminal is asked for one line, which it does not show.
pub fn read_hidden(file: Option<&Path>, prompt: &str) -> Result<String, Failure> {
    match file {
        Some(path) => read_file(path),
        None if io::stdin().is_terminal() => decode("the terminal", ask(prompt)),
        None => decode("stdin", read_all(io::stdin())),
    }
}

fn read_all(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn ask(prompt: &str) -> io::Result<Vec<u8>> {
    let before = tcgetattr(io::stdin())?;
    let mut silent = before.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    tcsetattr(io::stdin(), OptionalActions::Now, &silent)?;
    terminal::say(&format!("Type or paste {prompt}, then press Enter. It is not shown."));
    let mut line = Vec::new();
    let read = io::stdin().lock().take(MAX_BYTES as u64 + 1).read_until(b'\n', &mut line);
    tcsetattr(io::stdin(), OptionalActions::Now, &before)?;
    read.map(|_| line)
}

/// Leaves out what an editor or `echo` adds: a byte-order mark, and the last line break.
fn decode(source: &str, bytes: io::Result<Vec<u8>>) -> Result<String, Failure> {
    let bytes = bytes.map_err(|error| Failure::usage(format!("cannot read {source}: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Failure::usage(format!("{source} has more than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Failure::usage(format!("{source} is not UTF-8 text; save it as UTF-8")))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Ok(text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(text).to_owned())
}
