//! Apache Flink, from the jars that Apache publishes for PyFlink.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{jvm::Peer, tool};

const VERSION: &str = "2.3.0";

pub fn prepare(folder: &Path) -> Result<Peer> {
    let home = folder.join(format!("flink-{VERSION}"));
    if !home.join("lib").exists() {
        fetch(folder, &home.join("lib"))?;
    }
    Peer::compile("Flink", home)
}

fn fetch(folder: &Path, jars: &Path) -> Result<()> {
    eprintln!("fetching Flink {VERSION}");
    let download = tempfile::tempdir_in(folder)?;
    let mut pip = Command::new("pip3");
    pip.args(["download", "--no-deps", "--only-binary=:all:", &format!("apache-flink-libraries=={VERSION}")]);
    tool::run(pip.current_dir(&download), "pip, which fetches Flink's jars (Debian: `apt install python3-pip`)")?;
    let mut unzip = Command::new("unzip");
    unzip.args(["-q", "*.whl", "pyflink/lib/*"]);
    tool::run(unzip.current_dir(&download), "unzip (Debian: `apt install unzip`)")?;
    jars.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::rename(download.path().join("pyflink/lib"), jars)?)
}
