//! Builds a Python plugin with componentize-py. The steps themselves are the SDK's, in its `builder` folder.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Job, step};
use crate::terminal;

/// The SDK pins the tools, and is an input of every build.
pub const RECIPE: &str = "1";

const OLDEST_PYTHON: (u32, u32) = (3, 11);
const ASK_PYTHON: &str = "import importlib.util as u, json, os, sys; print(json.dumps({
    'version': sys.version_info[:2], 'path': os.path.realpath(sys.executable),
    'makes_environments': all(u.find_spec(name) for name in ('venv', 'ensurepip'))}))";

#[derive(Deserialize)]
struct Python {
    version: (u32, u32),
    path: PathBuf,
    makes_environments: bool,
}

/// What pyproject.toml asks for.
#[derive(Deserialize)]
struct Project {
    dependencies: Vec<String>,
    pure_fallback: Vec<String>,
    include: Vec<PathBuf>,
}

pub fn build(job: &mut Job) -> Result<Vec<u8>> {
    job.inputs.tree(job.folder, &["py"]);
    let builder = job.sdk()?.join("builder");
    let python = install_tools(job, &builder.join("requirements.txt"))?;
    let folder = job.folder;
    let command = |name: &str| {
        let mut command = Command::new(&python);
        // No bytecode is left in the author's folder, and no setting of their own Python counts.
        command.args(["-B", "-E", "-s", "-Xutf8"]).arg(&builder).arg(name).arg(folder).current_dir(folder);
        command
    };

    let project: Project = serde_json::from_str(&step("reading pyproject.toml", &mut command("describe"))?)
        .with_context(|| format!("{} is of another version; run `arashi update-sdk`", builder.display()))?;
    project.include.iter().for_each(|path| job.inputs.path(path));
    let mut packages = None;
    if !project.dependencies.is_empty() {
        let pins = format!("{:?} {:?}", project.dependencies, project.pure_fallback);
        packages = Some(job.tools("python-packages", &pins, |target| {
            step("installing the plugin's dependencies", command("install").arg(target)).map(drop)
        })?);
    }

    let component = job.work.join("plugin.wasm");
    let mut assemble = command("assemble");
    assemble.arg(job.work.join("stage")).arg(&component).args(packages);
    let printed = step("making a component of the plugin and Python", &mut assemble)?;
    if !printed.is_empty() {
        terminal::say_lines(printed.trim_end());
    }
    let bytes = fs::read(&component).with_context(|| format!("cannot read {}", component.display()))?;
    fs::remove_file(&component).with_context(|| format!("cannot remove {}", component.display()))?;
    Ok(bytes)
}

/// Returns the Python of an environment that has them.
fn install_tools(job: &mut Job, requirements: &Path) -> Result<PathBuf> {
    let pins = fs::read_to_string(requirements).with_context(|| format!("cannot read {}", requirements.display()))?;
    let Python { version, path, makes_environments } = find_python(job)?;
    // An environment links to the Python that made it.
    let tools = job.tools("componentize-py", &format!("{pins} {version:?} {}", path.display()), |folder| {
        ensure!(
            makes_environments,
            "{} has no `venv` or no `ensurepip`; on Debian and Ubuntu, install the package python3-venv",
            path.display()
        );
        step("making a Python environment", Command::new(&path).args(["-I", "-m", "venv"]).arg(folder))?;
        let mut pip = Command::new(folder.join("bin/python"));
        pip.args(["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input", "--no-user"]);
        pip.args(["--only-binary=:all:", "--requirement"]).arg(requirements);
        step(&format!("installing {}", pins.trim().replace("==", " ")), &mut pip).map(drop)
    })?;
    Ok(tools.join("bin/python"))
}

fn find_python(job: &mut Job) -> Result<Python> {
    let remedy = format!("install Python {}.{} or later from https://www.python.org", OLDEST_PYTHON.0, OLDEST_PYTHON.1);
    let program = job.program("python3", &remedy)?;
    let answer = step("looking for Python", Command::new(&program).args(["-I", "-c", ASK_PYTHON]))?;
    let python: Python =
        serde_json::from_str(&answer).with_context(|| format!("{} is not Python; {remedy}", program.display()))?;
    let (major, minor) = python.version;
    ensure!(
        python.version >= OLDEST_PYTHON,
        "{} is Python {major}.{minor}, which is too old; {remedy}, and put its `python3` first on PATH",
        program.display()
    );
    Ok(python)
}
