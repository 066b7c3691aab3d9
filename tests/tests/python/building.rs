use std::{fs, os::unix::fs::PermissionsExt};

use arashi_tests::Scratch;

fn project(dependencies: &str, source: &str) -> Scratch {
    let dir = Scratch::new();
    dir.write("p/pyproject.toml", format!("[project]\nname = 'p'\nversion = '1'\ndependencies = [{dependencies}]\n"));
    dir.write("p/plugin.py", source);
    dir
}

#[test]
fn a_missing_or_unfit_python_is_named() {
    let dir = project("", "");
    let build = dir.arashi(["build", "p"]).env("PATH", dir.path("bin")).env("ARASHI_CACHE_DIR", dir.path("cache"));
    let pretend = |version: &str, makes_environments: bool| {
        let answer = format!(r#"{{"version":{version},"path":"python3","makes_environments":{makes_environments}}}"#);
        let file = dir.write("bin/python3", format!("#!/bin/sh\necho '{answer}'\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    };
    build.output().exits(1).says(&["needs `python3`", "Python 3.11 or later"]);
    pretend("[3,9]", true);
    build.output().exits(1).says(&["is Python 3.9, which is too old"]);
    pretend("[3,12]", false);
    build.output().exits(1).says(&["python3-venv"]);
}

#[test]
#[ignore = "needs Python and PyPI"]
fn an_error_at_the_top_level_shows_the_authors_lines_alone() {
    let dir = project("", "import arashi\nprint('loading')\nimport helper\n");
    dir.write("p/helper.py", "import arashi\n\nSTARTED = arashi.now()\n");
    let ended = dir.arashi(["build", "p"]).output().exits(1).says(&[
        "loading\n",
        "a module's top level runs when the plugin is built",
        r#"File "plugin.py", line 3, in <module>"#,
        r#"File "helper.py", line 3, in <module>"#,
        "STARTED = arashi.now()",
    ]);
    assert_eq!(ended.logged("File \"").len(), 2, "{ended}");
    assert_eq!(fs::read_dir(dir.path("p")).unwrap().count(), 3, "the build left files in the plugin's folder");
}

#[test]
#[ignore = "needs Python and PyPI"]
fn a_native_dependency_is_refused_by_name() {
    let dir = project("'markupsafe==3.0.3'", "");
    let ended = dir.arashi(["build", "p"]).output().exits(1);
    ended.says(&["native code cannot run in a plugin", r#"pure-fallback = ["MarkupSafe"]"#]);
}
