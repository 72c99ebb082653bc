//! `cargo xtask bench`. A section is a module with a `SECTION`, listed in [`SECTIONS`].

mod implementation;
mod plot;
mod table;
mod timings;

mod apps;
mod apsp;
mod checkpoint;
mod gasnet;
mod groups;
mod memory;
mod overlap;
mod recovery;
mod routines;
mod rust;
mod scale;
mod sweep;
mod tags;
mod tools;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use std::path::PathBuf;

const SECTIONS: &[Section] = &[
    // In the order in which they run.
    routines::NODE,
    routines::CROWDED,
    routines::NETWORK,
    apps::NODE,
    apps::NETWORK,
    sweep::NODE,
    sweep::NETWORK,
    scale::SECTION,
    gasnet::SECTION,
    memory::SECTION,
    groups::SECTION,
    overlap::SECTION,
    rust::SECTION,
    apsp::SECTION,
    recovery::SECTION,
    checkpoint::SECTION,
    tags::SECTION,
    tools::SECTION,
];

struct Section {
    name: &'static str,
    about: &'static str,
    /// Prints the section's tables, and says whether its goals are met.
    measure: fn(&Options) -> Result<bool>,
}

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: everything]
    #[arg(value_parser = section_names())]
    section: Option<String>,

    /// Where the other implementations are, or will be installed [default: in the target directory]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,

    /// An installation of GASNet with its smp and udp conduits, for the section gasnet
    #[arg(long, value_name = "PREFIX")]
    gasnet: Option<PathBuf>,

    /// How many times each implementation runs; the median counts
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Run only these rows
    #[arg(long, value_name = "ROW", num_args = 1.., requires = "section")]
    rows: Vec<String>,

    /// How many PEs the applications, the sweeps and the section scale use
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..))]
    pes: Option<u16>,

    /// Where the sweeps' plots go [default: in the target directory]
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
}

impl Options {
    fn pes(&self) -> Option<usize> {
        self.pes.map(usize::from)
    }

    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|wanted| wanted == row)
    }
}

fn section_names() -> PossibleValuesParser {
    let named = |section: &Section| PossibleValue::new(section.name).help(section.about);
    PossibleValuesParser::new(SECTIONS.iter().map(named))
}

pub fn run(options: &Options) -> Result<()> {
    let mut all_met = true;
    for section in SECTIONS {
        if (options.section.as_ref()).is_none_or(|name| name == section.name) {
            all_met &= (section.measure)(options)?;
            println!();
        }
    }
    ensure!(all_met, "not every goal was met");
    Ok(())
}
