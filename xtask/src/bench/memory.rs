//! The library's own memory: what a PE takes beyond a plain C program.

use super::table::{Goal, Table};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::{Context, Result};
use farside_tests::{Job, scratch};
use std::fs;

pub const SECTION: Section = Section {
    name: "memory",
    about: "The library's own memory at 64 PEs",
    measure,
};

const PES: usize = 64;
const GOAL_KIB: f64 = 2048.0;

/// KiB for each PE.
struct Usage {
    /// The proportional set size, which divides a shared page among those who map it.
    resident: f64,
    page_tables: f64,
}

fn measure(_: &Options) -> Result<bool> {
    let folder = scratch();
    let (plain, linked) = (folder.path().join("plain"), folder.path().join("linked"));
    let flags = ["-O2", "bench/memory.c", "-o"];
    process::run(command("cc").args(flags).arg(&plain).arg("-DPLAIN"))?;
    process::run(
        command(farside_tests::command("oshcc"))
            .args(flags)
            .arg(&linked),
    )?;

    let base = usage(&Job::new(plain, PES))?;
    let job = Job::new(linked, PES);
    let title = format!("KiB a PE above plain C, {PES} PEs");
    let mut table = Table::new(&title, &["resident", "page tables", "total"]);
    for (name, job) in [
        ("after collectives and a lock", job.clone()),
        ("after writing to every PE too", job.arg("everyone")),
    ] {
        let used = usage(&job)?;
        let (resident, tables) = (
            used.resident - base.resident,
            used.page_tables - base.page_tables,
        );
        let figures = [resident, tables, resident + tables].map(Some);
        table.row(name, &figures, Goal::AtMost(GOAL_KIB));
    }
    Ok(table.finish())
}

/// Counts the launcher too, since it holds some of the job's memory.
fn usage(job: &Job) -> Result<Usage> {
    let running = job.spawn();
    let output = running.wait_for_stdout("\n", PES);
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
        resident: resident / PES as f64,
        page_tables: page_tables / PES as f64,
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
