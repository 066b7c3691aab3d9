//! Follows `docs/tutorial.md`: types its commands, makes its edits, and expects what it shows.

use std::{fs, os::unix::fs::symlink};

use arashi_tests::*;

use crate::edit;

/// In shown output, stands for any number of lines.
const GAP: &str = "...";

struct Reader {
    dir: Scratch,
    folder: String,
    server: Option<Running>,
    watched: Option<Running>,
}

fn is_shown_by(printed: &[&str], shown: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [GAP, rest @ ..] => (0..=printed.len()).any(|skipped| is_shown_by(&printed[skipped..], rest)),
        [line, rest @ ..] => printed.first() == Some(line) && is_shown_by(&printed[1..], rest),
    }
}

impl Reader {
    fn shell(&self, command: &str) -> Invocation {
        let url = self.server.as_ref().map(Running::url).unwrap_or_default();
        let script = format!("PATH=$PWD/bin:$PATH\ncd ./{}\n{command}", self.folder);
        self.dir.arashi([""; 0]).env("ARASHI_URL", url).in_shell(&script)
    }

    fn type_in(&mut self, command: &str, shown: &[&str]) {
        if let Some(watched) = self.watched.take() {
            watched.stop(Signal::INT).succeeds();
        }
        if let Some(folder) = command.strip_prefix("cd ") {
            self.folder = folder.to_owned();
        } else if let Some(serve) = command.strip_suffix(" &") {
            // The default port may be someone else's.
            let server = self.shell(&format!("exec {serve} --listen 127.0.0.1:0")).spawn();
            server.wait_until("the server to be ready", || server.get("/readyz").status == 200);
            self.server = Some(server);
        } else if command.ends_with("--watch") {
            self.watched = Some(self.shell(&format!("exec {command}")).spawn());
            self.expect_from_watched(shown);
        } else {
            let run = || self.shell(command).output();
            let is_right = |ended: &Ended| is_shown_by(&Vec::from_iter(ended.stdout.lines()), shown);
            let ended = match &self.server {
                // A person types slowly enough for the topology to have caught up.
                Some(server) if command.starts_with("arashi query") || command.starts_with("arashi state") => {
                    server.wait_for(&format!("`{command}` to print {shown:?}"), || Some(run()).filter(is_right))
                }
                _ => run(),
            };
            assert!(is_right(&ended), "`{command}` should print {shown:#?}{ended}");
            ended.exits(shown.iter().any(|line| line.starts_with("FAILED")).into());
        }
    }

    fn expect_from_watched(&self, shown: &[&str]) {
        let watched = self.watched.as_ref().expect("a run is being watched");
        watched.wait_until(&format!("{shown:#?}"), || Vec::from_iter(watched.stdout().lines()).ends_with(shown));
    }

    fn apply(&self, diff: &str) {
        let (file, changes) =
            diff.strip_prefix("--- ").and_then(|rest| rest.split_once('\n')).expect("it names a file");
        let without = |mark| {
            String::from_iter(changes.split_inclusive('\n').filter(|it| !it.starts_with(mark)).map(|it| &it[1..]))
        };
        edit(&self.dir, &format!("{}/{file}", self.folder), &without('+'), &without('-'));
    }
}

#[test]
#[ignore = "needs crates from the registry, and a minute to compile them"]
fn it_goes_as_it_says() {
    let mut reader = Reader { dir: Scratch::new(), folder: String::new(), server: None, watched: None };
    fs::create_dir(reader.dir.path("bin")).unwrap();
    symlink(binary(), reader.dir.path("bin/arashi")).unwrap();
    let page = fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("console", session) => {
                for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                    let lines = Vec::from_iter(exchange.trim_end().lines());
                    reader.type_in(lines[0], &lines[1..]);
                }
            }
            ("diff", diff) => reader.apply(diff),
            ("json", rows) => reader.expect_from_watched(&Vec::from_iter(rows.lines())),
            ("yaml", part) => {
                assert!(reader.dir.read(&format!("{}/topology.yaml", reader.folder)).contains(part), "{part}")
            }
            // Installing, which `tests/install` does.
            ("sh", _) => {}
            (language, _) => panic!("nothing checks a block of {language:?}"),
        }
    }
    assert!(reader.server.is_some(), "the tutorial does not get as far as a server");
}
