//! Finds the files that a path names, inside the grants. Everything here blocks.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use arashi_model::Fault;
use globset::{Glob, GlobMatcher};

use super::{Location, reader::unreadable, stamp::Stamp};

pub const MAX_FILES: usize = 4096;
pub const MAX_NAMES: usize = 200_000;
const MAX_STEPS: usize = 32;
const MAX_STEP_BYTES: usize = 255;

#[derive(Clone, Copy)]
pub struct Listed {
    pub stamp: Stamp,
    pub naming: Naming,
    /// Whether the path names a link to it.
    pub is_linked: bool,
}

/// How its name stands to the path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Stray,
    Rotated,
    Named,
}

/// By real path.
pub type Files = BTreeMap<String, Listed>;

/// A path, any of whose steps may have wildcards.
pub struct Pattern {
    /// As far as it exists or has no wildcards.
    folder: Location,
    steps: Vec<Step>,
}

enum Step {
    Name(String),
    Wildcard { matcher: GlobMatcher, takes_hidden: bool },
    AnyFolders,
}

impl Step {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "**" {
            return Ok(Self::AnyFolders);
        } else if !has_wildcards(text) || text.len() > MAX_STEP_BYTES {
            return Ok(Self::Name(text.to_owned()));
        }
        let matcher = Glob::new(text).map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Self::Wildcard { matcher, takes_hidden: text.starts_with('.') })
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Wildcard { matcher, takes_hidden } => {
                (*takes_hidden || !name.starts_with('.')) && matcher.is_match(name)
            }
            Self::AnyFolders => !name.starts_with('.'),
        }
    }
}

fn has_wildcards(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The name that a log had before it was rotated to one such as `app.log.1` or `app.log-20240301.gz`.
pub fn unrotated(name: &str) -> Option<&str> {
    let numbered = name.strip_suffix(".gz").unwrap_or(name);
    let suffix = numbered.trim_end_matches(|it: char| it.is_ascii_digit() || ".-_:".contains(it)).len();
    // A name that ends in digits itself, such as `node1`, keeps them.
    let suffix = suffix + numbered[suffix..].find(['.', '-', '_'])?;
    let is_numbered = numbered.as_bytes().get(suffix + 1).is_some_and(u8::is_ascii_digit);
    (is_numbered && suffix > 0).then(|| &name[..suffix])
}

impl Pattern {
    /// What exists is taken as it is spelt, so a folder may have brackets in its name.
    pub fn new(location: &Location) -> Result<Self, Fault> {
        let real = location.real_path().map_err(Fault::fatal)?;
        let is_plain = |start: &&Path| start.exists() || !has_wildcards(&start.to_string_lossy());
        let path = if is_plain(&real.as_path()) { &location.path } else { &real };
        let folder = path.ancestors().skip(1).find(is_plain).unwrap_or(Path::new("/"));
        let steps = path.strip_prefix(folder).unwrap_or(path).iter().map(|step| match path.exists() {
            true => Ok(Step::Name(step.to_string_lossy().into_owned())),
            false => Step::parse(&step.to_string_lossy()),
        });
        let invalid = |cause| Fault::fatal(format!("{} is neither a file nor a pattern: {cause}", path.display()));
        let steps: Vec<_> = steps.take(MAX_STEPS + 1).collect::<Result<_, _>>().map_err(invalid)?;
        if steps.len() > MAX_STEPS {
            return Err(invalid(format!("it has more than {MAX_STEPS} steps")));
        }
        Ok(Self { folder: location.at(folder), steps })
    }

    pub fn has_wildcards(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step, Step::Name(_)))
    }

    pub fn list(&self, with_rotated: bool, files: &mut Files) -> Result<(), Fault> {
        let start = self.folder.real_path().map_err(Fault::fatal)?;
        let (mut folders, mut names_left) = (vec![(start, &self.steps[..])], MAX_NAMES);
        while let Some((folder, steps)) = folders.pop() {
            let [step, rest @ ..] = steps else { continue };
            if let (Step::AnyFolders, [_, ..]) = (step, rest) {
                folders.push((folder.clone(), rest));
            }
            for (name, is_folder) in names(&self.folder.at(&folder), &mut names_left)? {
                let is_named = step.matches(&name);
                if !(is_named
                    || (with_rotated && rest.is_empty() && unrotated(&name).is_some_and(|it| step.matches(it))))
                {
                    continue;
                }
                let found = self.folder.at(folder.join(name));
                // No link is followed here, as one could lead in a circle.
                let onward = match step {
                    Step::AnyFolders if is_folder => Some(steps),
                    Step::AnyFolders => None,
                    _ => (!rest.is_empty()).then_some(rest),
                };
                if let Some(steps) = onward {
                    folders.extend(found.real_path().ok().filter(|path| path.is_dir()).map(|path| (path, steps)));
                } else if let Some((path, stamp)) = rest.is_empty().then(|| look_at(&found)).transpose()?.flatten() {
                    let naming = if is_named { Naming::Named } else { Naming::Rotated };
                    let listed = files.entry(path).or_insert(Listed { stamp, naming, is_linked: false });
                    listed.is_linked |= is_named && found.path.is_symlink();
                    listed.naming = listed.naming.max(naming);
                }
                if files.len() > MAX_FILES {
                    let folder = self.folder.path.display();
                    return Err(Fault::fatal(format!(
                        "`path` names more than {MAX_FILES} files, in {folder}; narrow it, or move some away"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// The real path and stamp of a regular file, if one is there. Its folder must be a real path.
pub fn look_at(location: &Location) -> Result<Option<(String, Stamp)>, Fault> {
    let path: PathBuf = match location.path.is_symlink() {
        true => location.real_path().map_err(Fault::fatal)?,
        false => location.path.clone(),
    };
    let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file);
    Ok(metadata.map(|metadata| (path.display().to_string(), Stamp::of(&metadata))))
}

/// Each with whether it is a folder. A folder that is not there has none.
pub fn names(folder: &Location, names_left: &mut usize) -> Result<Vec<(String, bool)>, Fault> {
    let mut names = Vec::new();
    let mut list = || {
        for entry in folder.open_folder()?.entries()? {
            let too_many = || io::Error::other(format!("`path` leads past {MAX_NAMES} names; narrow it"));
            *names_left = names_left.checked_sub(1).ok_or_else(too_many)?;
            let entry = entry?;
            let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
            names.extend(entry.file_name().into_string().map(|name| (name, is_folder)));
        }
        io::Result::Ok(())
    };
    match list() {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(unreadable(&folder.path.display().to_string(), &error))
        }
        _ => Ok(names),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn knows_the_names_of_rotated_logs() {
        for name in ["app.log.1", "app.log.12.gz", "app.log-20240301", "app.log.2024-03-01_12.gz"] {
            assert_eq!(super::unrotated(name), Some("app.log"), "{name}");
        }
        assert_eq!(super::unrotated("node1.2"), Some("node1"));
        for name in ["app.log", "app.log.gz", "app.log.bak", "app.log.1.idx", "node1", "app.", ".1", ""] {
            assert_eq!(super::unrotated(name), None, "{name}");
        }
    }
}
