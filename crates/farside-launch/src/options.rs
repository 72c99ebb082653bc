//! The launcher's command line.

use crate::hosts::{self, Host};
use crate::recovery::Kill;
use clap::builder::{OsStringValueParser, TypedValueParser};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

/// What to run, and how.
#[derive(Clone, Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Options {
    /// Number of PEs, also spelled -np [default: one for each core, or for each slot]
    #[arg(short = 'n', long, value_name = "N", value_parser = count)]
    pub(crate) pes: Option<u32>,

    /// Number of PEs on each node
    #[arg(short = 'N', long, value_name = "K", value_parser = count)]
    pub(crate) pes_per_node: Option<u32>,

    /// Nodes to use, as in a,b:4 [default: those of the Slurm allocation, or this machine]
    #[arg(short = 'H', long = "host", value_name = "NAME[:SLOTS],...")]
    #[arg(value_parser = hosts::parse_list)]
    pub(crate) hosts: Vec<HostList>,

    /// A file with a node on each line, as in "a slots=4" or "a:4"
    #[arg(long, value_name = "FILE", conflicts_with = "hosts")]
    pub(crate) hostfile: Option<PathBuf>,

    /// Split this machine into nodes that share no memory
    #[arg(long, value_name = "K", value_parser = count)]
    #[arg(conflicts_with_all = ["hosts", "hostfile"])]
    pub(crate) virtual_nodes: Option<u32>,

    /// Keep the last K nodes empty, for the PEs of nodes that are lost
    #[arg(long, value_name = "K", default_value = "0")]
    pub(crate) spare_nodes: u32,

    /// Kill a PE or a node so long after shmem_init or at a checkpoint, as in 2@0.5, node:1@3 or 2@checkpoint:4
    #[arg(long = "kill", value_name = "[node:]NUMBER@SECONDS", value_parser = Kill::parse)]
    pub(crate) kills: Vec<Kill>,

    /// Keep the two newest checkpoints in this folder, and resume from them
    #[arg(long, value_name = "DIR")]
    #[arg(value_parser = OsStringValueParser::new().try_map(std::path::absolute))]
    pub(crate) checkpoint_dir: Option<PathBuf>,

    /// Replace a crashed PE while the others carry on, and feed it from their logs
    #[arg(long, value_name = "HOW", conflicts_with = "checkpoint_dir")]
    pub(crate) recover: Option<Recover>,

    /// The remote shell that starts nodes [default: $FARSIDE_RSH, or ssh]
    #[arg(long, value_name = "COMMAND")]
    pub(crate) rsh: Option<String>,

    /// How long a node may stay silent before it counts as lost
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "5")]
    pub(crate) node_timeout: Duration,

    /// Cores for each PE [default: an equal share]
    #[arg(long, value_name = "K", value_parser = count)]
    pub(crate) cpus_per_pe: Option<u32>,

    /// What to bind each PE to [default: core if the PEs fit, else none]
    #[arg(long, value_name = "UNIT")]
    pub(crate) bind_to: Option<BindTo>,

    /// Print the CPUs of each PE before it starts
    #[arg(long)]
    pub(crate) report_bindings: bool,

    /// Set a variable in the PEs' environment, or pass on the launcher's value
    #[arg(short = 'x', long = "env", value_name = "NAME[=VALUE]")]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| Export::parse(&text)))]
    pub(crate) exports: Vec<Export>,

    /// Start each line of output with its PE's number
    #[arg(long)]
    pub(crate) tag_output: bool,

    /// Report races and other misuse of the library
    #[arg(long, conflicts_with_all = ["chaos", "profile", "trace", "recover"])]
    pub(crate) check: bool,

    /// Like --check, and also write the reports to this file as JSON
    #[arg(long, value_name = "FILE", conflicts_with_all = ["chaos", "profile", "trace", "recover"])]
    pub(crate) check_json: Option<PathBuf>,

    /// Hold back and reorder operations as far as the standard allows
    #[arg(long, value_name = "SEED", conflicts_with_all = ["profile", "trace"])]
    pub(crate) chaos: Option<u64>,

    /// Write a profile of the job to this HTML page
    #[arg(long, value_name = "FILE")]
    pub(crate) profile: Option<PathBuf>,

    /// Write a trace of the job to this file, for Perfetto
    #[arg(long, value_name = "FILE")]
    pub(crate) trace: Option<PathBuf>,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,

    /// The program's path means nothing on other nodes, so they must be sent the file.
    #[arg(skip)]
    pub send_program: bool,

    /// The source file that the user named, if `command` now starts with its compiled form.
    #[arg(skip)]
    pub source: Option<OsString>,

    /// `checkpoint_dir`, once the launcher has claimed it.
    #[arg(skip)]
    pub(crate) claimed_dir: Option<crate::checkpoints::Directory>,
}

impl Options {
    /// Whether the job runs under the race checker.
    pub fn checks(&self) -> bool {
        self.check || self.check_json.is_some()
    }
}

/// The argument of one `--host`. Under this name, clap takes it for one value.
type HostList = Vec<Host>;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
pub(crate) enum BindTo {
    /// Its own cores
    #[value(alias = "hwthread")]
    Core,
    /// The NUMA domains that hold its cores
    #[value(alias = "socket", alias = "package")]
    Numa,
    /// Nothing
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Recover {
    /// Only the PE that crashed goes back, to its own last checkpoint
    Local,
}

/// The argument of `-x`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Export {
    pub name: OsString,
    /// Absent if the launcher's own value is meant.
    pub value: Option<OsString>,
}

impl Export {
    fn parse(text: &OsStr) -> Result<Self, &'static str> {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=');
        let mut next = || parts.next().map(|part| OsStr::from_bytes(part).to_owned());
        let name = next().filter(|name| !name.is_empty());
        Ok(Self {
            name: name.ok_or("the variable has no name")?,
            value: next(),
        })
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.1..=1e6).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected a number from 0.1 to 1000000")
}

fn count(text: &str) -> Result<u32, &'static str> {
    let count = text.parse().ok().filter(|&count| count > 0);
    count.ok_or("expected a whole number from 1 to 4294967295")
}
