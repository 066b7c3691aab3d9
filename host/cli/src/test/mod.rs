//! `arashi test`: runs the tests that files list for topologies.

mod report;

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use arashi_plan::{MAX_FILE_BYTES, Plan, Test, TestFile};
use arashi_server::{Plugins, Server};
use clap::Args;

use self::report::Report;
use crate::{
    arguments::TopologySource,
    exit::{Exit, Failure},
    load::{self, Source},
};

pub const EXAMPLES: &str = "\
Examples:
  arashi test
  arashi test topology.test.yaml --only 'counts each word'";

const SUFFIXES: [&str; 2] = [".test.yaml", ".test.yml"];

#[derive(Args)]
pub struct Tests {
    /// Test files, or folders that have *.test.yaml files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Run only the tests with this in their name
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,

    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn test(arguments: &Tests) -> Result<Exit, Failure> {
    let files = arguments.paths.iter().map(|path| test_files(path)).collect::<Result<Vec<_>, _>>()?;
    let (server, mut report) = (Server::open(None)?, Report::new(arguments.json));
    let only = arguments.only.as_deref().unwrap_or_default();
    for file in files.concat() {
        let (plan, plugins, tests) = match read(&file) {
            Ok(read) => read,
            Err(failure) => return failure.into_result(arguments.json),
        };
        for test in tests.iter().filter(|test| test.name.contains(only)) {
            let findings =
                server.try_out(&plan, &plugins, test).with_context(|| format!("cannot run `{}`", test.name))?;
            report.add(&file, test, findings)?;
        }
    }
    if report.is_empty() {
        return Err(Failure::usage(format!("no test has `{only}` in its name")));
    }
    Ok(report.finish()?)
}

fn test_files(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    let is_test = |file: &PathBuf| SUFFIXES.iter().any(|it| file.to_string_lossy().to_lowercase().ends_with(it));
    let mut files = Vec::from_iter(entries.iter().map(fs::DirEntry::path).filter(is_test));
    if files.is_empty() {
        let folder = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        return Err(Failure::usage(format!("{} has no *.test.yaml file; name one, or its folder", folder.display())));
    }
    files.sort();
    Ok(files.into_iter().map(|file| file.strip_prefix(".").unwrap_or(&file).to_owned()).collect())
}

fn read(path: &Path) -> Result<(Plan, Plugins, Vec<Test>), Failure> {
    let (bytes, folder) = (load::read(path, MAX_FILE_BYTES).map_err(Failure::Usage)?, path.parent().unwrap_or(path));
    let file = TestFile::parse(&path.to_string_lossy(), &bytes, folder)?;
    let mut source = Source::read(&TopologySource { file: file.topology.clone(), sets: file.sets.clone() })?;
    // Whoever runs the tests, and from where, a path under `set` leads to the same place.
    source.working_folder.push(folder);
    let document = source.parse();
    let plugins = load::plugins(&document, |_, path| load::component(path))?.under_test(file.secrets.clone());
    let plan = arashi_plan::check(document, &plugins).map_err(|report| file.advise_on(report))?;
    let tests = file.tests(&plan, arashi_server::push_json)?;
    Ok((plan, plugins, tests))
}
