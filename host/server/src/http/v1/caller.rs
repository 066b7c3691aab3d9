//! Who is asking, and whether they may.

use std::{marker::PhantomData, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use tokio::sync::OwnedSemaphorePermit;

use super::gate::Visit;
use crate::{ApiError, App, api::Role, tenants::Tenant};

/// The least role that a route needs.
pub(super) mod role {
    use crate::api::Role;

    pub trait Needed {
        const ROLE: Role;
    }

    macro_rules! roles {
        ($($name:ident),*) => {$(
            pub enum $name {}

            impl Needed for $name {
                const ROLE: Role = Role::$name;
            }
        )*};
    }

    roles!(Ingest, Query, Read, Deploy, Admin, ServerAdmin);
}

/// A handler's first argument, so that nothing else is looked at before the role is.
pub(super) struct Caller<R> {
    /// The only one whose things the request may see.
    pub tenant: Arc<Tenant>,
    visit: Arc<Visit>,
    app: App,
    needed: PhantomData<fn() -> R>,
}

/// One of a tenant's places for answers that go on and on.
pub(super) struct Streaming {
    visit: Arc<Visit>,
    app: App,
    _place: OwnedSemaphorePermit,
}

impl<R: role::Needed> FromRequestParts<App> for Caller<R> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let visit = parts.extensions.get::<Arc<Visit>>().cloned();
        let visit = visit.ok_or_else(|| ApiError::internal("the route is not behind the gate"))?;
        let (role, own) = (visit.credential.role, &visit.credential.tenant);
        if !role.includes(R::ROLE) {
            return Err(ApiError::forbidden(format!("this needs the role {}, and the token has {role}", R::ROLE)));
        }
        // The routes of the server's admin name their tenant in the path.
        let tenant = if R::ROLE == Role::ServerAdmin { own.clone() } else { visit.acts_in(app, &parts.headers)? };
        visit.tenant.get_or_init(|| tenant.clone());
        let caller = Self { tenant, visit, app: app.clone(), needed: PhantomData };
        if caller.visit.is_change {
            caller.audit_in(&caller.tenant)?;
        }
        Ok(caller)
    }
}

impl<R> Caller<R> {
    pub fn token_name(&self) -> &str {
        &self.visit.credential.name
    }

    pub fn role(&self) -> Role {
        self.visit.credential.role
    }

    /// Says in the audit entry what the path does not.
    pub fn note(&self, detail: impl Into<String>) {
        *self.visit.detail.lock() = Some(detail.into());
    }

    /// Has the change recorded in a tenant's audit log, and keeps that tenant from being deleted until it is.
    pub fn audit_in(&self, tenant: &Arc<Tenant>) -> Result<(), ApiError> {
        let mut audited = self.visit.audited.lock();
        if !audited.iter().any(|(other, _)| Arc::ptr_eq(other, tenant)) {
            audited.push((tenant.clone(), tenant.presence()?));
        }
        Ok(())
    }

    pub fn stream(&self) -> Result<Streaming, ApiError> {
        let _place = self.tenant.traffic.open_streams.take()?;
        Ok(Streaming { visit: self.visit.clone(), app: self.app.clone(), _place })
    }
}

impl Streaming {
    pub async fn ended(&self) {
        tokio::select! {
            () = self.visit.credential.revoked() => {}
            () = self.app.stopping() => {}
            () = self.app.tenants.out_of_touch() => {}
        }
    }
}
