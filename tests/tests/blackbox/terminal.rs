//! What a run shows on a real terminal, and what users' text cannot do to one.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{FromRawFd, OwnedFd},
    ptr::null_mut,
    sync::{Arc, Mutex},
    thread,
};

use arashi_tests::*;
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize, ttyname};

const ERASE_LINE: &str = "\r\x1b[K";

fn copy_to(sink: &str) -> String {
    let bolts = format!("bolts: {{ out: {{ use: {sink}, inputs: [{{ from: lines }}] }} }}");
    format!("name: copy\nspouts: {{ lines: {{ use: stdin }} }}\n{bolts}")
}

/// A pseudo-terminal, and all that has been written to it.
struct Terminal {
    device: OwnedFd,
    keyboard: File,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn new(columns: u16) -> Self {
        let (mut screen, device) = open_pair();
        tcsetwinsize(&device, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let written = Arc::new(Mutex::new(Vec::new()));
        let (shared, keyboard) = (written.clone(), screen.try_clone().unwrap());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { device, keyboard, written }
    }

    fn path(&self) -> String {
        ttyname(&self.device, Vec::new()).unwrap().into_string().unwrap()
    }

    /// Runs with stdout and stderr on the terminal.
    fn spawn(&self, invocation: Invocation, term: &str) -> Running {
        let device = self.path();
        // The harness takes the end of its pipes for the end of the process, so they stay open.
        invocation.env("TERM", term).in_shell(&format!(r#"exec "$@" 3>&1 4>&2 >{device} 2>&1"#)).spawn()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    /// Ends the run's input, and gives all that it wrote up to the last line of its summary.
    fn finish(&self, running: Running) -> String {
        running.finish().succeeds();
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
        while !self.text().contains("finished in") {
            assert!(std::time::Instant::now() < deadline, "no summary in {:?}", self.text());
            thread::yield_now();
        }
        self.text()
    }
}

#[expect(unsafe_code, reason = "the standard library cannot open a pseudo-terminal")]
fn open_pair() -> (File, OwnedFd) {
    let (mut screen, mut device) = (0, 0);
    // SAFETY: both pointers are to live integers, and the name, settings and size may be null.
    let status = unsafe { libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), null_mut()) };
    assert_eq!(status, 0, "cannot open a pseudo-terminal: {}", io::Error::last_os_error());
    // SAFETY: both were just opened, and nothing else owns them.
    unsafe { (File::from_raw_fd(screen), OwnedFd::from_raw_fd(device)) }
}

#[test]
fn progress_is_one_line_that_fits_and_is_erased_at_the_end() {
    let (scratch, terminal) = (Scratch::new(), Terminal::new(24));
    let running = terminal.spawn(scratch.on_yaml("run", &copy_to("discard")), "xterm");
    for (more, shown) in [(1500, "read 1,500 ("), (1, "read 1,501 (")] {
        running.send(lines(0..more));
        running.wait_until(shown, || terminal.text().contains(shown));
    }
    let text = terminal.finish(running);
    let pieces: Vec<_> = text.split(ERASE_LINE).collect();
    let [_, redrawn @ .., summary] = &pieces[..] else { panic!("nothing was erased in {text:?}") };
    assert!(!redrawn.is_empty(), "{text:?}");
    assert!(redrawn.iter().all(|line| !line.contains('\n') && line.trim_end().len() < 24), "{text:?}");
    assert!(summary.starts_with("component "), "{text:?}");
}

#[test]
fn a_dumb_terminal_gets_no_progress() {
    let (scratch, terminal) = (Scratch::new(), Terminal::new(80));
    let running = terminal.spawn(scratch.on_yaml("run", &copy_to("discard")).args(["--for", "1s"]), "dumb");
    running.wait_until("the summary", || terminal.text().contains("drained after"));
    assert!(!terminal.text().contains('\x1b'), "{:?}", terminal.text());
}

#[test]
fn results_on_a_terminal_stay_text() {
    for sink in ["stdout", "stdout, config: { format: lines }"] {
        let (scratch, terminal) = (Scratch::new(), Terminal::new(80));
        let running = terminal.spawn(scratch.on_yaml("run", &copy_to(sink)), "xterm");
        running.send("before\x1b[2J\x07\u{9b}after\n");
        let text = terminal.finish(running).replace(ERASE_LINE, "");
        assert!(text.contains("before") && !text.contains(['\x1b', '\x07', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn errors_logs_and_answers_stay_text() {
    const TEXT: &str = "before\x1b[2J\u{9b}\u{202e}\rafter";
    let scratch = Scratch::new();
    let echo = "name: echo\nqueries: { echo: { steps: [{ project: [args] }] } }";
    let panics = std::fs::read_to_string(topology("faulty")).unwrap().replace("when: boom", r#"when: "${when}""#);
    let panics = || scratch.on_yaml("run", &panics).set("guarantee", "exactly-once").set("action", "panic");
    for ended in [
        scratch.arashi(["run", TEXT]).output().exits(2),
        scratch.arashi(["run", "a.yaml", "--for", TEXT]).output().exits(2),
        scratch.on_yaml("validate", "name: ${name}").set("name", TEXT).output().exits(2),
        scratch.run(echo).args(["--query", &format!("{TEXT}=")]).output().exits(2),
        scratch.run(echo).args(["--query", &format!("echo={TEXT}")]).output().succeeds(),
        panics().set("when", TEXT).feed(TEXT).exits(3),
        panics().set("when", TEXT).args(["--json"]).feed(TEXT).exits(3),
    ] {
        let text = ended.stdout + &ended.stderr;
        assert!(text.contains("before") && !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
    }
}

#[test]
fn a_token_that_is_typed_is_not_shown() {
    let (server, mut terminal) = (Server::start(), Terminal::new(80));
    let login = server.arashi(["login"]).in_shell(&format!(r#"exec "$@" <{0} >{0}"#, terminal.path())).spawn();
    login.wait_for_log("Type or paste the token");
    writeln!(terminal.keyboard, "{}", server.token).unwrap();
    login.wait().succeeds();
    server.wait_until("the greeting", || terminal.text().contains("logged in"));
    assert!(!terminal.text().contains(&server.token), "{:?}", terminal.text());
    assert!(tcgetattr(&terminal.device).unwrap().local_modes.contains(LocalModes::ECHO));
}

#[test]
fn top_redraws_within_the_screen_and_shows_a_plugins_words_as_text() {
    let yaml = r#"
name: stuck
plugins: { probes: "${fixtures}/probes" }
spouts: { lines: { use: fixed-batch, config: { fields: { line: text }, rows: [["\e[2J"]] } } }
bolts: { call: { use: probes/stumble, config: { aliases: { "\e[2J": unavailable } }, inputs: [{ from: lines }] } }
"#;
    let (server, terminal) = (Server::start_on_fixed_port(), Terminal::new(60));
    server.deploy(yaml).output().succeeds();
    server.wait_for_status("stuck", "its wait", |status| status.waiting().contains("stumbled"));
    let top = terminal.spawn(server.arashi(["top", "stuck"]), "xterm");
    server.wait_until("a second frame", || terminal.text().matches("\x1b[J").count() >= 2);
    let text = ["\x1b[H", "\x1b[K", "\x1b[J", "\r"].iter().fold(terminal.text(), |text, own| text.replace(own, ""));
    assert!(text.contains("waiting: call: stumbled on ") && !text.contains('\x1b'), "{text:?}");
    assert!(text.lines().all(|line| line.chars().count() < 60), "{text}");

    server.kill();
    top.wait_until("a notice", || terminal.text().contains("out of date: "));
    server.start_again();
    top.wait_until("a fresh frame", || {
        terminal.text().rsplit("\x1b[H").next().is_some_and(|it| it.starts_with("stuck"))
    });
}
