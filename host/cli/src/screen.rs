//! A terminal that is drawn over and over. It changes no mode, so nothing has to be restored after a signal.

use std::{
    env,
    io::{self, IsTerminal},
};

use rustix::termios::tcgetwinsize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::{self, printable};

const TO_TOP: &str = "\x1b[H";
const ERASE_TO_END_OF_LINE: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";

pub struct Screen(());

impl Screen {
    pub fn of_stdout() -> Option<Self> {
        (io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")).then_some(Self(()))
    }

    pub fn draw(&self, lines: &[String]) -> anyhow::Result<()> {
        let size = tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 1);
        let (columns, rows) = size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()));
        // Writing to the last row or column would scroll or wrap.
        let lines = fit(lines, columns - 1, rows - 1).into_iter().map(|line| format!("{line}{ERASE_TO_END_OF_LINE}\n"));
        terminal::print_own(&format!("{TO_TOP}{}{ERASE_BELOW}", String::from_iter(lines)))
    }
}

fn fit(lines: &[String], columns: usize, rows: usize) -> Vec<String> {
    let shown = if lines.len() > rows { rows - 1 } else { lines.len() };
    let rest = (shown < lines.len()).then(|| format!("and {} more lines; --once prints them all", lines.len() - shown));
    let cut = |line: &String| {
        let (line, mut used) = (printable(line), 0);
        if line.width() <= columns {
            return line;
        }
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used < columns
        };
        line.chars().take_while(fits).chain(['…']).collect()
    };
    lines[..shown].iter().chain(&rest).map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_text_and_stay_within_the_screen() {
        let lines = ["嵐嵐嵐嵐嵐嵐", "a\nb", "c", "d"].map(String::from);
        assert_eq!(fit(&lines, 11, 3), ["嵐嵐嵐嵐嵐…", r"a\nb", "and 2 more…"]);
        assert_eq!(fit(&lines, 80, 4).len(), 4);
    }
}
