//! Which hosts may be reached, and at which addresses.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use arashi_model::{Fault, shorten};
use tokio::{net::TcpStream, task::spawn_blocking, time::timeout};

use crate::{Connections, HostGrant, Slot, grant::Host, special};

const LOOKUP_TIME: Duration = Duration::from_secs(15);
/// For each address.
const CONNECT_TIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Hosts {
    /// A host must be on every one.
    lists: Vec<Arc<List>>,
    connections: Connections,
}

struct List {
    owner: Owner,
    grants: Vec<HostGrant>,
}

enum Owner {
    Tenant(String),
    Plugin(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReachError {
    /// It is not granted, or is no host at all. The message says what to grant.
    #[error("{0}")]
    Refused(String),
    /// It may answer later.
    #[error("{0}")]
    Unreachable(String),
}

/// A connector halts for want of a grant, and waits for a host that is down.
impl From<ReachError> for Fault {
    fn from(error: ReachError) -> Self {
        match error {
            ReachError::Refused(message) => Self::fatal(message),
            ReachError::Unreachable(message) => Self::unavailable(message),
        }
    }
}

impl Hosts {
    /// For the user's own topology.
    pub fn any() -> Self {
        Self { lists: Vec::new(), connections: Connections::default() }
    }

    pub fn of_tenant(tenant: &str, grants: Vec<HostGrant>, connections: Connections) -> Self {
        Self { lists: vec![Arc::new(List { owner: Owner::Tenant(tenant.to_owned()), grants })], connections }
    }

    /// Those of these that a plugin asks for.
    pub fn of_plugin(&self, plugin: &str, grants: Vec<HostGrant>) -> Self {
        let mut narrowed = self.clone();
        narrowed.lists.insert(0, Arc::new(List { owner: Owner::Plugin(plugin.to_owned()), grants }));
        narrowed
    }

    /// Whether anything may be reached, so that a library may be left to look names up by itself.
    pub fn is_any(&self) -> bool {
        self.lists.is_empty()
    }

    /// Does no I/O, so a name that passes may still be refused for its address.
    pub fn check(&self, host: &str, port: u16) -> Result<(), String> {
        self.granted(host, port).map(drop)
    }

    /// Whether all that `wanted` names is granted.
    pub fn check_grant(&self, wanted: &HostGrant) -> Result<(), String> {
        self.lacking(wanted)
            .map_or(Ok(()), |owner| Err(format!("{} may not reach {wanted}; {}", owner.name(), owner.remedy(wanted))))
    }

    /// The addresses that may be connected to, of which there is at least one.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, ReachError> {
        let name = match self.granted(host, port).map_err(ReachError::Refused)? {
            Host::Address(address) => return Ok(vec![SocketAddr::new(address, port)]),
            Host::Name(name) => name,
        };
        let lookup = async {
            let (turn, host) = (self.connections.lookup().await, host.to_owned());
            spawn_blocking(move || (look_up(&host, port), turn).0).await?
        };
        let found = timeout(LOOKUP_TIME, lookup).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        self.permitted(&name, found)
    }

    /// As [`Self::resolve`], for a library that calls back on a thread of its own.
    pub fn resolve_blocking(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, ReachError> {
        match self.granted(host, port).map_err(ReachError::Refused)? {
            Host::Address(address) => Ok(vec![SocketAddr::new(address, port)]),
            Host::Name(name) => self.permitted(&name, look_up(host, port)),
        }
    }

    /// Tries each address in turn. Keep the slot for as long as the connection.
    pub async fn connect(&self, host: &str, port: u16) -> Result<(TcpStream, Slot), Fault> {
        let slot = self.slot()?;
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        for address in self.resolve(host, port).await? {
            let connected = timeout(CONNECT_TIME, TcpStream::connect(address)).await.map_err(io::Error::from).flatten();
            match connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => return Ok((stream, slot)),
                Err(error) => failure = error,
            }
        }
        Err(Fault::unavailable(format!("cannot connect to {host}:{port}: {failure}")))
    }

    /// One of the tenant's connections, or an `unavailable` fault while all are in use.
    pub fn slot(&self) -> Result<Slot, Fault> {
        self.connections.try_slot()
    }

    pub(crate) fn connections(&self) -> &Connections {
        &self.connections
    }

    fn granted(&self, host: &str, port: u16) -> Result<Host, String> {
        let malformed = || format!("`{}` is not a host's name or address", shorten(host.to_owned(), 80).escape_debug());
        let host = Host::parse(host).ok_or_else(malformed)?;
        self.check_grant(&HostGrant::of(&host, port)).map(|()| host)
    }

    fn lacking(&self, wanted: &HostGrant) -> Option<&Owner> {
        self.lists.iter().find(|list| !list.grants.iter().any(|grant| grant.covers(wanted))).map(|list| &list.owner)
    }

    /// Whoever owns a name can point it anywhere, so a name alone grants only public addresses.
    fn permitted(&self, name: &str, found: io::Result<Vec<SocketAddr>>) -> Result<Vec<SocketAddr>, ReachError> {
        let unknown = |reason: &str| ReachError::Unreachable(format!("cannot find the address of {name}: {reason}"));
        let found = found.map_err(|error| {
            let reason = error.to_string();
            unknown(reason.strip_prefix("failed to lookup address information: ").unwrap_or(&reason))
        })?;
        let refusal = |address: &SocketAddr| {
            let (ip, is_local) = (address.ip().to_canonical(), name == "localhost");
            let kind = special::kind(ip).filter(|_| !(is_local && ip.is_loopback()))?;
            let wanted = HostGrant::of(&Host::Address(ip), address.port());
            let remedy = self.lacking(&wanted)?.remedy(&wanted);
            Some(format!(
                "{name} leads to the {kind} address {ip}, which must be granted as well as the name; {remedy}"
            ))
        };
        let permitted: Vec<_> = found.iter().copied().filter(|address| refusal(address).is_none()).collect();
        if permitted.is_empty() {
            return Err(found.iter().find_map(refusal).map_or_else(|| unknown("it has none"), ReachError::Refused));
        }
        Ok(permitted)
    }
}

impl Owner {
    fn name(&self) -> String {
        match self {
            Self::Tenant(tenant) => format!("the tenant `{tenant}`"),
            Self::Plugin(plugin) => format!("the plugin `{plugin}`"),
        }
    }

