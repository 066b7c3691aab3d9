//! `audit`.

use arashi_server::api::AuditPage;
use clap::Args;

use super::{Done, client::Route, session::Session};
use crate::table::Table;

#[derive(Args)]
#[command(after_help = "\
Examples:
  arashi audit
  arashi audit -n 1000 --before 5000 --json")]
pub struct Audit {
    /// How many entries to show, at most 1000 [default: 100]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Show the entries before this one, in place of the latest
    #[arg(long, value_name = "NUMBER")]
    before: Option<u64>,
}

pub fn audit(session: &Session, Audit { limit, before }: Audit) -> Done {
    let page = session.get(Route::v1(&["audit"]).with("limit", limit).with("before", before))?;
    session.show_list(&page, "there are no entries", |AuditPage { entries }| {
        Table::new(entries)
            .right("number", |it| it.number)
            .left("time", |it| &it.time)
            .left("token", |it| &it.token)
            .left("from", |it| &it.from)
            .left("status", |it| it.status)
            .left("request", |it| format!("{} {}", it.method, it.path))
            .left("detail", |it| it.detail.as_deref().unwrap_or_default())
            .lines()
    })
}
