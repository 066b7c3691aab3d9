//! `tenant`: quotas, grants and usage.

use std::path::{self, PathBuf};

use anyhow::Context;
use arashi_server::api::{
    FolderAccess, FolderGrant, Grants, NewTenant, QuotaChanges, Revocations, TenantChange, TenantInfo, TenantList,
};
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use serde_json::json;
use ureq::http::Method;

use super::{Done, client::Route, session::Session};
use crate::table::{Table, grouped};

const UNLIMITED: &str = "unlimited";
const QUOTAS: &str = "Quotas, each of which can be `unlimited`";
const GRANTS: &str = "Grants, each repeatable";

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi tenant create acme --memory 512MiB --cpu 0.5 --allow-write /srv/acme
  arashi tenant update acme --storage unlimited --revoke /srv/acme
  arashi tenant show
  arashi tenant list

All but `show` without a name need the server's admin token.")]
pub enum Tenant {
    /// Add a tenant. `arashi token create --tenant NAME` then lets someone in
    Create {
        /// The tenant's name
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change a tenant's quotas or grants. What is not given stays as it is
    Update {
        /// The tenant's name
        name: String,
        #[command(flatten)]
        settings: Settings,
        /// Take away a folder or a host, spelled as `show` lists it
        #[arg(long, value_name = "DIR|HOST", help_heading = GRANTS)]
        revoke: Vec<String>,
    },
    /// List the tenants and what they use
    List,
    /// Show a tenant's usage, quotas and grants
    Show {
        /// The tenant's name [default: your own]
        name: Option<String>,
    },
    /// Delete a tenant that has no topologies, with its tokens, secrets and audit log
    Delete {
        /// The tenant's name
        name: String,
    },
}

/// Hides the `Option` from clap, to which it would mean a flag without a value.
type Limit<T> = Option<T>;

#[derive(Args)]
pub struct Settings {
    /// Plugin instances, queues and caches together, such as 512MiB
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = QUOTAS)]
    memory: Option<Limit<u64>>,
    /// Cores, such as 0.5
    #[arg(long, value_name = "CORES", value_parser = cores, help_heading = QUOTAS)]
    cpu: Option<Limit<f64>>,
    /// State, dead letters and plugins on disk, such as 10GiB
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = QUOTAS)]
    storage: Option<Limit<u64>>,
    /// Tasks, over all its topologies
    #[arg(long, value_name = "N", value_parser = count, help_heading = QUOTAS)]
    tasks: Option<Limit<u64>>,
    /// Topologies
    #[arg(long, value_name = "N", value_parser = count, help_heading = QUOTAS)]
    topologies: Option<Limit<u64>>,
    /// Requests per second, queries included
    #[arg(long, value_name = "N", value_parser = count, help_heading = QUOTAS)]
    request_rate: Option<Limit<u64>>,

    /// Let its topologies read this folder of the server
    #[arg(long, value_name = "DIR", help_heading = GRANTS)]
    allow_read: Vec<PathBuf>,
    /// Let its topologies read and write this folder of the server
    #[arg(long, value_name = "DIR", help_heading = GRANTS)]
    allow_write: Vec<PathBuf>,
    /// Let its topologies connect to this host: a name, *.NAME, an address, or a range such as 10.0.0.0/8
    #[arg(long, value_name = "HOST[:PORT]", help_heading = GRANTS)]
    allow_host: Vec<String>,
}

fn limit<T>(text: &str, parse: fn(&str) -> Option<T>, expected: &str) -> Result<Limit<T>, String> {
    match text.eq_ignore_ascii_case(UNLIMITED) {
        true => Ok(None),
        false => parse(text).map(Some).ok_or_else(|| format!("expected {expected}, or `{UNLIMITED}`")),
    }
}

fn size(text: &str) -> Result<Limit<u64>, String> {
    limit(text, |text| text.parse().ok().map(|size: ByteSize| size.as_u64()), "a size such as 512MiB")
}

fn cores(text: &str) -> Result<Limit<f64>, String> {
    // JSON would write what is not finite as null, which lifts the quota.
    limit(text, |text| text.parse().ok().filter(|cores: &f64| cores.is_finite() && *cores > 0.0), "a number above 0")
}

fn count(text: &str) -> Result<Limit<u64>, String> {
    limit(text, |text| text.parse().ok(), "a whole number")
}

