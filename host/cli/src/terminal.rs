//! The one way to stdout and stderr.
//!
//! Much of what is shown comes from files, plugins and data, so every character that a terminal would
//! act on is spelled out, and on stderr secrets are masked. A stream that has been closed is no error: its reader
//! has seen enough.

use std::{
    env,
    fmt::Write as _,
    io::{self, ErrorKind, IsTerminal, Write},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use anyhow::Context;
use arashi_server::{mask_secrets, mask_secrets_in_json};

const ERASE_LINE: &str = "\r\x1b[K";

/// Changed only under stderr's lock.
static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);
static TURNS: AtomicUsize = AtomicUsize::new(0);
static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Writes one line to stderr, whatever the text holds.
pub fn say(line: &str) {
    write_stderr(&(printable(&mask_secrets(line)) + "\n"), false);
}

/// As [`say`], for text whose line breaks are meant.
pub fn say_lines(text: &str) {
    write_stderr(&printable_lines(&mask_secrets(text)), false);
}

pub fn say_json(json: &str) {
    write_stderr(&json_line(&mask_secrets_in_json(json)), false);
}

/// While a build holds one, a run's line of progress keeps out of the way of what its tools write.
pub struct Turn(());

impl Turn {
    pub fn take() -> Self {
        TURNS.fetch_add(1, Ordering::SeqCst);
        hide_progress();
        Self(())
    }

    pub fn is_taken() -> bool {
        TURNS.load(Ordering::SeqCst) > 0
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TURNS.fetch_sub(1, Ordering::SeqCst);
    }
}

pub fn can_redraw() -> bool {
    io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The columns that a line of progress may fill.
pub fn width() -> usize {
    let columns = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| usize::from(size.ws_col));
    if columns == 0 { 79 } else { columns - 1 }
}

/// Shows a line until anything else is said. It must fit the terminal's width.
pub fn show_progress(line: &str) {
    write_stderr(&(printable(&mask_secrets(line)) + "\r"), true);
}

pub fn hide_progress() {
    write_stderr("", false);
}

pub fn print_lines(text: &str) -> anyhow::Result<()> {
    write_stdout(&printable_lines(text))
}

/// Each of them stays one line, whatever it holds.
pub fn print(lines: &[String]) -> anyhow::Result<()> {
    write_stdout(&String::from_iter(lines.iter().map(|line| printable(line) + "\n")))
}

/// For text that is all the program's own.
pub fn print_own(text: &str) -> anyhow::Result<()> {
    write_stdout(text)
}

/// Whether stdout has been found closed, as `head` closes it.
pub fn reader_has_left() -> bool {
    READER_HAS_LEFT.load(Ordering::Relaxed)
}

pub fn print_json(json: &str) -> anyhow::Result<()> {
    write_stdout(&json_line(json))
}

fn write_stderr(text: &str, is_progress: bool) {
    let mut stderr = io::stderr().lock();
    let erase = if SHOWS_PROGRESS.swap(is_progress, Ordering::Relaxed) { ERASE_LINE } else { "" };
    // There is nowhere left to report a failure.
    let _ = stderr.write_all(format!("{erase}{text}").as_bytes());
}

fn write_stdout(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            READER_HAS_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.context("cannot write to stdout"),
    }
}

/// Controls, and the marks that reorder or break the text around them.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_active(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line) + "\n").collect()
}

/// JSON leaves the active characters beyond U+001F as they are. They occur only in strings, where an
/// escape means the same.
fn json_line(json: &str) -> String {
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character > ' ' && is_active(character) {
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "嵐 \x1b[2J\r\n\u{9b}\u{202e}\x7f";

    #[test]
    fn active_characters_are_spelled_out() {
        assert_eq!(printable(TEXT), r"嵐 \u{1b}[2J\r\n\u{9b}\u{202e}\u{7f}");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let line = json_line(&serde_json::to_string(TEXT).unwrap());
        assert!(!line.trim_end().contains(is_active), "{line:?}");
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), TEXT);
    }
}
