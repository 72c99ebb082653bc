//! The safe Rust API beside the C one, in the same loops.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process;
use anyhow::Result;
use farside_tests::{cargo, target_dir};

pub const SECTION: Section = Section {
    name: "rust",
    about: "The Rust API beside the C one, at two PEs",
    measure,
};

const GOAL: f64 = 1.2;
/// What follows a colon names another way to do the C row's work.
const ROWS: &str = "put8 put8_quiet get8 put_4k iput_1k fetch_add compare_swap ping_pong histogram \
    barrier broadcast_8 broadcast_1m reduce_8 reduce_8:value reduce_1m alltoall_1m lock malloc_free";

fn in_c(row: &str) -> &str {
    match row {
        // Rust has only the team's form, which fills the root's dest too.
        "broadcast_1m" => "team_broadcast_1m",
        _ => row.split_once(':').map_or(row, |(row, _)| row),
    }
}

fn measure(options: &Options) -> Result<bool> {
    let farside = Implementation::farside(&[]);
    let c = farside.compile("bench/shmem_bench.c", &[])?;
    let build = [
        "build",
        "--release",
        "--package=farside",
        "--example=operations",
        "--target-dir",
    ];
    process::run(cargo().args(build).arg(target_dir()))?;
    let rust = target_dir().join("release/examples/operations");

    let mut table = Table::new("nanoseconds, 2 PEs", &["C", "Rust", "Rust / C"]);
    // Row by row, so that the two meet the machine in the same state.
    for row in ROWS.split_whitespace().filter(|row| options.wants(row)) {
        let contenders = [
            Contender::new("C", || farside.launch(2, &c, &[in_c(row)])),
            Contender::new("Rust", || farside.launch(2, &rust, &[row])),
        ];
        let timings = interleave(&contenders, options)?;
        let (c, rust) = (timings[0].median(in_c(row)), timings[1].median(row));
        let goal = match row {
            // Rust also zeroes the block, and agrees on its type and on what has been dropped.
            "malloc_free" => Goal::None,
            _ => Goal::AtMost(GOAL),
        };
        table.row(row, &[c, rust, rust.zip(c).map(|(rust, c)| rust / c)], goal);
    }
    Ok(table.finish())
}
