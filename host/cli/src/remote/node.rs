//! `node`.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use arashi_server::api::{NodeInfo, NodeList, NodeStatus};
use clap::Subcommand;
use serde_json::json;

use super::{
    Done,
    client::{Reply, Route},
    session::Session,
};
use crate::{
    exit::Failure,
    table::{Table, counted},
};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi node list
  arashi node drain b --wait 5m
  arashi node undrain b")]
pub enum Node {
    /// List the nodes, with their work
    List,
    /// Move a node's topologies to the others, and give it no more. It still answers requests
    Drain {
        /// The node's name
        name: String,
        /// Return only when it is drained, and fail if that takes longer than this
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        wait: Option<Duration>,
    },
    /// Let a drained node take work again
    Undrain {
        /// The node's name
        name: String,
    },
    /// Take a node that is down for good off the list
    Remove {
        /// The node's name
        name: String,
    },
}

pub fn node(session: &Session, command: Node) -> Done {
    match command {
        Node::List => {
            let none = "there are no nodes, because the server was started without --cluster";
            session.show_list(&reply(list(session)?), none, |nodes| table(nodes))
        }
        Node::Drain { name, wait } => {
            let mut node = session.post(Route::v1(&["nodes", &name, "drain"]), &json!({}))?;
            if let Some(patience) = wait {
                node = reply(wait_until_drained(session, node.value, patience)?);
            }
            session.show(&node, |node| vec![headline(node)])
        }
        Node::Undrain { name } => {
            let node = session.post(Route::v1(&["nodes", &name, "undrain"]), &json!({}))?;
            session.show(&node, |node| vec![headline(node)])
        }
        Node::Remove { name } => {
            session.delete(Route::v1(&["nodes", &name]))?;
            session.confirm(json!({ "removed": name }), format!("removed the node {name}"))
        }
    }
}

fn list(session: &Session) -> Result<Vec<NodeInfo>, Failure> {
    Ok(session.get::<NodeList>(Route::v1(&["nodes"]))?.value.nodes)
}

fn reply<T: serde::Serialize>(value: T) -> Reply<T> {
    Reply { json: json!(value).to_string(), value }
}

fn wait_until_drained(session: &Session, mut node: NodeInfo, patience: Duration) -> Result<NodeInfo, Failure> {
    let began = Instant::now();
    while node.status != NodeStatus::Drained && (node.status != NodeStatus::Down || node.topologies > 0) {
        if began.elapsed() >= patience {
            return Err(anyhow!("{}, after {}", headline(&node), humantime::format_duration(patience)).into());
        }
        thread::sleep(LOOK_INTERVAL);
        let listed = list(session)?.into_iter().find(|listed| listed.name == node.name);
        node = listed.ok_or_else(|| anyhow!("the node {} has been removed", node.name))?;
    }
    Ok(node)
}

fn headline(NodeInfo { name, status, tasks, pinned, .. }: &NodeInfo) -> String {
    let pinned = if pinned.is_empty() { String::new() } else { format!("; pinned to it: {}", pinned.join(", ")) };
    format!("{name} is {status}, with {}{pinned}", counted(*tasks, "task"))
}

fn table(nodes: &[NodeInfo]) -> Vec<String> {
    let table = Table::new(nodes)
        .left("node", |it| &it.name)
        .left("status", |it| it.status)
        .right("topologies", |it| it.topologies)
        .right("tasks", |it| it.tasks)
        .right("cores", |it| it.cores)
        .left("version", |it| &it.version);
    match nodes.iter().any(|it| !it.pinned.is_empty()) {
        true => table.left("pinned", |it| it.pinned.join(" ")).lines(),
        false => table.lines(),
    }
}
