//! `cargo xtask bench`.

use crate::process::{self, command};
use crate::{memory, packages};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use farside_tests::tools::probed;
use farside_tests::{root, target_dir};
use std::path::{self, Path, PathBuf};

const NODE_PEERS: &[&str] = &["openmpi4", "openmpi5"];
const NETWORK_PEERS: &[&str] = &["openmpi5-tcp"];

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: everything]
    section: Option<Section>,

    /// Where the other implementations are, or will be installed [default: in the target directory]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,

    /// How many times each implementation runs; the median counts
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Run only these rows
    #[arg(long, value_name = "ROW", num_args = 1.., requires = "section")]
    rows: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// Two PEs, each with its own core
    Node,
    /// Eight PEs
    Crowded,
    /// Two PEs on two virtual nodes, over TCP
    Network,
    /// The library's own memory at 64 PEs
    Memory,
}

pub fn run(options: &Options) -> Result<()> {
    let sections = match &options.section {
        Some(section) => std::slice::from_ref(section),
        None => Section::value_variants(),
    };
    let mut all_met = true;
    for section in sections {
        all_met &= match section {
            Section::Node => compare("node", "", NODE_PEERS, options)?,
            Section::Crowded => compare("crowded", "", NODE_PEERS, options)?,
            Section::Network => compare("network", " --virtual-nodes 2", NETWORK_PEERS, options)?,
            Section::Memory => memory::measure()?,
        };
        println!();
    }
    ensure!(all_met, "not every goal was met");
    Ok(())
}

/// Prints the table for a section of `bench/goals.toml`, and says whether its goals are met.
/// `flags` follow our launcher's name.
fn compare(section: &str, flags: &str, names: &[&str], options: &Options) -> Result<bool> {
    let python = probed("Python 3.11", &["python3"], "python3 -c 'import tomllib'");
    packages::require(&[python])?;
    let peers = install_peers(names, options)?;
    let mut compare = command(root().join("bench/compare"));
    let [cc, run] = ["oshcc", "oshrun"].map(farside_tests::command);
    compare.arg(implementation("farside", &cc, &run)? + flags);
    for peer in names {
        let [cc, run] = ["cc", "run"].map(|tool| peers.join(format!("{peer}-{tool}")));
        compare.arg(implementation(peer, &cc, &run)?);
    }
    compare.args(["--goals", section, "--rounds", &options.rounds.to_string()]);
    Ok(compare
        .arg("--rows")
        .args(&options.rows)
        .status()?
        .success())
}

fn implementation(name: &str, compiler: &Path, launcher: &Path) -> Result<String> {
    let quoted = |path: &Path| -> Result<String> {
        let text = path.to_str().context("a path is not valid UTF-8")?;
        Ok(shlex::try_quote(text)?.into())
    };
    Ok(format!(
        "{name}={};{}",
        quoted(compiler)?,
        quoted(launcher)?
    ))
}

fn install_peers(names: &[&str], options: &Options) -> Result<PathBuf> {
    let folder = match &options.peers {
        Some(folder) => path::absolute(folder)?,
        None => target_dir().join("peers"),
    };
    let is_there = |peer: &&str| folder.join(format!("{peer}-run")).exists();
    if !names.iter().all(is_there) {
        process::run(command(root().join("bench/install-peers")).arg(&folder))?;
    }
    Ok(folder)
}
