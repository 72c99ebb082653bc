//! The pause of a checkpoint, beside a `memcpy` of the same memory.

use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::{Result, ensure};
use farside_tests::{Job, scratch};

pub const SECTION: Section = Section {
    name: "checkpoint",
    about: "The pause of a checkpoint of 256 MiB a PE, beside memcpy",
    measure,
};

const PES: usize = 2;
const GOAL: f64 = 1.5;

fn measure(options: &Options) -> Result<bool> {
    let folder = scratch();
    let program = folder.path().join("checkpoint");
    let mut compiler = command(farside_tests::command("oshcc"));
    process::run(
        compiler
            .args(["-O2", "bench/checkpoint.c", "-o"])
            .arg(&program),
    )?;

    let contender = |name, job: Job| {
        Contender::new(name, move || {
            let outcome = job.run();
            ensure!(outcome.status.success(), "{outcome}");
            Ok(outcome.stdout)
        })
    };
    let job = Job::new(program, PES);
    let contenders = [
        contender("one node", job.clone()),
        contender("two nodes", job.flags(["--virtual-nodes", "2"])),
    ];
    let title = format!("ms for 256 MiB a PE, {PES} PEs");
    let mut table = Table::new(&title, &["pause", "memcpy", "ratio"]);
    let goals = [Goal::AtMost(GOAL), Goal::None];
    for (timings, goal) in interleave(&contenders, options)?.iter().zip(goals) {
        let rows = [
            ("checkpoint", goal),
            ("first", Goal::None),
            ("rollback", Goal::None),
        ];
        for (row, goal) in rows.into_iter().filter(|(row, _)| options.wants(row)) {
            let [pause, copy] = [row, "memcpy"].map(|row| timings.median(row));
            let ratio = pause.zip(copy).map(|(pause, copy)| pause / copy);
            table.row(
                &format!("{row}, {}", timings.name),
                &[pause, copy, ratio],
                goal,
            );
        }
    }
    Ok(table.finish())
}
