//! A bolt that takes each line as an order and a path in its first folder, and emits what came of it.

use arashi_sdk::prelude::*;
use wasip2::filesystem::{
    preopens::get_directories,
    types::{DescriptorFlags, ErrorCode, OpenFlags, PathFlags},
};

export! { "look" => Look }

#[derive(Tuple)]
struct Line<'a> {
    line: &'a str,
}

struct Look {
    out: Stream<Line<'static>>,
}

impl Bolt for Look {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { out: setup.stream("default") })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        let (order, path) = input.line.split_once(' ').unwrap_or((input.line, ""));
        self.out.emit(Line { line: &obey(order, path).unwrap_or_else(|code| code.name().to_owned()) });
        Ok(())
    }
}

fn obey(order: &str, path: &str) -> Result<String, ErrorCode> {
    let (folder, seen_at) = get_directories().remove(0);
    let open = |how, access| folder.open_at(PathFlags::SYMLINK_FOLLOW, path, how, access);
    let read = || open(OpenFlags::empty(), DescriptorFlags::READ);
    match order {
        "granted" => Ok(seen_at),
        "read" => {
            let file = read()?;
            let bytes = file.read_via_stream(0)?.blocking_read(1024).map_err(|_| ErrorCode::Io)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        }
        "list" => {
            let (listing, mut names) = (read()?.read_directory()?, Vec::new());
            while let Some(entry) = listing.read_directory_entry()? {
                names.push(entry.name);
            }
            names.sort();
            Ok(names.join(" "))
        }
        "write" => open(OpenFlags::empty(), DescriptorFlags::WRITE).map(|_| "opened".to_owned()),
        "create" => open(OpenFlags::CREATE, DescriptorFlags::READ).map(|_| "made".to_owned()),
        "remove" => folder.unlink_file_at(path).map(|()| "removed".to_owned()),
        // A stream outlives its descriptor.
        "hoard-files" => Ok(hoard(|| read()?.read_via_stream(0))),
        "hoard-listings" => Ok(hoard(|| folder.read_directory())),
        _ => Err(ErrorCode::Unsupported),
    }
}

/// How many it can hold at once, and why no more.
fn hoard<T>(another: impl Fn() -> Result<T, ErrorCode>) -> String {
    let mut held = Vec::new();
    loop {
        match another() {
            Ok(one) => held.push(one),
            Err(code) => return format!("{} {}", held.len(), code.name()),
        }
    }
}
