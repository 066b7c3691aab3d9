//! A bolt that does what each line tells it to, through WASI, and emits what came of it.

use arashi_sdk::prelude::*;

use self::bindings::wasi::{
    cli::{environment, exit, stdout},
    clocks::monotonic_clock,
    filesystem::preopens,
    sockets::{network::IpAddressFamily, tcp_create_socket},
};

mod bindings {
    wit_bindgen::generate!({ path: "imports.wit", generate_all });
}

#[derive(Tuple)]
struct Line<'a> {
    line: &'a str,
}

struct Obey {
    out: Stream<Line<'static>>,
}

impl Bolt for Obey {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default") })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        let mut outcome = input.line.to_owned();
        match input.line.split_once(' ').unwrap_or((input.line, "")) {
            ("sleep", milliseconds) => {
                monotonic_clock::subscribe_duration(milliseconds.parse::<u64>()? * 1_000_000).block();
            }
            ("print", text) => stdout::get_stdout().blocking_write_and_flush(format!("{text}\n").as_bytes())?,
            ("exit", _) => exit::exit(Err(())),
            ("surroundings", _) => {
                let (variables, arguments) = (environment::get_environment(), environment::get_arguments());
                outcome = format!("{variables:?} {arguments:?} {:?}", preopens::get_directories());
            }
            ("socket", _) => {
                let socket = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4);
                outcome = socket.map_or_else(|refusal| refusal.name(), |_| "made").to_owned();
            }
            _ => return Err(Error::fatal("no such order")),
        }
        self.out.emit(Line { line: &outcome });
        Ok(())
    }
}

export! { "obey" => Obey }
