//! Someone who may read the topology that a route names. The routes that take only this serve `arashi run` too.

use axum::{extract::FromRequestParts, http::request::Parts};

use super::{Caller, Path, long_answer::LongAnswer, role};
use crate::{
    ApiError, App,
    http::{listener::Closing, local::Site},
    inspect::Subject,
};

/// A handler's first argument, as a [`Caller`] is.
pub(super) struct Viewer {
    pub subject: Subject,
    admitted: Admitted,
}

enum Admitted {
    ByToken(Caller<role::Read>),
    FromOwnMachine(Closing),
}

impl Viewer {
    pub fn long_answer(&self) -> Result<LongAnswer, ApiError> {
        match &self.admitted {
            Admitted::ByToken(caller) => LongAnswer::new(caller),
            Admitted::FromOwnMachine(closing) => Ok(LongAnswer::until(closing.clone(), self.subject.memory())),
        }
    }
}

impl FromRequestParts<App> for Viewer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let Path(name) = Path::<String>::from_request_parts(parts, app).await?;
        let subject = Subject::served(app, &caller.tenant, app.topologies.get(&caller.tenant, &name)?);
        Ok(Self { subject, admitted: Admitted::ByToken(caller) })
    }
}

impl FromRequestParts<Site> for Viewer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, ApiError> {
        let Path(name) = Path::<String>::from_request_parts(parts, site).await?;
        let running = site.deployment.borrow().graph.name.clone();
        if name != running {
            return Err(ApiError::not_found(format!("this run has only the topology `{running}`")));
        }
        Ok(Self { subject: site.subject(), admitted: Admitted::FromOwnMachine(site.closing.clone()) })
    }
}
