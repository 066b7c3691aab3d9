//! How soon an edit of a Rust plugin shows in the output of `arashi run --watch`.

use std::{
    fs,
    io::Write,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    Bench,
    counts::Total,
    report::{Figure, Samples},
    server::wait_until,
    tool,
};

const LOOK_EVERY: Duration = Duration::from_millis(10);
const TOPOLOGY: &str = "
name: watched
plugins: { words: . }
spouts:
  lines: { use: stdin }
bolts:
  split: { use: words/split, inputs: [{ from: lines }] }
  count: { use: words/count, inputs: [{ from: split, grouping: fields, by: [word] }] }
  out: { use: stdout, inputs: [{ from: count }] }
";

/// Each edit changes what a word adds to its total. A word is sent all along, so the totals show which code counted
/// it, and that the state was kept.
pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let project = bench.arashi.scratch()?;
    let (project, topology) = (project.path(), project.path().join("watched.yaml"));
    let arashi = |command| tool::run(Command::new(&bench.arashi.binary).arg(command).arg(project), "arashi");
    arashi("new")?;
    fs::write(&topology, TOPOLOGY)?;

    let mut builds = Samples::default();
    arashi("build")?;
    for step in 1..=bench.rounds as u64 {
        edit(project, step)?;
        let began = Instant::now();
        arashi("build")?;
        builds.push(began.elapsed().as_secs_f64());
    }

    let mut process = bench.arashi.run(&topology)?.flag("--watch").start()?;
    let (mut stdin, mut sent) = (process.stdin(), 0);
    let mut wait_for_step = |step: u64| {
        wait_until("the edit to show", LOOK_EVERY, || {
            ensure!(!process.has_ended()?, "the run has ended");
            // The last line may be half written.
            let totals = Vec::from_iter(process.rows::<Total>()?.map_while(Result::ok).map(|total| total.count));
            let steps = Vec::from_iter(totals.windows(2).map(|pair| pair[1].saturating_sub(pair[0])));
            ensure!(steps.is_sorted() && !steps.contains(&0), "the totals {totals:?} were not kept through an upgrade");
            if totals.len() == sent {
                stdin.write_all(b"rain\n")?;
                sent += 1;
            }
            Ok(steps.last() == Some(&step))
        })
    };
    let (mut edits, mut step) = (Samples::default(), bench.rounds as u64 + 1);
    wait_for_step(step)?;
    for _ in 0..bench.rounds {
        edit(project, step)?;
        let began = Instant::now();
        step += 1;
        wait_for_step(step)?;
        edits.push(began.elapsed().as_secs_f64());
    }
    Ok(vec![
        Figure::new("from a save to the new code's output", &edits, "s").at_most(3.0),
        Figure::new("`arashi build` alone, after such an edit", &builds, "s"),
        Figure::ratio("the whole, over the build alone", &edits, &builds),
    ])
}

fn edit(project: &Path, step: u64) -> Result<()> {
    let (file, old) = (project.join("src/lib.rs"), format!("unwrap_or(0) + {step};"));
    let source = fs::read_to_string(&file)?;
    ensure!(source.contains(&old), "the template has no `{old}`");
    Ok(fs::write(file, source.replace(&old, &format!("unwrap_or(0) + {};", step + 1)))?)
}
