//! The `plugins:` section: where each plugin is, and what it asks to reach.

use std::path::PathBuf;

use super::{
    keys,
    reader::{Folders, Item, Reader, items},
};
use crate::{
    Request,
    report::{At, Checked, all},
};

const MAX_PLUGINS: usize = 64;
const MAX_HOSTS: usize = 256;
const MAX_FOLDERS: usize = 16;

pub struct Plugin {
    pub name: String,
    pub path: Checked<At<PathBuf>>,
    pub requests: Vec<At<Request>>,
}

impl Reader<'_> {
    pub(super) fn plugins(&mut self, section: Item, folders: &Folders) -> Checked<Vec<Plugin>> {
        Ok(self.named(section, MAX_PLUGINS)?.into_iter().map(|item| self.plugin(item, folders)).collect())
    }

    fn plugin(&mut self, item: Item, folders: &Folders) -> Plugin {
        let (name, mut path, mut requests) = (item.key.to_string(), Ok(item), Vec::new());
        if item.yaml.entries().is_some() {
            path = self.mapping(item, &keys::PLUGIN).and_then(|mapping| {
                requests.extend(mapping.or("hosts", Vec::new(), |item| self.hosts(item)));
                requests.extend(mapping.or("folders", Vec::new(), |item| self.folders(item, folders)));
                mapping.required("path")
            });
        }
        let path = path.and_then(|item| {
            let path = self.scalar(item, "the path of a .wasm file or a source folder")?;
            Ok(item.yaml.span.of(folders.resolve(path)))
        });
        Plugin { name, path, requests }
    }

    fn hosts(&mut self, item: Item) -> Checked<Vec<At<Request>>> {
        all(self.list(item, MAX_HOSTS)?.into_iter().map(|entry| {
            let host = self.scalar(entry, "a list of hosts, such as `[api.example.com]`")?;
            Ok(entry.yaml.span.of(Request::Host(host.text.clone())))
        }))
    }

    fn folders(&mut self, item: Item, folders: &Folders) -> Checked<Vec<At<Request>>> {
        const HELP: &str = "write the path that the plugin sees and then the folder, as in `{ /data: ./data }`";
        let Some(entries) = item.yaml.entries() else { return Err(self.mismatch(item, "a mapping", HELP)) };
        self.at_most(item, entries.len(), MAX_FOLDERS)?;
        all(items(entries).map(|entry| {
            let is_plain = |rest: &str| rest.is_empty() || rest.split('/').all(|step| !matches!(step, "" | "." | ".."));
            let seen_at = Some(entry.key.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(entry.key.value);
            if !seen_at.strip_prefix('/').is_some_and(is_plain) {
                let message = format!("`{}` must be an absolute path, with no `.` or `..`", entry.key);
                return Err(self.problems.add(entry.key.span, message, HELP));
            }
            let path = folders.resolve(self.scalar(entry, "the path of a folder")?);
            Ok(entry.yaml.span.of(Request::Folder { seen_at: seen_at.to_owned(), path }))
        }))
    }
}
