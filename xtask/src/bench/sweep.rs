//! `bench/sweep.c` beside Open MPI, as tables and plots.

use super::implementation::Setting;
use super::plot::{Panel, Plot};
use super::table::{Goal, Table};
use super::timings::{Contender, Timings, interleave};
use super::{Options, Section};
use anyhow::{Context, Result, ensure};
use farside_tests::target_dir;
use std::fs;

pub const NODE: Section = Section {
    name: "sweep-node",
    about: "Five operations from 8 bytes to 64 MiB on one node, with plots",
    measure: |options| sweep(Setting::Node, "sweep-node", "on one node", options),
};

pub const NETWORK: Section = Section {
    name: "sweep-network",
    about: "The same between virtual nodes, over TCP",
    measure: |options| sweep(Setting::Network, "sweep-network", "over TCP", options),
};

const OPERATIONS: [&str; 5] = ["put", "get", "broadcast", "reduce", "alltoall"];
const SIZES: std::ops::RangeInclusive<u32> = 3..=26;

fn sweep(setting: Setting, name: &str, place: &str, options: &Options) -> Result<bool> {
    let pes = options.pes().unwrap_or(2);
    let operations = Vec::from_iter(OPERATIONS.into_iter().filter(|row| options.wants(row)));
    ensure!(!operations.is_empty(), "the rows are {OPERATIONS:?}");
    let [least, most] = [SIZES.start(), SIZES.end()].map(|power| (1u64 << power).to_string());
    let arguments = &[&[least.as_str(), &most], &operations[..]].concat();

    let implementations = setting.implementations(pes, options)?;
    let mut contenders = Vec::new();
    for implementation in &implementations {
        let program = implementation.compile("bench/sweep.c", &[])?;
        let run = move || implementation.launch(pes, &program, arguments);
        contenders.push(Contender::new(&implementation.name, run));
    }
    let mut timings = interleave(&contenders, options)?;
    // A slow spell of the machine would look like a cliff.
    timings.iter_mut().for_each(Timings::keep_best);

    let mut table = Table::comparing(&format!("ns, {pes} PEs"), &timings);
    let mut panels = Vec::new();
    for operation in operations {
        let lines = Vec::from_iter(timings.iter().map(|timings| line(timings, operation)));
        for (bytes, _) in &lines[0] {
            table.speed_up(&format!("{operation}:{bytes}"), &timings, Goal::None);
        }
        if let Some((bytes, factor)) = steepest_step(&lines[0]) {
            println!("  steepest step: {factor:.2} times, to {bytes} bytes");
        }
        panels.push(Panel {
            title: operation,
            lines,
        });
    }

    let plot = Plot {
        title: format!("Time against size, {pes} PEs {place}"),
        names: Vec::from_iter(timings.iter().map(|timings| timings.name.as_str())),
        panels,
    };
    let folder = (options.plots.clone()).unwrap_or_else(|| target_dir().join("plots"));
    let file = folder.join(format!("{name}-{pes}.svg"));
    (fs::create_dir_all(&folder).and_then(|()| fs::write(&file, plot.to_string())))
        .with_context(|| format!("cannot write {}", file.display()))?;
    println!("wrote {}", file.display());
    Ok(true)
}

/// The sizes that have a time.
fn line(timings: &Timings, operation: &str) -> Vec<(u64, f64)> {
    let point = |bytes| Some((bytes, timings.median(&format!("{operation}:{bytes}"))?));
    SIZES.filter_map(|power| point(1u64 << power)).collect()
}

/// Where doubling the size costs most. Anything well above 2 is a cliff, or the end of a cache.
fn steepest_step(line: &[(u64, f64)]) -> Option<(u64, f64)> {
    let steps = line.windows(2).map(|two| (two[1].0, two[1].1 / two[0].1));
    steps.max_by(|a, b| a.1.total_cmp(&b.1))
}
