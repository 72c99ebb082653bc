//! What the profiler and the checker cost on the heat example, at 512 by 512 cells a PE.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::{Context, Result};
use farside_tests::scratch;
use std::time::Instant;

pub const SECTION: Section = Section {
    name: "tools",
    about: "The heat example under the profiler and the checker, beside a plain run",
    measure,
};

const PES: usize = 2;
/// Rows, columns and steps.
const ARGUMENTS: [&str; 3] = ["1024", "512", "4000"];

fn measure(options: &Options) -> Result<bool> {
    let folder = scratch();
    let [page, trace] = ["page.html", "trace.json"].map(|name| folder.path().join(name));
    let (page, trace) = (page.to_string_lossy(), trace.to_string_lossy());
    // A row's name, its flags for the launcher and the compiler, and how much slower it may be.
    let rows: [(&str, &[&str], &[&str], Goal); 4] = [
        ("profile", &["--profile", &page], &[], Goal::AtMost(1.05)),
        (
            "trace",
            &["--profile", &page, "--trace", &trace],
            &[],
            Goal::None,
        ),
        ("check", &["--check"], &[], Goal::AtMost(2.0)),
        (
            "check-loads-stores",
            &["--check"],
            &["--check"],
            Goal::AtMost(10.0),
        ),
    ];
    let title = format!("heat on {PES} PEs, whole job");
    let mut table = Table::new(&title, &["plain ms", "tool ms", "slowdown"]);
    let plain = Heat::new(&[], &[])?;
    for (name, launcher_flags, compiler_flags, goal) in rows {
        if !options.wants(name) {
            continue;
        }
        let observed = Heat::new(launcher_flags, compiler_flags)?;
        // The machine's speed drifts by more than the profiler costs, so neighbouring runs are compared.
        let pair = Contender::new(name, || {
            let (plain, tool) = (plain.milliseconds()?, observed.milliseconds()?);
            Ok(format!(
                "plain {plain}\ntool {tool}\nratio {}",
                tool / plain
            ))
        });
        let timings = interleave(&[pair], options)?;
        let figures = ["plain", "tool", "ratio"].map(|column| timings[0].median(column));
        table.row(name, &figures, goal);
    }
    Ok(table.finish())
}

struct Heat {
    farside: Implementation,
    program: std::path::PathBuf,
}

impl Heat {
    fn new(launcher_flags: &[&str], compiler_flags: &[&str]) -> Result<Self> {
        let farside = Implementation::farside(launcher_flags);
        let flags = [&["-g", "-lm"], compiler_flags].concat();
        let program = farside.compile("examples/heat.c", &flags)?;
        Ok(Self { farside, program })
    }

    /// From the launcher's start to its exit, so that writing a report counts.
    fn milliseconds(&self) -> Result<f64> {
        let start = Instant::now();
        let output = self.farside.launch(PES, &self.program, &ARGUMENTS)?;
        let is_correct = output.contains(": correct");
        is_correct
            .then(|| start.elapsed().as_secs_f64() * 1e3)
            .context("heat gave a wrong answer")
    }
}
