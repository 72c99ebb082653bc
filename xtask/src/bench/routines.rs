//! `bench/shmem_bench.c` beside Open MPI, with the goals of `bench/goals.toml`.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::{Context, Result};
use farside_tests::root;
use std::fs;
use std::time::Instant;

const NODE_PEERS: &[&str] = &["openmpi4", "openmpi5"];
/// The row that times an empty job.
const START: &str = "start";

pub const NODE: Section = Section {
    name: "node",
    about: "Two PEs, each with its own core",
    measure: |options| compare("node", &[], NODE_PEERS, options),
};

pub const CROWDED: Section = Section {
    name: "crowded",
    about: "Eight PEs",
    measure: |options| compare("crowded", &[], NODE_PEERS, options),
};

pub const NETWORK: Section = Section {
    name: "network",
    about: "Two PEs on two virtual nodes, over TCP",
    measure: |options| {
        let flags = ["--virtual-nodes", "2"];
        compare("network", &flags, &["openmpi5-tcp"], options)
    },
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

fn compare(section: &str, flags: &[&str], peers: &[&str], options: &Options) -> Result<bool> {
    let goals = Goals::read(section)?;
    let with_goals = goals.speed_ups.iter().map(|(row, _)| row);
    let without = (options.rows.iter()).filter(|row| matches!(goals.of(row), Goal::None));
    let rows = with_goals.filter(|row| options.wants(row)).chain(without);
    let rows: Vec<_> = rows.map(String::as_str).collect();

    let mut implementations = vec![Implementation::farside(flags)];
    for peer in peers {
        implementations.push(Implementation::peer(peer, options)?);
    }
    let mut contenders = Vec::new();
    for implementation in &implementations {
        contenders.push(contender(implementation, goals.pes, &rows)?);
    }
    if goals.floor.is_some() {
        let limit = implementations[0].compile("bench/hardware_limit.c", &[])?;
        let run = move || process::output(&mut command(&limit));
        contenders.push(Contender::new("floor", run));
    }
    let timings = interleave(&contenders, options)?;
    let (timings, floor) = timings.split_at(implementations.len());

    let mut table = Table::comparing(&format!("ns, {} PEs", goals.pes), timings);
    for &row in &rows {
        let limit = floor.first().and_then(|floor| floor.median(row));
        let over_floor = timings[0].median(row).zip(limit);
        let over_floor = over_floor.map(|(own, limit)| own / limit);
        let is_at_floor = over_floor.is_some() && over_floor <= goals.floor;
        let goal = if is_at_floor {
            Goal::None
        } else {
            goals.of(row)
        };
        table.speed_up(row, timings, goal);
        if let Some(times) = over_floor {
            println!("  {times:.2} times the hardware's floor");
        }
    }
    Ok(table.finish())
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
