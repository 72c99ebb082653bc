//! `cargo sim`: the simulator and the model checker.

use clap::Parser;
use farside_sim::scaling::{self, Scenario};
use farside_sim::{bounds, campaign};
use std::process::ExitCode;
use std::time::Instant;

#[derive(Parser)]
#[command(bin_name = "cargo sim")]
enum Task {
    /// Print how rounds and messages grow with the number of nodes
    Scale {
        #[arg(
            default_values_t = [10, 100, 1000, 10_000, 100_000],
            value_parser = clap::value_parser!(u32).range(2..=1_000_000)
        )]
        nodes: Vec<u32>,
    },
    /// Run agreement and repair under random crashes, delays and partitions
    Campaign {
        /// How many seeds to try
        #[arg(default_value_t = 100_000)]
        seeds: u64,
        #[arg(long, default_value_t = 0)]
        first: u64,
    },
    /// Print every event of one seed's runs
    Replay { seed: u64 },
    /// Explore every run of small jobs
    Check {
        /// Take the larger bounds, which need minutes
        #[arg(long)]
        large: bool,
        /// Check only the bounds whose description holds this text
        #[arg(default_value = "")]
        filter: String,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Scale { nodes } => scale(&nodes),
        Task::Campaign { seeds, first } => (first..first.saturating_add(seeds))
            .try_for_each(|seed| campaign::run(seed, false).map(drop))
            .map(|()| println!("{seeds} seeds passed")),
        Task::Replay { seed } => campaign::run(seed, true).map(drop),
        Task::Check { large, filter } => check(large, &filter),
    };
    if let Err(error) = &result {
        eprintln!("{error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

fn scale(sizes: &[u32]) -> Result<(), String> {
    println!("Each cell: rounds / mean messages a PE / most messages of one PE\n");
    println!("| Nodes | No death | Root dies | Many die | Repair | Launcher's packets a node |");
    println!("|---|---|---|---|---|---|");
    for &nodes in sizes {
        print!("| {nodes} |");
        use Scenario::*;
        for scenario in [Agreement, RootDies, ManyDie, Repair] {
            let cost = scaling::measure(scenario, nodes)?;
            print!(
                " {} / {:.1} / {} |",
                cost.rounds, cost.mean_messages, cost.most_messages
            );
            if scenario == Repair {
                println!(" {:.1} |", cost.launcher_packets);
            }
        }
    }
    Ok(())
}

fn check(large: bool, filter: &str) -> Result<(), String> {
    let mut bounds = if large {
        bounds::large()
    } else {
        bounds::small()
    };
    bounds.retain(|bound| bound.to_string().contains(filter));
    if bounds.is_empty() {
        return Err(format!("no bound matches {filter:?}"));
    }
    for bound in bounds {
        let started = Instant::now();
        let states = bound
            .check()
            .map_err(|story| format!("{bound}:\n{story}"))?;
        println!("{bound}: {states} states in {:.1?}", started.elapsed());
    }
    Ok(())
}