impl Settings {
    fn split(self) -> anyhow::Result<(QuotaChanges, Grants)> {
        let quotas = QuotaChanges {
            memory_bytes: self.memory,
            cpu_cores: self.cpu,
            stored_bytes: self.storage,
            tasks: self.tasks,
            topologies: self.topologies,
            requests_per_second: self.request_rate,
        };
        let reads = self.allow_read.into_iter().map(|path| (path, FolderAccess::Read));
        let writes = self.allow_write.into_iter().map(|path| (path, FolderAccess::Write));
        let folders = reads.chain(writes).map(|(path, access)| Ok(FolderGrant { path: absolute(path)?, access }));
        Ok((quotas, Grants { folders: folders.collect::<anyhow::Result<_>>()?, hosts: self.allow_host }))
    }
}

fn absolute(folder: PathBuf) -> anyhow::Result<PathBuf> {
    path::absolute(&folder).with_context(|| format!("cannot find the folder {}", folder.display()))
}

pub fn tenant(session: &Session, command: Tenant) -> Done {
    let named = |name: &str| Route::v1(&["tenants", name]);
    let tenant = match command {
        Tenant::Create { name, settings } => {
            let (quotas, grants) = settings.split()?;
            session.post(Route::v1(&["tenants"]), &NewTenant { name, quotas, grants })?
        }
        Tenant::Update { name, settings, revoke } => {
            let (quotas, grant) = settings.split()?;
            let is_address = |text: &str| text.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
            let is_folder = |it: &String| it.split_once('/').map_or(it == ".", |(start, _)| !is_address(start));
            let (folders, hosts): (Vec<_>, _) = revoke.into_iter().partition(is_folder);
            let folders = folders.into_iter().map(|folder| absolute(folder.into())).collect::<Result<_, _>>()?;
            let change = TenantChange { quotas, grant, revoke: Revocations { folders, hosts } };
            session.send_json(Method::PATCH, named(&name), &change)?
        }
        Tenant::Show { name } => session.get(name.map_or(Route::v1(&["tenant"]), |name| named(&name)))?,
        Tenant::List => return session.show(&session.get(Route::v1(&["tenants"]))?, overview),
        Tenant::Delete { name } => {
            session.delete(named(&name))?;
            return session.confirm(json!({ "deleted": name }), format!("deleted the tenant {name}"));
        }
    };
    session.show(&tenant, details)
}

/// The name of each quota, what the tenant uses of it, and its limit.
fn meters(TenantInfo { quotas, usage, .. }: &TenantInfo) -> [(&'static str, String, Option<String>); 6] {
    let size = |bytes| ByteSize(bytes).to_string();
    let throttled = if usage.cpu_throttled { ", throttled" } else { "" };
    let refused = if usage.requests_refused > 0 { format!(", {} refused", usage.requests_refused) } else { "".into() };
    let rate = quotas.requests_per_second.map(|rate| format!("{}/s", grouped(rate)));
    [
        ("topologies", grouped(usage.topologies), quotas.topologies.map(grouped)),
        ("tasks", grouped(usage.tasks), quotas.tasks.map(grouped)),
        ("memory", size(usage.memory_bytes), quotas.memory_bytes.map(size)),
        ("storage", size(usage.stored_bytes), quotas.stored_bytes.map(size)),
        ("cpu", format!("{:.1} s{throttled}", usage.cpu_seconds), quotas.cpu_cores.map(|it| format!("{it} cores"))),
        ("requests", format!("{}{refused}", grouped(usage.requests)), rate),
    ]
}

fn overview(TenantList { tenants }: &TenantList) -> Vec<String> {
    let rows = Vec::from_iter(tenants.iter().map(|tenant| (&tenant.name, meters(tenant))));
    let mut table = Table::new(&rows).left("tenant", |(name, _)| name);
    for (index, (heading, ..)) in rows.iter().take(1).flat_map(|(_, meters)| meters).enumerate() {
        table = table.right(heading, |(_, meters)| &meters[index].1);
    }
    table.lines()
}

fn details(tenant: &TenantInfo) -> Vec<String> {
    let meters = meters(tenant);
    let mut lines = Table::new(&meters)
        .left(&tenant.name, |(name, ..)| name)
        .right("used", |(_, used, _)| used)
        .right("quota", |(.., quota)| quota.as_deref().unwrap_or(UNLIMITED))
        .lines();
    let Grants { folders, hosts } = &tenant.grants;
    lines.push(String::new());
    lines.extend(folders.iter().map(|FolderGrant { path, access }| match access {
        FolderAccess::Read => format!("may read {}", path.display()),
        FolderAccess::Write => format!("may read and write {}", path.display()),
    }));
    lines.extend(hosts.iter().map(|host| format!("may connect to {host}")));
    lines.extend((folders.is_empty() && hosts.is_empty()).then(|| "no folders or hosts are granted".to_owned()));
    lines
}
