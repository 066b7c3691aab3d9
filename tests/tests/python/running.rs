use arashi_tests::{Scratch, Server, lines, repository};

/// `bolt` is the keys of the one bolt, which reads standard input.
fn topology(bolt: &str, sink: &str) -> String {
    format!(
        "name: probing
plugins: {{ probes: {:?} }}
spouts: {{ lines: {{ use: stdin }} }}
bolts:
  probe: {{ {bolt} }}
  out: {{ use: {sink}, inputs: [{{ from: probe }}] }}
",
        repository("tests/tests/python/probes")
    )
}

fn evaluating() -> String {
    topology("use: probes/evaluate, inputs: [{ from: lines }], limits: { call-time: 2m }", "stdout")
}

#[test]
#[ignore = "needs Python and PyPI"]
fn modules_and_their_data_load_while_it_runs() {
    let paris = "use('zoneinfo').ZoneInfo('Europe/Paris')";
    let cases = [
        ("use('datetime').datetime.strptime('3 Feb 2030', '%d %b %Y').date()", "2030-02-03"),
        (r"b'\x80\x93'.decode('cp1252') + b'\x97\x92'.decode('shift_jis')", "€“嵐"),
        ("'bücher.example'.encode('idna')", "b'xn--bcher-kva.example'"),
        ("use('decimal').Decimal('0.1') * 3", "0.3"),
        ("use('hashlib').sha256(b'abc').hexdigest()[:8]", "ba7816bf"),
        ("use('urllib.parse').quote('a b')", "a%20b"),
        ("use('uuid').uuid4().version", "4"),
        ("use('xml.etree.ElementTree').fromstring('<a>b</a>').text", "b"),
        (&format!("use('datetime').datetime(2030, 7, 1, tzinfo={paris}).utcoffset()"), "2:00:00"),
        ("use('probes').AT_BUILD", "héllo"),
        ("use('importlib.resources').files('probes').joinpath('greeting.txt').read_text()", "héllo"),
    ];
    let ended = Scratch::new().run(&evaluating()).feed(lines(cases.map(|(expression, _)| expression))).succeeds();
    assert_eq!(ended.rows().texts("line"), cases.map(|(_, value)| value));
}

#[test]
#[ignore = "needs Python and PyPI"]
fn an_exception_costs_one_tuple_and_no_instance() {
    let dir = Scratch::new();
    let cases = [
        ("use('probes.late').fail()", "File \"probes/late.py\", line 5, in fail\n    raise ValueError("),
        (r"'\ud800'", "field `line` of stream `default`: it has a lone surrogate"),
        ("use('sys').exit(4)", "SystemExit: 4"),
        ("(lambda f: f(f))(lambda f: f(f))", "RecursionError"),
        ("use('absent')", "No module named 'absent'"),
    ];
    let input = lines(cases.iter().map(|(expression, _)| *expression).chain(["6 * 7"]));
    let ended = dir.run(&evaluating()).dead_letters().feed(input).exits(3);
    assert_eq!(ended.rows().texts("line"), ["42"]);
    assert_eq!(ended.summary().count("probe", "restarts"), 0);
    let reasons = dir.dead_letters().texts("reason");
    assert_eq!(reasons.len(), cases.len());
    for (reason, (_, part)) in reasons.iter().zip(cases) {
        assert!(reason.contains(part) && !reason.contains("arashi/"), "{reason}");
    }
}

/// The runtime of componentize-py leaks every byte that it hands to the host, unless the build has mended it.
#[test]
#[ignore = "needs Python and PyPI"]
fn one_instance_passes_on_more_than_its_memory() {
    let bolt = "use: probes/churn, inputs: [{ from: lines, grouping: global }], limits: { memory: 48MiB }";
    let input = format!("{}\n", "x".repeat(1000)).repeat(60_000);
    let summary = Scratch::new().run(&topology(bolt, "discard")).feed(input).succeeds().summary();
    assert_eq!(summary.counts("probe", ["emitted", "restarts"]), [60_000, 0]);
}

#[test]
#[ignore = "needs Python and PyPI"]
fn a_server_with_default_limits_takes_it() {
    let server = Server::start();
    let tenant = server.tenant("shop", &[]);
    let yaml = format!(
        "name: sums
plugins: {{ probes: {:?} }}
queries:
  evaluate: {{ timeout: 1m, steps: [{{ map: {{ use: probes/evaluate, fields: [args] }} }}] }}
",
        repository("tests/tests/python/probes")
    );
    tenant.deploy(&yaml).output().succeeds();
    tenant.wait_for_answer("evaluate", "6*7", r#"[["42"]]"#);
}
