//! Issuing and revoking tokens.

use axum::{extract::State, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Caller, Json, Path, role};
use crate::{
    ApiError, App,
    api::{Identity, IssuedToken, NewToken, TokenList},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(whoami)).routes(routes!(list_tokens, issue_token)).routes(routes!(revoke_token))
}

/// The caller's tenant, token and role.
#[utoipa::path(get, path = "/v1/whoami", tag = "tokens", security(("token" = ["query"])),
    responses((status = 200, description = "The token is good", body = Identity)))]
async fn whoami(caller: Caller<role::Query>, State(app): State<App>) -> Json<Identity> {
    let node = app.cluster.map(|cluster| cluster.node.id().name.clone());
    Json(Identity { tenant: caller.tenant.name().into(), token: caller.token_name().into(), role: caller.role(), node })
}

/// The names and roles of the tenant's tokens.
#[utoipa::path(get, path = "/v1/tokens", tag = "tokens", security(("token" = ["admin"])),
    responses((status = 200, description = "By name", body = TokenList)))]
async fn list_tokens(caller: Caller<role::Admin>) -> Json<TokenList> {
    Json(TokenList { tokens: caller.tenant.tokens() })
}

/// Makes a token.
#[utoipa::path(post, path = "/v1/tokens", tag = "tokens", security(("token" = ["admin"])), request_body = NewToken,
    responses((status = 201, description = "The token, shown only now", body = IssuedToken)))]
async fn issue_token(
    caller: Caller<role::Admin>,
    Json(new): Json<NewToken>,
) -> Result<(StatusCode, Json<IssuedToken>), ApiError> {
    let issued = caller.tenant.issue_token(new).await?;
    caller.note(format!("{}, role {}", issued.name, issued.role));
    Ok((StatusCode::CREATED, Json(issued)))
}

/// Revokes a token by its name, and ends its streams.
#[utoipa::path(delete, path = "/v1/tokens/{token}", tag = "tokens", security(("token" = ["admin"])),
    params(("token" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_token(caller: Caller<role::Admin>, Path(name): Path<String>) -> Result<StatusCode, ApiError> {
    caller.tenant.revoke_token(&name).await.map(|()| StatusCode::NO_CONTENT)
}
