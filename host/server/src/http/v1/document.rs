//! The OpenAPI document, with what all routes have in common added once.

use axum::{Extension, body::Bytes, http::header::CONTENT_TYPE, response::IntoResponse};
use serde_json::{Value, json};
use utoipa::{PartialSchema, openapi::OpenApi};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::drpc;
use crate::{
    App,
    api::{ErrorBody, Role},
    http::refusal::DrpcError,
};

#[derive(Clone)]
pub(super) struct Document(Bytes);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_openapi))
}

/// This document.
#[utoipa::path(get, path = "/v1/openapi.json", tag = "server",
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn get_openapi(Extension(Document(json)): Extension<Document>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], json)
}

pub(super) fn complete(routes: OpenApi) -> Extension<Document> {
    let mut document = json!(routes);
    document["info"] = json!({
        "title": "Arashi",
        "version": env!("CARGO_PKG_VERSION"),
        "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
    });
    let components = &mut document["components"];
    components["schemas"]["ErrorBody"] = json!(ErrorBody::schema());
    components["schemas"]["DrpcError"] = json!(DrpcError::schema());
    components["securitySchemes"]["token"] = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "Each operation names the least role that it needs: \
                        query < read < deploy < admin < server-admin, and ingest < deploy.",
    });
    components["parameters"]["Tenant"] = json!({
        "name": "Arashi-Tenant",
        "in": "header",
        "description": "The tenant that the server's admin acts in. Other tokens act in their own.",
        "schema": { "type": "string" },
    });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        let error = if drpc::is_route(path) { "DrpcError" } else { "ErrorBody" };
        for (_, operation) in item.as_object_mut().into_iter().flatten() {
            complete_operation(operation, error);
        }
    }
    Extension(Document(document.to_string().into()))
}

fn complete_operation(operation: &mut Value, error: &str) {
    let Some(role) = operation.pointer("/security/0/token/0") else { return };
    if *role != json!(Role::ServerAdmin) {
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        parameters.push(json!({ "$ref": "#/components/parameters/Tenant" }));
        operation["parameters"] = parameters.into();
    }
    let content = json!({ "application/json": { "schema": { "$ref": format!("#/components/schemas/{error}") } } });
    for (status, description) in [
        ("401", "No token, or one that is unknown or revoked"),
        ("403", "Too weak a role, or another tenant"),
        ("429", "Over the tenant's request quota, or too many requests at once"),
        ("default", "Any other error"),
    ] {
        operation["responses"][status] = json!({ "description": description, "content": content });
    }
}
