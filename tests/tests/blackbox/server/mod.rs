//! `arashi serve`, and the commands that use it.
mod commands;
mod confinement;
mod deploying;
mod endurance;
mod inspecting;
mod requests;
mod routes;
mod secrets;
mod serving;
mod tenants;
mod wire;
