//! `bench/shmem_bench.c` beside Open MPI, with the goals of `bench/goals.toml`.

use super::implementation::{Implementation, Setting};
use super::table::{Goal, Table};
use super::timings::{Contender, Timings, interleave};
use super::{Options, Section};
use crate::packages;
use crate::process::{self, command};
use anyhow::{Context, Result};
use farside_tests::root;
use farside_tests::tools::LIBFABRIC_HEADERS;
use std::fs;
use std::time::Instant;

/// The row that times an empty job.
const START: &str = "start";

pub const NODE: Section = Section {
    name: "node",
    about: "Two PEs, each with its own core",
    measure: |options| compare("node", Setting::Node, options),
};

pub const CROWDED: Section = Section {
    name: "crowded",
    about: "Eight PEs",
    measure: |options| compare("crowded", Setting::Node, options),
};

pub const NETWORK: Section = Section {
    name: "network",
    about: "Two PEs on two virtual nodes, over TCP",
    measure: |options| compare("network", Setting::Network, options),
};

struct Goals {
    pes: usize,
    /// A row that takes at most this many times the hardware's floor needs no speed-up.
    floor: Option<f64>,
    speed_ups: Vec<(String, f64)>,
}

impl Goals {
    fn read(section: &str) -> Result<Self> {
        let file: toml::Table = fs::read_to_string(root().join("bench/goals.toml"))?.parse()?;
        let entries = file.get(section).and_then(toml::Value::as_table);
        let mut goals = Self {
            pes: 2,
            floor: None,
            speed_ups: Vec::new(),
        };
        for (key, value) in entries.context("goals.toml lacks this section")?.clone() {
            match key.as_str() {
                "pes" => goals.pes = value.try_into()?,
                "floor" => goals.floor = Some(value.try_into()?),
                _ => goals.speed_ups.push((key, value.try_into()?)),
            }
        }
        Ok(goals)
    }

    fn of(&self, row: &str) -> Goal {
        let found = self.speed_ups.iter().find(|(name, _)| name == row);
        found.map_or(Goal::None, |&(_, least)| Goal::AtLeast(least))
    }
}

fn compare(section: &str, setting: Setting, options: &Options) -> Result<bool> {
    let goals = Goals::read(section)?;
    let with_goals = goals.speed_ups.iter().map(|(row, _)| row);
    let without = (options.rows.iter()).filter(|row| matches!(goals.of(row), Goal::None));
    let rows = with_goals.filter(|row| options.wants(row)).chain(without);
    let rows: Vec<_> = rows.map(String::as_str).collect();

    let implementations = setting.implementations(goals.pes, options)?;
    let mut contenders = Vec::new();
    for implementation in &implementations {
        contenders.push(contender(implementation, goals.pes, &rows)?);
    }
    contenders.extend(floors(&implementations[0], setting, &goals)?);
    let timings = interleave(&contenders, options)?;
    let (timings, floors) = timings.split_at(implementations.len());

    let mut table = Table::comparing(&format!("ns, {} PEs", goals.pes), timings);
    for &row in &rows {
        let over = |floor: &Timings| Some(timings[0].median(row)? / floor.median(row)?);
        let over_floor = floors.first().and_then(over);
        let is_at_floor = over_floor.is_some() && over_floor <= goals.floor;
        let goal = if is_at_floor {
            Goal::None
        } else {
            goals.of(row)
        };
        table.speed_up(row, timings, goal);
        for floor in floors {
            if let Some(times) = over(floor) {
                println!("  {times:.2} times the floor of {}", floor.name);
            }
        }
    }
    Ok(table.finish())
}

/// The same work with no runtime. A goal's `floor` means the first.
fn floors(
    compiler: &Implementation,
    setting: Setting,
    goals: &Goals,
) -> Result<Vec<Contender<'static>>> {
    Ok(match setting {
        Setting::Node if goals.floor.is_none() => Vec::new(),
        Setting::Node => {
            let limit = compiler.compile("bench/hardware_limit.c", &[])?;
            let run = move || process::output(&mut command(&limit));
            vec![Contender::new("the hardware", run)]
        }
        Setting::Network => {
            packages::require(&[LIBFABRIC_HEADERS])?;
            let limit = compiler.compile("bench/network_limit.c", &["-lfabric"])?;
            let floor = |layer: &'static str| {
                let limit = limit.clone();
                Contender::new(layer, move || process::output(command(&limit).arg(layer)))
            };
            ["sockets", "libfabric"].map(floor).into()
        }
    })
}

fn contender<'a>(
    implementation: &'a Implementation,
    pes: usize,
    rows: &'a [&str],
) -> Result<Contender<'a>> {
    let bench = implementation.compile("bench/shmem_bench.c", &[])?;
    let empty = implementation.compile("bench/empty.c", &[])?;
    Ok(Contender::new(&implementation.name, move || {
        let mut output = String::new();
        if rows != [START] {
            output = implementation.launch(pes, &bench, rows)?;
        }
        if rows.contains(&START) {
            let began = Instant::now();
            implementation.launch(pes, &empty, &[])?;
            output += &format!("{START} {}\n", began.elapsed().as_nanos());
        }
        Ok(output)
    }))
}
