//! The README's commands and examples do what it shows, and the manual's links lead somewhere.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use arashi_tests::*;

/// In shown output, stands for any number of lines.
const GAP: &str = "...";
/// Commands that change nothing on a server, and so can be repeated.
const LOOKS: [&str; 4] = ["arashi list", "arashi query", "arashi state", "arashi status"];

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    sorted(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()))
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.is_dir() {
        true => files_under(&path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|found| found == extension).then_some(path)),
    };
    entries(folder).into_iter().filter(|path| !path.ends_with("target")).flat_map(below).collect()
}

/// The README's fenced blocks of one language.
fn blocks(language: &str) -> Vec<String> {
    blocks_of("README.md", language)
}

fn blocks_of(page: &str, language: &str) -> Vec<String> {
    let text = read(&repository(page));
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

/// A folder that looks like the repository after `make build`, so that commands leave nothing in the real one.
fn checkout() -> Scratch {
    let dir = Scratch::new();
    // Not all of it: whoever has followed the README has left its data folders there.
    for name in ["Makefile", "plugins", "tests"] {
        symlink(repository(name), dir.path(name)).unwrap();
    }
    fs::create_dir_all(dir.path("target/release")).unwrap();
    symlink(binary(), dir.path("target/release/arashi")).unwrap();
    dir
}

fn shell(dir: &Scratch, command: &str) -> Invocation {
    dir.arashi([""; 0]).in_shell(&format!("PATH=$PWD/target/release:$PATH\n{command}"))
}

fn is_shown_by(printed: &[&str], shown: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [GAP, rest @ ..] => (0..=printed.len()).any(|skipped| is_shown_by(&printed[skipped..], rest)),
        [line, rest @ ..] => printed.first() == Some(line) && is_shown_by(&printed[1..], rest),
    }
}

/// Types the commands of a page's `console` blocks, and checks that each prints what is shown after it.
fn replay(page: &str) {
    let (dir, sessions) = (checkout(), format!("\n{}", blocks_of(page, "console").concat()).replace("\\\n", ""));
    let exchanges = Vec::from_iter(sessions.split("\n$ ").skip(1));
    assert!(!exchanges.is_empty(), "{page} shows no command with its output");
    let mut server: Option<Running> = None;
    for exchange in exchanges {
        let shown = Vec::from_iter(exchange.trim_end().lines());
        let (command, shown) = (shown[0], &shown[1..]);
        if let Some(serve) = command.strip_suffix(" &") {
            // The default port may be someone else's.
            let started = server.insert(shell(&dir, &format!("exec {serve} --listen 127.0.0.1:0")).spawn());
            started.wait_until("the server to be ready", || started.get("/readyz").status == 200);
            continue;
        }
        let url = server.as_ref().map(Running::url).unwrap_or_default();
        let run = || shell(&dir, command).env("ARASHI_URL", &url).output();
        let is_right = |ended: &Ended| is_shown_by(&Vec::from_iter(ended.stdout.lines()), shown);
        let ended = match &server {
            // A person types slowly enough for the topology to have caught up.
            Some(server) if LOOKS.iter().any(|look| command.starts_with(look)) => {
                server.wait_for(&format!("$ {exchange}"), || Some(run()).filter(is_right))
            }
            _ => run(),
        };
        // An example may show dead letters.
        assert!(matches!(ended.exit.code(), Some(0 | 3)), "`{command}` failed{ended}");
        assert!(is_right(&ended), "$ {exchange}{ended}");
    }
}

#[test]
fn its_commands_print_what_it_shows() {
    replay("README.md");
}

#[test]
fn so_do_those_of_the_command_reference() {
    replay("docs/cli.md");
}

#[test]
fn its_other_commands_work() {
    let (dir, commands) = (checkout(), blocks("sh").concat().replace("\\\n", ""));
    assert!(commands.contains("make demo") && commands.contains("make test"), "{commands}");
    for command in commands.lines().filter(|line| !line.starts_with("git clone") && !line.starts_with("cd ")) {
        // This test is itself a part of `make test`.
        let command = command.strip_prefix("make ").map_or(command.into(), |rest| format!("make --dry-run {rest}"));
        shell(&dir, &command).output().succeeds();
    }
}

#[test]
fn its_code_is_that_of_the_example_plugins() {
    for (language, extension) in [("rust", "rs"), ("yaml", "yaml")] {
        let files = Vec::from_iter(files_under(&repository("plugins"), extension).iter().map(|path| read(path)));
        assert!(!blocks(language).is_empty(), "the README shows no {language}");
        for block in blocks(language) {
            assert!(files.iter().any(|file| file.contains(&block)), "no file under plugins/ has this:\n{block}");
        }
    }
}

fn prose_of(page: &Path) -> String {
    read(page).split("```").step_by(2).collect()
}

/// The names that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let slug = |title: &str| {
        let kept = title.trim().chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    prose_of(page).lines().filter(|line| line.starts_with('#')).map(|line| slug(line.trim_matches('#'))).collect()
}

#[test]
fn links_lead_somewhere_and_the_readme_leads_to_every_page() {
    let (readme, pages) = (repository("README.md"), files_under(&repository("docs"), "md"));
    let (mut broken, mut listed) = (Vec::new(), Vec::new());
    for page in pages.iter().chain([&readme]) {
        let prose = prose_of(page);
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|name| name == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
            listed.extend((*page == readme).then_some(target));
        }
    }
    assert_eq!(broken, [""; 0], "broken links");
    let unlisted = Vec::from_iter(pages.iter().filter(|page| !listed.contains(page)));
    assert!(unlisted.is_empty(), "the README has no link to {unlisted:?}");
}
