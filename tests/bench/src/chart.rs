//! The chart of `docs/performance.md`: a panel of bars for each kind of work.
//!
//! Each section's bars are kept, so a section that is run again changes only its own panels.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{
    report::{Samples, rounded},
    sections::Section,
};

const COLUMNS: usize = 2;
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 430;
const HEADING_HEIGHT: usize = 42;
const BAR_PITCH: usize = 22;
const NAME_WIDTH: f64 = 72.0;
const LONGEST_BAR: f64 = 285.0;

#[derive(Deserialize, Serialize)]
pub struct Bar {
    pub panel: String,
    pub contestant: String,
    pub unit: String,
    pub samples: Samples,
}

pub struct Chart {
    results: PathBuf,
    path: PathBuf,
}

impl Chart {
    pub fn open(folder: &Path, percent: u64, path: Option<PathBuf>) -> Result<Self> {
        let results = folder.join(format!("results-{percent}"));
        fs::create_dir_all(&results)?;
        Ok(Self { results, path: path.unwrap_or_else(|| folder.join("chart.svg")) })
    }

    pub fn update(&self, section: Section, bars: Vec<Bar>) -> Result<()> {
        if bars.is_empty() {
            return Ok(());
        }
        fs::write(self.file_of(section), serde_json::to_vec(&bars)?)?;
        let mut all = Vec::new();
        for file in Section::value_variants().iter().map(|&section| self.file_of(section)).filter(|file| file.exists())
        {
            let bars = serde_json::from_slice::<Vec<Bar>>(&fs::read(&file)?);
            all.extend(bars.with_context(|| format!("cannot read {}; delete it", file.display()))?);
        }
        fs::write(&self.path, draw(&all)).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn file_of(&self, section: Section) -> PathBuf {
        let name = section.to_possible_value().expect("no section is hidden");
        self.results.join(format!("{}.json", name.get_name()))
    }
}

fn draw(bars: &[Bar]) -> String {
    let panels: Vec<_> = bars.chunk_by(|bar, next| bar.panel == next.panel).collect();
    let (mut body, mut top) = (String::new(), MARGIN);
    for row in panels.chunks(COLUMNS) {
        for (column, panel) in row.iter().enumerate() {
            let left = MARGIN + column * PANEL_WIDTH;
            body += &format!("<g transform=\"translate({left} {top})\">\n{}</g>\n", draw_panel(panel));
        }
        top += HEADING_HEIGHT + BAR_PITCH * row.iter().map(|panel| panel.len()).max().unwrap_or(0) + MARGIN;
    }
    let (width, height) = (2 * MARGIN + COLUMNS * PANEL_WIDTH, top + MARGIN);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Arashi beside its peers</title>
<rect width="{width}" height="{height}" rx="6" fill="#fff"/>
{body}<text x="{MARGIN}" y="{top}" dy="4" font-size="12" fill="#59636e">A bar is the median of the rounds, and its line is their range.</text>
</svg>
"##
    )
}

fn draw_panel(bars: &[Bar]) -> String {
    let Bar { panel, unit, .. } = &bars[0];
    let better = if unit.ends_with("/s") { "more" } else { "less" };
    let mut svg = format!(
        r##"<text y="12" font-size="14" font-weight="bold">{panel}</text>
<text y="30" font-size="12" fill="#59636e">{unit}, {better} is better</text>
"##
    );
    let scale = LONGEST_BAR / bars.iter().map(|bar| bar.samples.highest()).fold(f64::MIN_POSITIVE, f64::max);
    for (index, Bar { contestant, samples, .. }) in bars.iter().enumerate() {
        let (top, value) = (HEADING_HEIGHT + index * BAR_PITCH, rounded(samples.median()));
        let [lowest, highest] = [samples.percentile(0), samples.highest()].map(|sample| NAME_WIDTH + sample * scale);
        let (length, middle, base) = ((samples.median() * scale).max(1.0), top + 8, top + 13);
        let colour = match contestant.as_str() {
            "Arashi" => "#2f6fde",
            "Flink" => "#e39b3b",
            "Storm" => "#4aa58c",
            _ => "#aab1b9",
        };
        svg += &format!(
            r##"<text y="{base}">{contestant}</text>
<rect x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="16" fill="{colour}"/>
<path d="M{lowest:.1} {middle}H{highest:.1}" stroke="#1f2328"/>
<text x="{highest:.1}" dx="7" y="{base}">{value}</text>
"##
        );
    }
    svg
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_that_is_run_again_replaces_only_its_own_bars() {
        let folder = tempfile::tempdir().unwrap();
        let chart = Chart::open(folder.path(), 100, None).unwrap();
        let bar = |panel: &str, sample| {
            let samples = Samples::from_iter([sample]);
            Bar { panel: panel.into(), contestant: "Arashi".into(), unit: "ms".into(), samples }
        };
        chart.update(Section::Latency, vec![bar("first", 111.0)]).unwrap();
        chart.update(Section::Drpc, vec![bar("second", 200.0), bar("second", 600.0)]).unwrap();
        chart.update(Section::Latency, vec![bar("first", 333.0)]).unwrap();
        let svg = fs::read_to_string(folder.path().join("chart.svg")).unwrap();
        assert_eq!([">111<", ">200<", ">333<"].map(|value| svg.contains(value)), [false, true, true]);
        assert!(svg.contains(&format!("width=\"{:.1}\"", LONGEST_BAR / 3.0)), "{svg}");
    }
}
