//! The library's own memory: what a PE takes beyond a plain C program.

use super::table::{Goal, Table};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::{Context, Result};
use farside_tests::{Job, TempDir, scratch};
use std::fs;

pub const SECTION: Section = Section {
    name: "memory",
    about: "The library's own memory at 64 PEs",
    measure,
};

const PES: usize = 64;
pub const GOAL_KIB: f64 = 2048.0;

/// KiB for each PE.
pub struct Usage {
    /// The proportional set size, which divides a shared page among those who map it.
    resident: f64,
    page_tables: f64,
}

impl Usage {
    pub fn total(&self) -> f64 {
        self.resident + self.page_tables
    }
}

/// `bench/memory.c`, built with the library and without.
pub struct Gauge(TempDir);

impl Gauge {
    pub fn new() -> Result<Self> {
        let folder = scratch();
        let [plain, linked] = ["plain", "linked"].map(|name| folder.path().join(name));
        let flags = ["-O2", "bench/memory.c", "-o"];
        process::run(command("cc").args(flags).arg(plain).arg("-DPLAIN"))?;
        let oshcc = farside_tests::command("oshcc");
        process::run(command(oshcc).args(flags).arg(linked))?;
        Ok(Self(folder))
    }

    pub fn above_plain(&self, pes: usize, flags: &[&str], arguments: &[&str]) -> Result<Usage> {
        let of = |program| {
            let job = Job::new(self.0.path().join(program), pes);
            usage(&job.flags(flags).args(arguments).timeout(300), pes)
        };
        let (base, used) = (of("plain")?, of("linked")?);
        Ok(Usage {
            resident: used.resident - base.resident,
            page_tables: used.page_tables - base.page_tables,
        })
    }
}

fn measure(_: &Options) -> Result<bool> {
    let gauge = Gauge::new()?;
    let title = format!("KiB a PE above plain C, {PES} PEs");
    let mut table = Table::new(&title, &["resident", "page tables", "total"]);
    for (name, arguments) in [
        ("after collectives and a lock", &[][..]),
        ("after writing to every PE too", &["everyone"]),
    ] {
        let used = gauge.above_plain(PES, &[], arguments)?;
        let figures = [used.resident, used.page_tables, used.total()].map(Some);
        table.row(name, &figures, Goal::AtMost(GOAL_KIB));
    }
    Ok(table.finish())
}

/// Counts the launcher too, since it holds some of the job's memory.
fn usage(job: &Job, count: usize) -> Result<Usage> {
    let running = job.spawn();
    let output = running.wait_for_stdout("\n", count);
    let launcher = running.pid().to_string();
    let pes = output.lines().filter_map(|line| line.strip_prefix("pid "));
    let (mut resident, mut page_tables) = (0.0, 0.0);
    for pid in pes.chain([launcher.as_str()]) {
        resident += kibibytes(&format!("/proc/{pid}/smaps_rollup"), "Pss:")?;
        page_tables += kibibytes(&format!("/proc/{pid}/status"), "VmPTE:")?;
    }
    // The next job would share pages with any PE of this one that is still dying.
    running.signal(farside_tests::Signal::TERM);
    let _ = running.wait();
    Ok(Usage {
        resident: resident / count as f64,
        page_tables: page_tables / count as f64,
    })
}

fn kibibytes(file: &str, field: &str) -> Result<f64> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let value = text
        .split_whitespace()
        .skip_while(|word| *word != field)
        .nth(1);
    Ok(value
        .with_context(|| format!("{file} has no {field}"))?
        .parse()?)
}
