//! `state`: what a topology has stored, as of its last commit.

use arashi_server::api::{StateInfo, StateList, StateRow};
use clap::Subcommand;

use super::{Done, client::Route, session::Session};
use crate::{exit::Exit, table::Table, terminal};

/// A state may be larger than memory, so its columns are lined up a page at a time.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  arashi state list word-count
  arashi state get word-count count/total moon
  arashi state scan word-count count/total --json > counts.jsonl")]
pub enum State {
    /// List a topology's states and their types
    List {
        /// The topology's name
        topology: String,
    },
    /// Show what a state has under one key. Exits with 1 if it has nothing
    Get {
        /// The topology's name
        topology: String,
        /// A pipeline's state, or COMPONENT/STATE
        state: String,
        /// Each field of the key and, for one entry of a map, its sub-key. \N is null
        #[arg(allow_negative_numbers = true)]
        key: Vec<String>,
    },
    /// Show all that a state has, from one commit
    Scan {
        /// The topology's name
        topology: String,
        /// A pipeline's state, or COMPONENT/STATE
        state: String,
        /// End after this many rows
        #[arg(short = 'n', long, value_name = "ROWS")]
        limit: Option<u64>,
    },
}

pub fn state(session: &Session, command: State) -> Done {
    match command {
        State::List { topology } => {
            session.show_list(&session.get(Route::topology(&topology, &["state"]))?, "it has no states", overview)
        }
        State::Get { topology, state, key } => {
            let route = Route::topology(&topology, &["state", "get"]).with("state", Some(state));
            print_rows(session, key.iter().fold(route, |route, field| route.with("key", Some(field))))
        }
        State::Scan { topology, state, limit } => {
            let route = Route::topology(&topology, &["state", "scan"]).with("state", Some(state));
            print_rows(session, route.with("limit", limit))
        }
    }
}

fn overview(StateList { states, .. }: &StateList) -> Vec<String> {
    let value = |it: &StateInfo| match &it.sub_key {
        Some(sub_key) => format!("map of {sub_key} to {}", it.value),
        None => it.value.clone(),
    };
    Table::new(states)
        .left("state", |it| &it.name)
        .left("key", |it| format!("({})", it.key.join(", ")))
        .left("value", value)
        .right("version", |it| it.version)
        .left("", |it| if it.empty { "empty" } else { "" })
        .lines()
}

fn print_rows(session: &Session, route: Route) -> Done {
    let mut stream = session.stream(route)?;
    let (mut page, mut page_bytes, mut is_first) = (Vec::new(), 0, true);
    let mut print_page = |page: &mut Vec<StateRow>| {
        let lines = table(&std::mem::take(page));
        terminal::print(lines.get(usize::from(!std::mem::take(&mut is_first))..).unwrap_or_default())
    };
    while !terminal::reader_has_left()
        && let Some(row) = stream.next_line()?
    {
        if session.json {
            terminal::print_json(&row.json)?;
            continue;
        }
        page_bytes += row.json.len();
        page.push(row.value);
        if page.len() == PAGE_ROWS || page_bytes >= PAGE_BYTES {
            print_page(&mut page)?;
            page_bytes = 0;
        }
    }
    print_page(&mut page)?;
    Ok(Exit::Done)
}

fn table(rows: &[StateRow]) -> Vec<String> {
    let mut table = Table::new(rows).left("key", |it| Vec::from_iter(it.key.iter().map(|field| field.get())).join(" "));
    if rows.iter().any(|it| it.sub_key.is_some()) {
        table = table.left("sub-key", |it| it.sub_key.as_ref().map_or("null", |sub_key| sub_key.get()));
    }
    table.left("value", |it| it.value.get()).lines()
}
