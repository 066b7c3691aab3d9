//! The same `split` in each language: its speed on one core, and its second start.

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{
    Bench,
    counts::Counts,
    inputs::Text,
    report::{Figure, Samples},
    repository,
};

const SPEED: &str = "M words/s";

struct Language {
    name: &'static str,
    plugin: &'static str,
    /// Of the Bible, for a few seconds' work.
    copies: u64,
    least_speed: Option<f64>,
}

const LANGUAGES: [Language; 3] = [
    Language { name: "Rust", plugin: "words", copies: 50, least_speed: None },
    Language { name: "Python", plugin: "words-python", copies: 10, least_speed: Some(0.6) },
    Language { name: "JavaScript", plugin: "words-js", copies: 6, least_speed: Some(0.35) },
];

/// What a whole run took.
struct Cost {
    seconds: f64,
    /// Of every thread: reading, counting and start-up too.
    cpu_seconds: f64,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let (ten_lines, cache) = (bench.inputs.ten_lines()?, cache()?);
    let mut figures = Vec::new();
    for language in &LANGUAGES {
        split(bench, language, &ten_lines)?;
        let before = products(&cache)?;
        let start = |_| Ok(split(bench, language, &ten_lines)?.seconds * 1e3);
        let starts: Samples = (0..bench.rounds).map(start).collect::<Result<_>>()?;
        ensure!(products(&cache)? == before, "a second start in {} built or compiled something", language.name);
        figures.push(Figure::new(format!("{}, second start", language.name), &starts, "ms"));
    }
    let speed = |language: &Language| {
        let text = bench.inputs.bibles(bench.scaled(language.copies).max(1))?;
        Ok(text.million_words_a_second(split(bench, language, &text)?.cpu_seconds))
    };
    let [rust, python, javascript] = &LANGUAGES;
    let speeds = bench.interleave([&|| speed(rust), &|| speed(python), &|| speed(javascript)])?;
    for (language, samples) in LANGUAGES.iter().zip(&speeds) {
        let figure = Figure::new(format!("{}, for each core", language.name), samples, SPEED);
        match language.least_speed {
            None => figures.push(figure),
            Some(least) => {
                let ratio = Figure::ratio(format!("Rust / {}", language.name), &speeds[0], samples);
                figures.extend([figure.at_least(least), ratio]);
            }
        }
    }
    Ok(figures)
}

fn split(bench: &Bench, language: &Language, text: &Text) -> Result<Cost> {
    let run = bench.arashi.run(&repository("tests/bench/split.yaml"))?;
    let run = run.set("plugin", repository("plugins").join(language.plugin).display());
    let before = childrens_cpu_seconds()?;
    let ended = run.set("input", text.path.display()).option("--query", "counts=").finish()?;
    let cpu_seconds = childrens_cpu_seconds()? - before;
    let totals: Vec<(String, u64)> = ended.rows()?.next().context("the query gave no answer")??;
    Counts::from_totals(totals.into_iter().map(Ok))?.check(&text.counts, language.name)?;
    Ok(Cost { seconds: ended.seconds, cpu_seconds })
}

/// User and system time of the children that have ended, which the kernel counts in hundredths of a second.
fn childrens_cpu_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat").context("CPU time is read from /proc, so it needs Linux")?;
    let fields = stat.rsplit_once(") ").context("/proc/self/stat has an unknown form")?.1.split(' ');
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

/// Where the binary keeps what it builds.
fn cache() -> Result<PathBuf> {
    let given = env::var_os("ARASHI_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    given.or_else(|| Some(dirs::cache_dir()?.join("arashi"))).context("there is no home folder; set ARASHI_CACHE_DIR")
}

/// Every component and every file of machine code. Each is put in place by a rename, so a new one has a new inode.
fn products(cache: &Path) -> Result<BTreeSet<(PathBuf, u64)>> {
    let (mut found, mut folders) = (BTreeSet::new(), vec![cache.join("plugins"), cache.join("compiled")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let (path, metadata) = (entry.path(), entry.metadata()?);
            if metadata.is_dir() && !path.ends_with("work") {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "wasm" || extension == "compiled") {
                found.insert((path, metadata.ino()));
            }
        }
    }
    ensure!(!found.is_empty(), "{} holds no plugin", cache.display());
    Ok(found)
}
