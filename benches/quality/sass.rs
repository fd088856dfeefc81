//! What ptxas makes of some PTX.

use std::fs;
use std::process::Command;

use crate::suite::{Result, tool};
use crate::{FILES, SM, children_seconds};

pub struct Sass {
    /// Instructions and labels.
    lines: Vec<String>,
    pub registers: f64,
    pub spilled: f64,
    /// The CPU time that ptxas took.
    pub seconds: f64,
}

impl Sass {
    /// Leaves the PTX and the listing in files of this name.
    pub fn assemble(name: &str, text: &str) -> Result<Self> {
        let [ptx, cubin, sass] = ["ptx", "cubin", "sass"].map(|kind| format!("{FILES}/{name}.{kind}"));
        fs::write(&ptx, text)?;
        let start = children_seconds()?;
        let report = tool(Command::new("ptxas").args(["-v", &format!("-arch=sm_{SM}"), "-o", &cubin, &ptx]))?;
        // Linux counts in ticks of 10 ms.
        let seconds = (children_seconds()? - start).max(0.01);
        let number_before = |words: &str| -> Result<f64> {
            let number = report.split_once(words).and_then(|(before, _)| before.split_whitespace().next_back());
            Ok(number.ok_or_else(|| format!("ptxas did not report{words}"))?.parse()?)
        };
        let listing = tool(Command::new("nvdisasm").args(["-c", &cubin]))?;
        fs::write(sass, &listing)?;
        let line = |line: &str| match line.trim().split_once("*/") {
            Some((_, code)) if code.ends_with(';') && !code.contains(" NOP") => Some(code.trim().to_owned()),
            _ => line.starts_with(".L_x_").then(|| line.trim().to_owned()),
        };
        let lines = listing.lines().filter_map(line).collect();
        Ok(Self {
            lines,
            registers: number_before(" registers")?,
            spilled: number_before(" bytes spill stores")?,
            seconds,
        })
    }

    /// The instructions of the whole kernel, less the branch to itself at the end, which never runs.
    pub fn size(&self) -> f64 {
        count(&self.lines, ";") - 1.0
    }

    /// The instructions for each `marker` in the innermost loop that has the most of them.
    pub fn per_trip(&self, marker: &str) -> Option<f64> {
        let back_edge = |(end, line): (usize, &String)| {
            let label = line.split_once("BRA `(")?.1.split_once(')')?.0;
            let start = self.lines[..end].iter().position(|line| line.strip_suffix(':') == Some(label))?;
            // A slow path after the end also jumps back.
            let body = &self.lines[start..=end];
            (count(body, marker) > 0.0 && !body.iter().any(|line| line.starts_with("EXIT"))).then_some(start..end + 1)
        };
        let loops: Vec<_> = self.lines.iter().enumerate().filter_map(back_edge).collect();
        let innermost =
            loops.iter().filter(|outer| !loops.iter().any(|other| other.start > outer.start && other.end < outer.end));
        let body = innermost.map(|range| &self.lines[range.clone()]).max_by_key(|body| count(body, marker) as u32)?;
        Some(count(body, ";") / count(body, marker))
    }
}

fn count(lines: &[String], text: &str) -> f64 {
    lines.iter().filter(|line| line.contains(text)).count() as f64
}
