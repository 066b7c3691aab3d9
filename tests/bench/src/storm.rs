//! Apache Storm, from Maven.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{jvm::Peer, repository, tool};

const VERSION: &str = "2.8.3";

pub fn prepare(folder: &Path) -> Result<Peer> {
    let home = folder.join(format!("storm-{VERSION}"));
    if !home.join("lib").exists() {
        fetch(&home)?;
    }
    Peer::compile("Storm", home)
}

fn fetch(home: &Path) -> Result<()> {
    eprintln!("fetching Storm {VERSION}");
    fs::create_dir_all(home)?;
    fs::copy(repository("tests/bench/storm/pom.xml"), home.join("pom.xml"))?;
    let mut maven = Command::new("mvn");
    maven.current_dir(home).args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
    maven.args(["-DoutputDirectory=fetched", &format!("-Dstorm.version={VERSION}")]);
    tool::run(&mut maven, "Maven, which fetches Storm's jars (Debian: `apt install maven`)")?;
    // The last step, so that a fetch which was cut short is not taken for a whole one.
    Ok(fs::rename(home.join("fetched"), home.join("lib"))?)
}
