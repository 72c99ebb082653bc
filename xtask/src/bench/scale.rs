//! How start-up, a barrier and the library's memory grow with the PEs.

use super::implementation::Implementation;
use super::memory::{GOAL_KIB, Gauge};
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::Result;
use std::time::Instant;

pub const SECTION: Section = Section {
    name: "scale",
    about: "Start-up, barriers and memory from 2 to 512 PEs, on one node and on virtual ones",
    measure,
};

const PES: [usize; 4] = [2, 16, 128, 512];
const PES_A_VIRTUAL_NODE: usize = 8;

fn measure(options: &Options) -> Result<bool> {
    let sizes = options.pes().map_or(PES.to_vec(), |pes| vec![pes]);
    let (gauge, compiler) = (Gauge::new()?, Implementation::farside(&[]));
    let empty = compiler.compile("bench/empty.c", &[])?;
    let barriers = compiler.compile("bench/barriers.c", &[])?;
    let bare = compiler.compile("bench/crowd_limit.c", &[])?;
    let columns = [
        "plain C, ms",
        "start, ms",
        "bare, µs",
        "barrier, µs",
        "KiB a PE",
    ];
    let mut table = Table::new("PEs and nodes", &columns);
    for row in ["node", "network"]
        .into_iter()
        .filter(|row| options.wants(row))
    {
        for &pes in &sizes {
            let nodes = match row {
                "node" => 1,
                _ => pes.div_ceil(PES_A_VIRTUAL_NODE).max(2).min(pes),
            };
            let flags = ["--virtual-nodes", &nodes.to_string()];
            let farside = Implementation::farside(&flags);
            let whole_job = |row: &str, program: &std::path::Path| -> Result<String> {
                let began = Instant::now();
                farside.launch(pes, program, &[])?;
                Ok(format!("{row} {}\n", began.elapsed().as_nanos()))
            };
            let run = || {
                Ok(whole_job("plain", "/bin/true".as_ref())?
                    + &whole_job("start", &empty)?
                    + &process::output(command(&bare).arg(pes.to_string()))?
                    + &farside.launch(pes, &barriers, &[])?)
            };
            let timings = interleave(&[Contender::new("farside", run)], options)?;
            let time = |row, unit: f64| timings[0].median(row).map(|time| time / unit);
            let figures = [
                time("plain", 1e6),
                time("start", 1e6),
                time("bare", 1e3),
                time("barrier", 1e3),
                Some(gauge.above_plain(pes, &flags, &[])?.total()),
            ];
            // Between nodes, most of the memory is libfabric's.
            let goal = match nodes {
                1 => Goal::AtMost(GOAL_KIB),
                _ => Goal::None,
            };
            table.row(&format!("{pes} on {nodes}"), &figures, goal);
        }
    }
    Ok(table.finish())
}
