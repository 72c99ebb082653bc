//! Tagged messages beside MPI's, and what local recovery costs and saves.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::Result;

pub const SECTION: Section = Section {
    name: "tags",
    about: "Tagged messages beside MPI_Send and MPI_Recv, and local recovery",
    measure,
};

const SOURCE: &str = "bench/tags.c";
const LOCAL: &str = "--recover=local";
/// As in the source.
const STEPS: f64 = 400.0;
const ROWS: [&str; 6] = [
    "pingpong_8",
    "pingpong_4K",
    "pingpong_1M",
    "stream_64K",
    "stream_1M",
    "ghost_step",
];

fn contender<'a>(
    implementation: &'a Implementation,
    flags: &[&str],
    modes: &'a [&str],
) -> Result<Contender<'a>> {
    let program = implementation.compile(SOURCE, flags)?;
    Ok(Contender::new(&implementation.name, move || {
        let launch = |mode: &&str| implementation.launch(2, &program, &[mode]);
        modes.iter().map(launch).collect()
    }))
}

fn speed(title: &str, layout: &[&str], peer: &str, options: &Options) -> Result<bool> {
    let (plain, mpi) = (
        Implementation::farside(layout),
        Implementation::peer(peer, options)?,
    );
    let logging = Implementation::farside(&[layout, &[LOCAL]].concat());
    let contenders = [
        contender(&plain, &[], &["speed", "ghosts"])?,
        contender(&mpi, &["-DWITH_MPI", "-lmpi"], &["speed", "ghosts"])?,
        contender(&logging, &[], &["ghosts"])?,
    ];
    let timings = interleave(&contenders, options)?;
    let mut table = Table::comparing(title, &timings[..2]);
    for row in ROWS {
        table.speed_up(row, &timings[..2], Goal::AtLeast(1.0));
    }
    let is_fast = table.finish();

    let mut table = Table::new("with logging", &["farside", peer, "ratio"]);
    let [logged, rival] = [2, 1].map(|contender| timings[contender].median("ghost_step"));
    let ratio = logged.zip(rival).map(|(logged, rival)| logged / rival);
    table.row("ghost_step", &[logged, rival, ratio], Goal::AtMost(1.05));
    table.row("checkpoint", &[timings[2].median("checkpoint")], Goal::None);
    Ok(table.finish() && is_fast)
}

/// The last numbers of the lines that start so.
fn sum(output: &str, start: &str) -> f64 {
    let lines = output.lines().filter(|line| line.starts_with(start));
    let numbers = lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
    numbers.sum()
}

fn savings() -> Result<bool> {
    let (global, local) = (
        Implementation::farside(&[]),
        Implementation::farside(&[LOCAL]),
    );
    let output = local.launch(4, &local.compile("examples/blocks.c", &[])?, &["3"])?;
    let [stored, delivered] = ["stored", "delivered"].map(|row| sum(&output, row) / 1024.0);
    let mut table = Table::new(
        "KiB for a round, 4 PEs",
        &["stored", "every message", "ratio"],
    );
    let figures = [stored, delivered, delivered / stored].map(Some);
    table.row("multiplication", &figures, Goal::AtLeast(2.0));
    let is_small = table.finish();

    let program = local.compile(SOURCE, &[])?;
    let mut table = Table::new("steps repeated, 4 PEs", &["in all", "by survivors"]);
    for (name, launcher, goal) in [
        ("global", &global, Goal::None),
        ("local", &local, Goal::AtMost(0.0)),
    ] {
        let output = launcher.launch(4, &program, &[name])?;
        let all = sum(&output, "executed") - 4.0 * STEPS;
        let own = sum(&output, "executed 1 ") - STEPS;
        table.row(name, &[Some(all), Some(all - own)], goal);
    }
    Ok(table.finish() && is_small)
}

fn measure(options: &Options) -> Result<bool> {
    let near = speed("microseconds, one node", &[], "openmpi5", options)?;
    let far = speed(
        "microseconds, TCP",
        &["--virtual-nodes=2"],
        "openmpi5-tcp",
        options,
    )?;
    Ok(savings()? && near && far)
}
