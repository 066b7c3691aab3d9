//! Gives a tenant the quotas and grants that it had when its server was backed up.

use std::sync::Arc;

use axum::http::StatusCode;

use super::format::TenantEntry;
use crate::{
    ApiError, App,
    api::{Grants, QuotaChanges, Quotas, TenantChange},
    tenants::Tenant,
};

pub fn exactly(quotas: Quotas) -> QuotaChanges {
    QuotaChanges {
        memory_bytes: Some(quotas.memory_bytes),
        cpu_cores: Some(quotas.cpu_cores),
        stored_bytes: Some(quotas.stored_bytes),
        tasks: Some(quotas.tasks),
        topologies: Some(quotas.topologies),
        requests_per_second: Some(quotas.requests_per_second),
    }
}

/// Gives a note for each grant that this machine cannot honour, such as of a folder that it lacks.
pub async fn apply(app: &App, tenant: &Arc<Tenant>, entry: TenantEntry) -> Result<Vec<String>, ApiError> {
    let change = |quotas, grant| app.tenants.change(tenant, TenantChange { quotas, grant, ..TenantChange::default() });
    change(exactly(entry.quotas), Grants { folders: Vec::new(), hosts: entry.grants.hosts }).await?;
    let mut notes = Vec::new();
    for folder in entry.grants.folders {
        match change(QuotaChanges::default(), Grants { folders: vec![folder], hosts: Vec::new() }).await {
            Err(error) if error.status() == StatusCode::BAD_REQUEST => {
                notes.push(format!("the tenant `{}` has lost a grant, because {error}", tenant.name()));
            }
            changed => drop(changed?),
        }
    }
    Ok(notes)
}
