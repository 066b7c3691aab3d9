//! Holds a deploy to its `--node` and `--nodes`, and to the files that it uses.

use arashi_model::shorten;

use super::{Site, Whereabouts, moved};
use crate::{
    ApiError,
    topologies::{Fleet, proposal::Proposal, saved::Wishes, ties},
};

impl Site {
    pub fn check_wishes(&self, wishes: &Wishes) -> Result<(), ApiError> {
        let members = self.node.members().borrow().clone();
        if let Some(name) = &wishes.node {
            let Some(member) = members.iter().find(|member| member.id.name == *name) else {
                let name = shorten(name.clone(), 100);
                return Err(ApiError::bad_request(format!("there is no node `{name}`; `arashi node list` shows them")));
            };
            if !member.is_up() || member.is_leaving {
                return Err(ApiError::conflict(format!("the node `{name}` is down; start it, or choose another")));
            }
        }
        match wishes.nodes.filter(|nodes| !(1..=members.len()).contains(&(*nodes as usize))) {
            Some(nodes) => Err(ApiError::bad_request(format!(
                "it cannot run on {nodes} nodes; give --nodes a number from 1 to {}",
                members.len()
            ))),
            None => Ok(()),
        }
    }

    pub fn expect_pin_here(&self, wishes: &Wishes) -> Result<(), ApiError> {
        match wishes.node.as_ref().filter(|node| *node != self.name()) {
            Some(node) => Err(ApiError::unavailable(format!(
                "it is pinned to the node `{node}`, which is down; start that, or deploy it again with another --node"
            ))),
            None => Ok(()),
        }
    }

    /// Makes sure that this is the node for a revision. If that pins the topology here, it is fetched.
    pub async fn receive(&self, fleet: &Fleet, proposal: &Proposal) -> Result<(), ApiError> {
        let (name, pin, tenant) = (proposal.name(), &proposal.wishes.node, &fleet.home.tenant);
        if let (Some(component), None) = (ties::user_of_files(&proposal.planned.plan), pin) {
            return Err(ApiError::unprocessable(format!(
                "`{component}` uses files, and each node of a cluster has its own; \
                 deploy `{name}` with `--node NAME` to keep it on the node that has them"
            )));
        }
        let is_pinned_here = pin.as_ref().filter(|_| !proposal.options.dry_run).map(|node| node == self.name());
        self.mirror.refresh().await?;
        match (self.whereabouts(tenant, name), is_pinned_here) {
            (_, Some(false)) => Err(moved(name)),
            (Whereabouts::Here | Whereabouts::Nowhere, _) => Ok(()),
            (_, Some(true)) => self.fetch(fleet, name).await,
            (_, None) => Err(moved(name)),
        }
    }
}
