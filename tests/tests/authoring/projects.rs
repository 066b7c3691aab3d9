//! What `arashi new` and `arashi update-sdk` write. Nothing is built here.

use std::{fs, os::unix::fs::symlink, path::Path};

use arashi_tests::*;

fn files_under(folder: &Path) -> Vec<String> {
    let below = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => files_under(&entry.path()).iter().map(|it| format!("{name}/{it}")).collect(),
            kind if kind.is_file() => vec![name],
            _ => panic!("{} is a link", entry.path().display()),
        }
    };
    sorted(fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap())))
}

#[test]
fn a_project_is_whole_and_points_at_nothing_outside_it() {
    let dir = Scratch::new();
    for (language, manifest) in [("rust", "Cargo.toml"), ("python", "pyproject.toml"), ("js", "package.json")] {
        dir.arashi(["new", language, "--lang", language]).output().succeeds();
        let files = files_under(&dir.path(language));
        for file in [manifest, ".gitignore", "README.md", "sample.txt", "topology.yaml", "topology.test.yaml"] {
            assert!(files.iter().any(|found| found == file), "{language} has no {file}: {files:?}");
        }
        for file in files_under(&repository("wit")) {
            let original = fs::read_to_string(repository("wit").join(&file)).unwrap();
            assert_eq!(dir.read(&format!("{language}/arashi-sdk/wit/{file}")), original);
        }
        for file in &files {
            let text = dir.read(&format!("{language}/{file}"));
            assert!(file.starts_with("arashi-sdk/") || !text.contains("{{name}}"), "{file} has a placeholder");
            assert!(!text.contains(repository("").to_str().unwrap()), "{file} names the checkout");
            assert!(
                !file.contains("__pycache__") && !file.contains("node_modules") && !file.ends_with(".in"),
                "{file}"
            );
        }
        let topology = dir.read(&format!("{language}/topology.yaml"));
        let schema = topology.lines().next().unwrap().split_once("$schema=").unwrap().1;
        let schema: Value = serde_json::from_str(&dir.read(&format!("{language}/{schema}"))).unwrap();
        assert_eq!(schema, dir.arashi(["schema"]).output().succeeds().json());
    }
}

#[test]
fn any_folder_gives_a_usable_name() {
    let dir = Scratch::new();
    for (folder, name) in [("deep/er/It's Mine!", "it-s-mine"), ("嵐", "plugin"), ("1st/", "plugin-1st")] {
        let ended = dir.arashi(["new", folder]).output().succeeds();
        assert!(dir.read(&format!("{folder}/topology.yaml")).contains(&format!("\nname: {name}\n")), "{ended}");
        let cd = ended.stderr.lines().find(|line| line.starts_with("  cd ")).unwrap();
        dir.arashi([""; 0]).in_shell(&format!("{cd} && test -f topology.yaml")).output().succeeds();
    }
    dir.write("Cloned/.git/HEAD", "");
    dir.arashi(["new", "."]).in_shell("cd Cloned && \"$@\"").output().succeeds().says(&["the project cloned"]);
    dir.arashi(["new", "other", "--name", "My Name"]).output().exits(2).says(&["try `my-name`"]);
    dir.arashi(["new", "other", "--name", "my-name"]).output().succeeds().says(&["the project my-name"]);
}

#[test]
fn nothing_is_written_over() {
    let dir = Scratch::new();
    dir.write("used/README.md", "mine");
    dir.arashi(["new", "used"]).output().exits(2).says(&["used has README.md in it", "new or empty folder"]);
    dir.arashi(["new", "used/README.md"]).output().exits(2).says(&["cannot make a project in used/README.md"]);
    assert_eq!((files_under(&dir.path("used")), dir.read("used/README.md")), (vec!["README.md".into()], "mine".into()));
}

#[test]
fn update_sdk_replaces_the_sdk_and_nothing_else() {
    let dir = Scratch::new();
    dir.arashi(["new", "mine"]).output().succeeds();
    let (files, world) = (files_under(&dir.path("mine")), dir.read("mine/arashi-sdk/wit/world.wit"));
    for file in ["arashi-sdk/wit/world.wit", "arashi-sdk/src/retired.rs", "src/lib.rs"] {
        dir.write(&format!("mine/{file}"), "old");
    }
    dir.arashi(["update-sdk", "mine"]).output().succeeds();
    assert_eq!(files_under(&dir.path("mine")), files);
    assert_eq!([dir.read("mine/arashi-sdk/wit/world.wit"), dir.read("mine/src/lib.rs")], [world, "old".into()]);

    dir.arashi(["update-sdk"]).output().exits(2).says(&["has no Cargo.toml"]);
    dir.write("linked/Cargo.toml", "");
    symlink(dir.path("mine/arashi-sdk"), dir.path("linked/arashi-sdk")).unwrap();
    dir.arashi(["update-sdk", "linked"]).output().exits(2).says(&["is a link"]);
}

#[test]
fn an_older_dependency_that_is_moved_into_place_is_compiled() {
    let dir = Scratch::new();
    let manifest = |name| format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
    dir.write("older.rs", "pub const MARK: &str = \"older mark\";");
    dir.write("helper/Cargo.toml", manifest("helper"));
    dir.write("helper/src/lib.rs", "pub const MARK: &str = \"newer mark\";");
    let rest = "[lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\nhelper = { path = \"../helper\" }\n[workspace]\n";
    dir.write("plugin/Cargo.toml", manifest("plugin") + rest);
    dir.write(
        "plugin/src/lib.rs",
        "#[unsafe(no_mangle)]\npub extern \"C\" fn mark() -> *const u8 { helper::MARK.as_ptr() }",
    );
    let built = || {
        dir.arashi(["build", "plugin", "-o", "plugin.wasm"]).output().succeeds();
        dir.read("plugin.wasm")
    };
    assert!(built().contains("newer mark"));
    fs::rename(dir.path("older.rs"), dir.path("helper/src/lib.rs")).unwrap();
    assert!(built().contains("older mark"));
}
