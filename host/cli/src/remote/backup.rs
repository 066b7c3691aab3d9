//! `backup` and `restore`.

use std::{
    fs::File,
    io::Write,
    path::{self, PathBuf},
};

use anyhow::Context;
use arashi_server::api::Restored;
use bytesize::ByteSize;
use clap::Args;
use serde_json::json;
use ureq::{AsSendBody, SendBody, http::Method};

use super::{Done, client::Route, session::Session};
use crate::{
    exit::Failure,
    table::{Table, paragraph},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi backup acme.tar
  arashi backup counts.tar --topology word-count
  arashi backup server.tar --all-tenants")]
pub struct Backup {
    /// The archive to write. It appears, or is replaced, only once it is whole
    file: PathBuf,

    /// Only this topology
    #[arg(long, value_name = "NAME")]
    topology: Option<String>,

    /// The whole server. It needs the server's admin token
    #[arg(long, conflicts_with = "topology")]
    all_tenants: bool,
}

fn route(action: &str, all_tenants: bool) -> Route {
    if all_tenants { Route::v1(&["server", action]) } else { Route::v1(&[action]) }
}

pub fn backup(session: &Session, Backup { file, topology, all_tenants }: Backup) -> Done {
    let shown = file.display();
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(Failure::usage(format!("{shown} is not a plain file; give the name of the archive to write")));
    }
    let unwritable = || format!("cannot write {shown}");
    let path = file.canonicalize().or_else(|_| path::absolute(&file)).with_context(unwritable)?;
    let folder = path.parent().with_context(unwritable)?;
    // It has mode 0600, which suits what it will hold.
    let draft = tempfile::Builder::new().prefix("arashi-backup-").suffix(".partial").tempfile_in(folder);
    let mut draft = draft.with_context(unwritable)?;

    let archive = session.download(route("backup", all_tenants).with("topology", topology))?;
    let bytes = archive.copy(|bytes| draft.as_file_mut().write_all(bytes).with_context(unwritable))?;
    draft.as_file().sync_all().with_context(unwritable)?;
    draft.persist(&path).with_context(unwritable)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(unwritable)?;
    session
        .confirm(json!({ "file": shown.to_string(), "bytes": bytes }), format!("wrote {shown} ({})", ByteSize(bytes)))
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi restore acme.tar
  arashi restore server.tar --from-tenant acme --topology word-count --inactive
  arashi restore server.tar --all-tenants")]
pub struct Restore {
    /// An archive that `arashi backup` wrote
    file: PathBuf,

    /// Only this topology
    #[arg(long, value_name = "NAME")]
    topology: Option<String>,

    /// Take this tenant's topologies from the archive of a whole server
    #[arg(long, value_name = "NAME")]
    from_tenant: Option<String>,

    /// Leave those that were active stopped until `arashi activate`
    #[arg(long)]
    inactive: bool,

    /// The whole server. It needs the server's admin token
    #[arg(long, conflicts_with_all = ["topology", "from_tenant"])]
    all_tenants: bool,
}

pub fn restore(session: &Session, Restore { file, topology, from_tenant, inactive, all_tenants }: Restore) -> Done {
    let unreadable = |reason: String| Failure::usage(format!("cannot read {}: {reason}", file.display()));
    if file.is_dir() {
        return Err(unreadable("it is a folder".to_owned()));
    }
    let archive = File::open(&file).map_err(|error| unreadable(error.to_string()))?;
    // A pipe has no length to announce.
    let (mut plain, mut piped) = (&archive, &archive);
    let body = if file.is_file() { plain.as_body() } else { SendBody::from_reader(&mut piped) };
    let route = route("restore", all_tenants)
        .with("topology", topology)
        .with("from_tenant", from_tenant)
        .with("inactive", inactive.then_some(true));
    let restored = session.send(Method::POST, route, "application/x-tar", body)?;
    session.show(&restored, |Restored { backed_up_at, topologies, notes, .. }| {
        let table = Table::new(topologies)
            .left("tenant", |it| &it.tenant)
            .left("topology", |it| &it.name)
            .right("revision", |it| it.revision)
            .left("status", |it| it.status);
        let mut lines = vec![format!("restored the backup of {backed_up_at}")];
        lines.extend(table.lines());
        for topology in topologies {
            if let Some(reason) = &topology.reason {
                lines.extend(paragraph(&format!("{} is {}: {reason}", topology.name, topology.status)));
            }
        }
        lines.extend(notes.iter().map(|note| format!("note: {note}")));
        lines
    })
}
