//! `login`, and how a command finds its server and token.

use std::{fs, os::unix::fs::PermissionsExt};

use arashi_tests::*;

const ADMIN_TOKEN: &str = "server/admin.token";
const SAVED: &str = "config/login.json";

/// With nothing about a server in its environment.
fn bare(server: &Server, command: &str) -> Invocation {
    server.dir().arashi(command.split(' '))
}

fn log_in(server: &Server) -> Invocation {
    bare(server, &format!("login {}", server.url()))
}

#[test]
fn a_login_is_private_and_lasts_until_logout() {
    let server = Server::start();
    let ended = log_in(&server).args(["--token-file", ADMIN_TOKEN]).in_shell(r#"umask 0; "$@""#).output().succeeds();
    assert!(ended.stdout.contains("tenant default") && ended.stdout.contains("server-admin"), "{ended}");
    assert!(!ended.to_string().contains(&server.token), "{ended}");
    let mode = |path| fs::metadata(server.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("config"), mode(SAVED)), (0o700, 0o600));

    bare(&server, "list").output().succeeds().says(&["there are no topologies"]);
    assert_eq!(bare(&server, "logout --json").output().succeeds().json(), json!({ "removed": true }));
    bare(&server, &format!("list --url {}", server.url())).output().exits(2).says(&["no token", "arashi login"]);
    assert_eq!(bare(&server, "logout").output().succeeds().stdout, "there was no saved login\n");
}

#[test]
fn a_token_is_read_as_editors_save_it() {
    let server = Server::start();
    let token = &server.token;
    for text in [token.clone(), format!("\u{feff}{token}\r\n"), format!("  {token} \n\n")] {
        log_in(&server).feed(text).succeeds();
    }
    let utf16 = Vec::from_iter(format!("\u{feff}{token}").encode_utf16().flat_map(u16::to_le_bytes));
    log_in(&server).feed(utf16).exits(2).says(&["UTF-8"]);
    log_in(&server).output().exits(2).says(&["empty", "--token-file"]);
    log_in(&server).feed(format!("{token}\nHost: other")).exits(2).says(&["single word"]);
    log_in(&server).args(["--token-file", "missing"]).output().exits(2).says(&["cannot read missing"]);
    log_in(&server).args(["--token", token]).output().exits(2);
}

#[test]
fn a_wrong_token_is_named_by_where_it_came_from_and_not_saved() {
    let server = Server::start();
    log_in(&server).feed("wrong").exits(1).says(&["does not accept the token from stdin"]);
    assert!(!server.path(SAVED).exists());
    server.with_token("wrong").arashi(["list"]).output().exits(1).says(&["does not accept the token in ARASHI_TOKEN"]);

    log_in(&server).feed(server.ok(["token", "create", "ci", "--role", "read"])).succeeds();
    server.ok(["token", "revoke", "ci"]);
    bare(&server, "list").output().exits(1).says(&["the token that `arashi login` saved"]);
}

#[test]
fn flags_come_before_the_environment_and_that_before_the_login() {
    let server = Server::start();
    let [one, ..] = ["one", "two", "three"].map(|name| server.tenant(name, &[]));
    log_in(&server).args(["--tenant", "two"]).feed(&server.token).succeeds();
    let show = || bare(&server, "tenant show --json");
    let name = |show: Invocation| show.output().succeeds().json()["name"].clone();
    assert_eq!(name(show()), "two");
    assert_eq!(name(show().env("ARASHI_TENANT", "three")), "three");
    assert_eq!(name(show().env("ARASHI_TENANT", "three").args(["--tenant", "default"])), "default");
    // The saved tenant goes with the saved token.
    assert_eq!(name(show().env("ARASHI_TOKEN", &one.token)), "one");
}

#[test]
fn a_damaged_login_is_replaced_by_logging_in() {
    let server = Server::start();
    server.write(SAVED, "{");
    bare(&server, &format!("list --url {}", server.url())).output().exits(1).says(&["login.json", "arashi login"]);
    log_in(&server).feed(&server.token).succeeds();
    bare(&server, "list").output().succeeds();
}

#[test]
fn a_bad_url_is_refused_without_repeating_it() {
    let scratch = Scratch::new();
    for url in ["127.0.0.1:1", "ftp://127.0.0.1:1", "http://me:hunter2@127.0.0.1:1"] {
        let ended = scratch.arashi(["list"]).env("ARASHI_URL", url).output().exits(2).says(&["ARASHI_URL"]);
        assert!(!ended.stderr.contains("hunter2"), "{ended}");
    }
}

#[test]
fn a_private_certificate_is_trusted_only_when_it_is_given() {
    let scratch = Scratch::new();
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    scratch.write("cert.pem", own.cert.pem());
    scratch.write("key.pem", own.signing_key.serialize_pem());
    scratch.write("windows.pem", format!("\u{feff}{}", own.cert.pem().replace('\n', "\r\n")));
    scratch.write("other.pem", other.cert.pem());
    let serve = "serve --data-dir server --tls-cert cert.pem --tls-key key.pem";
    let server = scratch.arashi(serve.split(' ')).listen().spawn();
    let url = server.wait_for("its address", || {
        let log = server.stderr();
        Some(log[log.find("https://")?..].split_once(char::is_whitespace)?.0.to_owned())
    });

    let log_in = |url: &str| scratch.arashi(["login", url, "--token-file", ADMIN_TOKEN]);
    log_in(&url).output().exits(1).says(&["cannot trust", "--ca-file"]);
    log_in(&url).args(["--ca-file", "other.pem"]).output().exits(1).says(&["cannot trust"]);
    log_in(&url).args(["--ca-file", "key.pem"]).output().exits(2).says(&["key.pem has no PEM certificate"]);
    log_in(&url.replace("https", "http")).output().exits(1).says(&["https://"]);
    log_in(&url).args(["--ca-file", "windows.pem"]).output().succeeds();
    scratch.arashi(["tenant", "list"]).in_shell(r#"cd server && "$@""#).output().succeeds();
}

#[test]
fn every_command_has_examples_and_is_completed() {
    let scratch = Scratch::new();
    let help = scratch.arashi(["--help"]).output().succeeds().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = Vec::from_iter(commands.filter(|name| !name.is_empty() && *name != "help"));
    assert!(commands.contains(&"dead-letters"), "{help}");
    let manual = fs::read_to_string(repository("docs/cli.md")).unwrap();
    for command in &commands {
        let help = scratch.arashi([command, "--help"]).output().succeeds().stdout;
        assert!(help.split_once("Examples:").is_some_and(|(_, examples)| examples.contains(command)), "{help}");
        assert!(manual.contains(&format!("`arashi {command}")), "docs/cli.md leaves out `{command}`");
    }

    let complete =
        r#"source <("$@"); COMP_WORDS=(arashi ""); COMP_CWORD=1; _arashi arashi "" arashi; echo ${COMPREPLY[@]}"#;
    let offered = scratch.arashi(["completions", "bash"]).in_shell(complete).output().succeeds().stdout;
    let offered = offered.split_whitespace().filter(|word| !word.starts_with('-') && *word != "help");
    assert_eq!(sorted(offered), sorted(commands));
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(scratch.arashi(["completions", shell]).output().succeeds().stdout.contains("dead-letters"));
    }
}
