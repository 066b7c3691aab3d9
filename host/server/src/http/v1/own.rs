//! The part of the API that `arashi run --listen` has: all that reads one topology, and nothing that changes it.

use axum::{Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};

use super::{Json, dead_letters, logs, metrics, profile, state, topologies};
use crate::{
    ApiError,
    api::{DEFAULT_TENANT, Identity, Overview, Role},
    files::blocking,
    http::local::Site,
    metrics::prometheus::{self, Scrape, Scraped},
};

pub fn routes() -> Router<Site> {
    let of_topology = Router::new()
        .route("/", get(topologies::show_topology))
        .route("/metrics", get(metrics::show_metrics))
        .route("/history", get(metrics::show_history))
        .route("/logs", get(logs::read_log))
        .route("/tap", get(logs::tap_stream))
        .route("/profile", get(profile::take_profile))
        .route("/dead-letters", get(dead_letters::list_dead_letters))
        .route("/state", get(state::list_states))
        .route("/state/get", get(state::get_state))
        .route("/state/scan", get(state::scan_state));
    let nobody =
        async || Json(Identity { tenant: DEFAULT_TENANT.into(), token: String::new(), role: Role::Read, node: None });
    let overview = async |State(site): State<Site>| Json(Overview { topologies: vec![site.subject().overview()] });
    Router::new()
        .route("/v1/whoami", get(nobody))
        .route("/v1/overview", get(overview))
        .route("/metrics", get(scrape))
        .nest("/v1/topologies/{topology}", of_topology)
}

async fn scrape(State(site): State<Site>) -> Result<impl IntoResponse, ApiError> {
    let scrape = Scrape { topologies: vec![Scraped::of(DEFAULT_TENANT, &site.subject())], ..Scrape::default() };
    Ok(([(CONTENT_TYPE, prometheus::CONTENT_TYPE)], blocking(|| scrape.into_text()).await?))
}