    fn remedy(&self, wanted: &HostGrant) -> String {
        let wanted = wanted.to_string();
        match self {
            Self::Tenant(tenant) => {
                let quote = if wanted.contains(['*', '[']) { "'" } else { "" };
                format!(
                    "ask the server's admin for `arashi tenant update {tenant} --allow-host {quote}{wanted}{quote}`"
                )
            }
            Self::Plugin(plugin) => format!("add \"{wanted}\" to `plugins.{plugin}.hosts` in the topology"),
        }
    }
}

fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((name, port).to_socket_addrs()?.collect())
}

/// Reads `HOST`, `HOST:PORT` or `[IPV6]:PORT`. The host comes without brackets.
pub fn split_host_port(text: &str, default_port: u16) -> Option<(String, u16)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port.parse().ok()?),
        _ => (text, default_port),
    };
    Host::parse(host).filter(|_| port != 0).map(|_| (host.trim_matches(['[', ']']).to_owned(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(list: &str) -> Vec<HostGrant> {
        list.split_whitespace().map(|grant| grant.parse().unwrap()).collect()
    }

    fn tenant(list: &str) -> Hosts {
        Hosts::of_tenant("acme", grants(list), Connections::default())
    }

    /// What may be connected to at port 5432, if the name is found at these addresses.
    fn permitted(hosts: &Hosts, name: &str, found: &str) -> Result<String, String> {
        hosts.check(name, 5432)?;
        let found = found.split(' ').map(|ip| SocketAddr::new(ip.parse().unwrap(), 5432)).collect();
        let permitted = hosts.permitted(name, Ok(found)).map_err(|error| error.to_string())?;
        Ok(permitted.iter().map(|address| address.ip().to_string()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_name_grants_only_its_public_addresses() {
        let hosts = tenant("db.example:5432 10.1.0.0/16:5432 10.2.0.0/16:80");
        let found = "127.0.0.1 11.0.0.1 ::ffff:10.3.0.1 10.2.0.1 10.1.0.1 ::ffff:10.1.0.2";
        assert_eq!(permitted(&hosts, "db.example", found).unwrap(), "11.0.0.1 10.1.0.1 ::ffff:10.1.0.2");
        let refusal = permitted(&hosts, "db.example", "::ffff:10.3.0.1").unwrap_err();
        assert!(refusal.ends_with("`arashi tenant update acme --allow-host 10.3.0.1:5432`"), "{refusal}");
        assert!(
            permitted(&hosts, "other.example", "10.1.0.1").unwrap_err().contains("--allow-host other.example:5432")
        );
        assert!(hosts.check("db.example", 5433).is_err() && hosts.check("11.0.0.1", 5432).is_err());
        assert_eq!(permitted(&Hosts::any(), "db.example", found).unwrap(), found);
    }

    #[test]
    fn localhost_grants_loopback_alone() {
        assert_eq!(permitted(&tenant("localhost"), "localhost", "::1 127.0.0.1 10.0.0.1").unwrap(), "::1 127.0.0.1");
        assert!(permitted(&tenant("*.localhost"), "a.localhost", "127.0.0.1").is_err());
    }

    #[test]
    fn a_plugin_needs_its_own_list_and_its_tenants() {
        let hosts = tenant("a.example b.example").of_plugin("geo", grants("b.example c.example"));
        assert!(hosts.check("a.example", 80).unwrap_err().contains("add \"a.example:80\" to `plugins.geo.hosts`"));
        assert_eq!(hosts.check("B.example.", 80), Ok(()));
        assert!(hosts.check("c.example", 80).unwrap_err().contains("the tenant `acme` may not"));
    }

    #[test]
    fn slots_run_out_and_come_back() {
        let hosts = tenant("");
        let mut slots: Vec<_> = (0..crate::MAX_CONNECTIONS).map(|_| hosts.slot().unwrap()).collect();
        assert!(hosts.of_plugin("geo", Vec::new()).slot().is_err());
        slots.pop();
        assert!(hosts.slot().is_ok());
    }

    #[test]
    fn a_port_is_optional() {
        for (text, split) in [("a", ("a", 9)), ("a:1", ("a", 1)), ("[::1]:1", ("::1", 1)), ("::1", ("::1", 9))] {
            assert_eq!(split_host_port(text, 9), Some((split.0.to_owned(), split.1)));
        }
        assert!(["", "a:", "a:0", "u:p@a", "tcp://a:1"].iter().all(|text| split_host_port(text, 9).is_none()));
    }
}
