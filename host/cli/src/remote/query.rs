//! `query`, which is DRPC.

use arashi_server::Rows;
use clap::Args;
use serde::de::IgnoredAny;
use ureq::http::Method;

use super::{Done, client::Route, session::Session};
use crate::{
    exit::{Exit, Failure},
    terminal,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi query words 'cat the dog jumped'
  arashi query words cat --rows objects

The answer is always JSON.")]
pub struct Query {
    /// The query's name
    name: String,

    /// Its argument, as one text
    #[arg(default_value = "", hide_default_value = true, allow_negative_numbers = true)]
    args: String,

    /// Write the rows as `arrays` of values, or as `objects` with field names
    #[arg(long, value_name = "SHAPE", default_value = "arrays")]
    rows: Rows,
}

pub fn query(session: &Session, Query { name, args, rows }: Query) -> Done {
    let route = Route::new(&["drpc", &name]).with("rows", (rows == Rows::Objects).then_some("objects"));
    let answer = session.send::<IgnoredAny>(Method::POST, route, "text/plain; charset=utf-8", args);
    let answer = answer.map_err(|error| match Failure::from(error) {
        // Storm's status for a query that failed is that of a bad request.
        Failure::Usage(message) => Failure::Refused(message),
        failure => failure,
    })?;
    terminal::print_json(&answer.json)?;
    Ok(Exit::Done)
}
