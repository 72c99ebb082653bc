//! `bench/gasnet_bench.c` beside an installation of GASNet itself.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process::{self, command};
use anyhow::Result;
use farside_tests::scratch;
use std::path::Path;

const SOURCE: &str = "bench/gasnet_bench.c";
const ROWS: [&str; 5] = [
    "am_round_trip",
    "am_medium_round_trip",
    "am_flood",
    "put8_nbi",
    "barrier",
];

pub const SECTION: Section = Section {
    name: "gasnet",
    about: "Active messages, puts and barriers, beside the smp and udp conduits of --gasnet",
    measure: |options| Ok(compare(&ON_A_NODE, options)? & compare(&BETWEEN_NODES, options)?),
};

struct Setting {
    title: &'static str,
    flags: &'static [&'static str],
    conduit: &'static str,
    /// Operations in each batch.
    batch: &'static str,
    /// The least speed-up for each row.
    goals: [Option<f64>; 5],
}

const ON_A_NODE: Setting = Setting {
    title: "ns, on a node",
    flags: &[],
    conduit: "smp",
    batch: "100000",
    goals: [Some(1.0), Some(1.0), Some(3.0), Some(0.67), Some(1.0)],
};

const BETWEEN_NODES: Setting = Setting {
    title: "ns, between nodes",
    flags: &["--virtual-nodes", "2"],
    conduit: "udp",
    batch: "10000",
    goals: [Some(0.91), Some(0.91), Some(50.0), Some(50.0), None],
};

fn compile_peer(prefix: &Path, conduit: &str, program: &Path) -> Result<()> {
    let script = r#"$(pkg-config --variable=GASNET_CC "$0") -w $(pkg-config --cflags "$0") -c "$1" -o "$2.o" &&
        $(pkg-config --variable=GASNET_LD "$0") "$2.o" -o "$2" $(pkg-config --libs "$0")"#;
    let mut shell = command("sh");
    shell
        .args(["-c", script, &format!("gasnet-{conduit}-seq"), SOURCE])
        .arg(program);
    process::run(shell.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")))
}

fn run_peer(program: &Path, setting: &Setting) -> Result<String> {
    let mut job = command("timeout");
    job.args(["--kill-after=3", "300"]).arg(program);
    match setting.conduit {
        "smp" => job.env("GASNET_PSHM_NODES", "2"),
        // Two local processes that share no memory.
        _ => job
            .arg("2")
            .env("GASNET_SPAWNFN", "L")
            .env("GASNET_SUPERNODE_MAXSIZE", "1"),
    };
    process::output(
        job.arg(setting.batch)
            .env("GASNET_QUIET", "1")
            .env("GASNET_MASTERIP", "127.0.0.1"),
    )
}

fn compare(setting: &Setting, options: &Options) -> Result<bool> {
    let (farside, folder) = (Implementation::farside(setting.flags), scratch());
    let (own, peer) = (
        farside.compile(SOURCE, &["-DGASNET_SEQ"])?,
        folder.path().join("peer"),
    );
    let mut contenders = vec![Contender::new("farside", || {
        farside.launch(2, &own, &[setting.batch])
    })];
    match &options.gasnet {
        Some(prefix) => {
            compile_peer(&std::path::absolute(prefix)?, setting.conduit, &peer)?;
            contenders.push(Contender::new(setting.conduit, || run_peer(&peer, setting)));
        }
        None => {
            println!("No --gasnet names an installation to compare with, so no goal is checked.")
        }
    }
    let timings = interleave(&contenders, options)?;
    let mut table = Table::comparing(setting.title, &timings);
    for (row, least) in ROWS
        .into_iter()
        .zip(setting.goals)
        .filter(|(row, _)| options.wants(row))
    {
        let goal = least
            .filter(|_| options.gasnet.is_some())
            .map_or(Goal::None, Goal::AtLeast);
        table.speed_up(row, &timings, goal);
    }
    Ok(options.gasnet.is_none() || table.finish())
}
