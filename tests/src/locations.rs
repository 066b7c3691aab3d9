//! Where the binary and the repository's files are.

use std::{
    env,
    path::{Path, PathBuf},
};

/// `$ARASHI_BIN`, or else the `arashi` that was built beside the running test.
pub fn binary() -> PathBuf {
    let path = env::var_os("ARASHI_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let test = env::current_exe().expect("the test knows its own path");
        test.ancestors().nth(2).expect("a test is in target/PROFILE/deps").join("arashi")
    });
    path.canonicalize().unwrap_or_else(|error| {
        panic!("cannot find {}: {error}. Run `make test`, which builds it, or set ARASHI_BIN.", path.display())
    })
}

/// A path under the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the repository").join(path)
}

/// The file `tests/topologies/NAME.yaml`.
pub fn topology(name: &str) -> PathBuf {
    repository(&format!("tests/topologies/{name}.yaml"))
}
