//! Works out which of the files that are there now each followed file has become. Everything here blocks.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use arashi_model::Fault;

use super::{followed::Followed, scan::Scanner};
use crate::file::{
    bookmark::Rest,
    input,
    listing::{self, Files, Listed, MAX_NAMES, Naming, unrotated},
    location::OpenFile,
    reader::unreadable,
    stamp::{Identity, Stamp},
    trail::Trail,
};

#[derive(PartialEq)]
pub enum Whereabouts {
    At(String),
    /// In a copy that was taken before its last lines were written. Those have been read from the original.
    CutShortAt(String),
    Unknown,
}

pub struct Search<'a> {
    scanner: &'a Scanner,
    pub listed: Files,
    claimed: BTreeSet<String>,
    /// The files of whole folders, for those that have been renamed to anything else.
    neighbours: HashMap<String, HashMap<Identity, (String, Stamp)>>,
}

impl<'a> Search<'a> {
    pub fn new(scanner: &'a Scanner, listed: Files) -> Self {
        Self { scanner, listed, claimed: BTreeSet::new(), neighbours: HashMap::new() }
    }

    pub fn is_claimed(&self, name: &str) -> bool {
        self.claimed.contains(name)
    }

    /// The same inode is looked for first, for every file, as logs can have the same contents by chance.
    pub fn locate(&mut self, files: &[Followed]) -> Result<Vec<Whereabouts>, Fault> {
        let mut found = files.iter().map(|file| self.by_identity(file)).collect::<Result<Vec<_>, _>>()?;
        for (file, found) in files.iter().zip(&mut found) {
            if *found == Whereabouts::Unknown && !file.is_gone && file.bookmark.start.bytes > 0 {
                *found = self.by_contents(file)?;
            }
        }
        Ok(found)
    }

    fn by_identity(&mut self, file: &Followed) -> Result<Whereabouts, Fault> {
        let identity = file.bookmark.identity;
        let name = match self.listed.get(&file.name) {
            _ if file.is_gone => return Ok(Whereabouts::Unknown),
            Some(listed) if listed.stamp.identity == identity => file.name.clone(),
            _ => {
                let Some((name, stamp)) = self.neighbour(&file.name, identity)? else {
                    return Ok(Whereabouts::Unknown);
                };
                self.listed.entry(name.clone()).or_insert(Listed { stamp, naming: Naming::Stray, is_linked: false });
                name
            }
        };
        if Some(self.listed[&name].stamp) == file.stamp && !self.is_claimed(&name) {
            self.claimed.insert(name.clone());
            return Ok(Whereabouts::At(name));
        }
        self.try_claim(file, name, false)
    }

    fn neighbour(&mut self, name: &str, identity: Identity) -> Result<Option<(String, Stamp)>, Fault> {
        let folder = Path::new(name).parent().unwrap_or(Path::new("/")).display().to_string();
        if !self.neighbours.contains_key(&folder) {
            let (location, mut files) = (self.scanner.location(&folder), HashMap::new());
            for (name, _) in listing::names(&location, &mut { MAX_NAMES })? {
                let found = listing::look_at(&location.at(location.path.join(name))).ok().flatten();
                files.extend(found.map(|found| (found.1.identity, found)));
            }
            self.neighbours.insert(folder.clone(), files);
        }
        Ok(self.neighbours[&folder].get(&identity).cloned())
    }

    fn by_contents(&mut self, file: &Followed) -> Result<Whereabouts, Fault> {
        let family = unrotated(&file.name).unwrap_or(&file.name);
        let kin = self.listed.range(family.to_owned()..).map(|(name, _)| name).take_while(|it| it.starts_with(family));
        let kin = kin.filter(|&name| {
            !self.is_claimed(name)
                && (*name == file.name
                    || unrotated(name) == Some(family)
                    || name.strip_suffix(".gz") == Some(&file.name))
        });
        // The file that has its name now comes last, as it is more likely the next log than this one again.
        let mut kin: Vec<_> = kin.cloned().collect();
        kin.sort_by_key(|name| *name == file.name);
        for name in kin {
            let is_copy = name != file.name;
            match self.try_claim(file, name, is_copy)? {
                Whereabouts::Unknown => {}
                found => return Ok(found),
            }
        }
        Ok(Whereabouts::Unknown)
    }

    fn try_claim(&mut self, file: &Followed, name: String, is_copy: bool) -> Result<Whereabouts, Fault> {
        let (bookmark, failed) = (&file.bookmark, |error| unreadable(&name, &error));
        let Some(open) = self.open(&name)?.filter(|_| !self.is_claimed(&name)) else { return Ok(Whereabouts::Unknown) };
        let is_same = bookmark.start.is_start_of(&input::first_bytes(&open).map_err(failed)?);
        let found = if !is_same {
            return Ok(Whereabouts::Unknown);
        } else if bookmark.rest == Rest::PassedOver
            || input::is_gzip(&open).map_err(failed)?
            || Trail::find(&open, bookmark.mark).map_err(failed)?.is_some()
        {
            Whereabouts::At(name.clone())
        } else if is_copy && self.listed[&name].stamp.length < bookmark.mark.bytes {
            Whereabouts::CutShortAt(name.clone())
        } else {
            return Ok(Whereabouts::Unknown);
        };
        self.claimed.insert(name);
        Ok(found)
    }

    /// The first bytes of a listed file's contents.
    pub fn first_bytes(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        self.open(name)?.map(|file| input::first_bytes(&file).map_err(|error| unreadable(name, &error))).transpose()
    }

    /// Gives nothing if the file has moved on since it was listed.
    fn open(&self, name: &str) -> Result<Option<Arc<OpenFile>>, Fault> {
        let (location, listed) = (self.scanner.location(name), self.listed.get(name).map(|it| it.stamp.identity));
        match location.open(|error| unreadable(name, &error)) {
            Ok(file) => Ok((file.metadata().ok().map(|it| Identity::of(&it)) == listed).then(|| Arc::new(file))),
            Err(_) if !location.path.exists() => Ok(None),
            Err(fault) => Err(fault),
        }
    }
}
