//! `arashi serve`, and the commands that use it.
mod commands;
mod confinement;
mod endurance;
mod inspecting;
mod requests;
mod routes;
mod serving;
mod tenants;
mod wire;
mod deploying;
