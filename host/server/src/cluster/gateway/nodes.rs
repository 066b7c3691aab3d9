//! What the server's admin may see of the nodes, and do to them.

use arashi_cluster::Member;
use arashi_model::shorten;

use crate::{
    ApiError, App,
    api::{NodeInfo, NodeStatus},
    cluster::Cluster,
};

impl App {
    /// By name. A single server has none.
    pub(crate) fn nodes(&self) -> Vec<NodeInfo> {
        let Some(cluster) = &self.cluster else { return Vec::new() };
        let (members, mut usage) = (cluster.node.members().borrow().clone(), self.topologies.node_usage());
        let describe = |member: Member| {
            let usage = usage.remove(&member.id.name).unwrap_or_default();
            let (topologies, tasks, pinned) = (usage.topologies, usage.tasks, usage.pinned);
            let status = match member {
                _ if !member.is_up() => NodeStatus::Down,
                _ if member.takes_work() => NodeStatus::Up,
                Member { is_leaving: false, .. } if topologies <= pinned.len() as u64 => NodeStatus::Drained,
                _ => NodeStatus::Draining,
            };
            let Member { id, cores, version, .. } = member;
            NodeInfo { name: id.name, status, topologies, tasks, pinned, cores, version }
        };
        members.into_iter().map(describe).collect()
    }

    pub(crate) async fn set_draining(&self, name: &str, is_draining: bool) -> Result<NodeInfo, ApiError> {
        let (cluster, _) = self.node(name)?;
        let is_another = |member: &Member| member.takes_work() && member.id.name != name;
        if is_draining && !cluster.node.up().iter().any(is_another) {
            return Err(ApiError::conflict(format!(
                "no other node could take the work of `{name}`; start one, or use `arashi node undrain`"
            )));
        }
        cluster.node.set_draining(name, is_draining).await?;
        Ok(self.node(name)?.1)
    }

    pub(crate) async fn remove_node(&self, name: &str) -> Result<(), ApiError> {
        let (cluster, node) = self.node(name)?;
        if node.status != NodeStatus::Down {
            return Err(ApiError::conflict(format!("the node `{name}` is running; stop it first")));
        }
        if node.topologies > 0 {
            return Err(ApiError::conflict(format!("the topologies of `{name}` have not moved yet; try again")));
        }
        Ok(cluster.node.forget(name).await?)
    }

    fn node(&self, name: &str) -> Result<(&Cluster, NodeInfo), ApiError> {
        let alone = || ApiError::not_found("this server has no nodes, because it was started without --cluster");
        let cluster = self.cluster.as_ref().ok_or_else(alone)?;
        let node = self.nodes().into_iter().find(|node| node.name == name).ok_or_else(|| {
            let name = shorten(name.to_owned(), 200);
            ApiError::not_found(format!("there is no node `{name}`; `arashi node list` shows them"))
        })?;
        Ok((cluster, node))
    }
}
