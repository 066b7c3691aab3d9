//! A bolt written against the WIT alone: it emits the length in bytes of each line.

use self::{
    arashi::plugin::types::{Batch, Column, Error, ErrorKind, Field, Task},
    exports::arashi::plugin::{bolt, catalog},
};

wit_bindgen::generate!({ path: "../../wit", world: "bolt-plugin" });

struct Lengths;

impl catalog::Guest for Lengths {
    fn entries() -> Vec<catalog::Entry> {
        vec![catalog::Entry { name: "length".into(), kind: "bolt".into() }]
    }

    fn describe(_name: String, _config: String) -> Result<catalog::Description, String> {
        let field = |name: &str, ty: &str| Field { name: name.into(), type_: ty.into(), nullable: false };
        let fields = vec![field("bytes", "int")];
        Ok(catalog::Description {
            reads: Some(vec![field("line", "text")]),
            key: None,
            streams: vec![catalog::StreamSchema { name: "default".into(), fields, direct: false }],
            states: vec![],
            lookups: vec![],
            features: vec![],
        })
    }
}

impl bolt::Guest for Lengths {
    fn open(_name: String, _task: Task) -> Result<(), Error> {
        Ok(())
    }

    fn execute(call: bolt::Call) -> Result<bolt::Effects, Error> {
        let (consumed, outputs) = match call.event {
            bolt::Event::Tuples(tuples) => (tuples.batch.rows, vec![lengths(&tuples.batch)]),
            bolt::Event::Tick | bolt::Event::Finish => (1, vec![]),
            _ => return Err(Error { kind: ErrorKind::Fatal, message: "it asked for no such event".into() }),
        };
        let (failures, values, maps, timers, holds) = Default::default();
        Ok(bolt::Effects { consumed, failures, outputs, values, maps, timers, holds, again: false })
    }
}

fn lengths(&Batch { rows, ref columns }: &Batch) -> bolt::Output {
    let data = columns[0].offsets.windows(2).flat_map(|ends| i64::from(ends[1] - ends[0]).to_le_bytes()).collect();
    let tuples = Batch { rows, columns: vec![Column { validity: vec![], offsets: vec![], data }] };
    bolt::Output { stream: 0, tuples, parents: (0..rows).collect(), anchors: vec![], targets: vec![] }
}

export!(Lengths);
