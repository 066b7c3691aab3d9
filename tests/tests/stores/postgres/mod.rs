mod crashes;
mod rejections;
mod setup;
mod values;

use arashi_tests::{services::Postgres, *};

/// Copies `in.jsonl`, whose records have these fields, to a sink that has this config beside its login.
fn topology(postgres: &Postgres, fields: &str, config: &str) -> String {
    format!(
        "name: copy
spouts:
  in: {{ use: file, config: {{ path: in.jsonl, format: jsonl, follow: '${{follow:-false}}', fields: {fields} }} }}
bolts:
  out:
    use: postgres
    parallelism: ${{tasks:-1}}
    inputs: [{{ from: in }}]
    config: {{ url: '{}', password: '${{secret:password}}', {config} }}
",
        postgres.url()
    )
}

fn run(dir: &Scratch, yaml: &str) -> Invocation {
    dir.run(yaml).env("ARASHI_SECRET_PASSWORD", Postgres::PASSWORD).dead_letters()
}

/// The `n` of each dead letter.
fn dead(dir: &Scratch) -> Vec<i64> {
    dir.dead_letters().iter().map(|letter| letter["values"]["n"].as_i64().unwrap()).collect()
}
