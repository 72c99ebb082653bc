//! Groups: what it costs to create one, and how fast its collectives are.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::Result;

pub const SECTION: Section = Section {
    name: "groups",
    about: "Creating a group beside MPI_Comm_split, and its collectives beside the world's",
    measure,
};

const SOURCE: &str = "bench/groups.c";
/// Two figures count as equal within this ratio.
const NOISE: f64 = 1.15;

fn measure(options: &Options) -> Result<bool> {
    let mut all_met = !options.wants("create") || creation(options)?;
    if options.wants("collectives") {
        all_met &= collectives("one node", &[], "20000", options)?;
        all_met &= collectives("two nodes", &["--virtual-nodes", "2"], "300", options)?;
    }
    Ok(all_met)
}

fn ratio(over: Option<f64>, under: Option<f64>) -> Option<f64> {
    Some(over? / under?)
}

fn creation(options: &Options) -> Result<bool> {
    let (ours, mpi) = (
        Implementation::farside(&[]),
        Implementation::peer("openmpi5", options)?,
    );
    let programs = [
        (&ours, ours.compile(SOURCE, &[])?),
        (&mpi, mpi.compile(SOURCE, &["-DMPI", "-lmpi"])?),
    ];
    let mut contenders = Vec::new();
    for (who, program) in &programs {
        let launch = |pes| Contender::new(&who.name, move || who.launch(pes, program, &[]));
        contenders.extend([8, 64].map(launch));
    }
    let timings = interleave(&contenders, options)?;
    let [small, large, mpi_small, mpi_large] = [0, 1, 2, 3].map(|at| timings[at].median("create"));
    let mut table = Table::new(
        "ns to create and free 4 PEs' group",
        &["farside", "openmpi5", "ratio"],
    );
    // The groups' authors took 92% less time than a split of the world.
    let goal = Goal::AtLeast(12.5);
    table.row(
        "in a job of 8",
        &[small, mpi_small, ratio(mpi_small, small)],
        Goal::None,
    );
    table.row(
        "in a job of 64",
        &[large, mpi_large, ratio(mpi_large, large)],
        goal,
    );
    table.row(
        "farside, 64 over 8",
        &[None, None, ratio(large, small)],
        Goal::AtMost(NOISE),
    );
    Ok(table.finish())
}

fn collectives(place: &str, flags: &[&str], repeats: &str, options: &Options) -> Result<bool> {
    let ours = Implementation::farside(flags);
    let program = ours.compile(SOURCE, &[])?;
    let contender = Contender::new(place, || ours.launch(2, &program, &[repeats]));
    let timings = interleave(&[contender], options)?;
    let mut table = Table::new(
        &format!("ns, 2 PEs on {place}"),
        &["group", "world", "ratio"],
    );
    for row in ["barrier", "broadcast", "alltoall", "sum-256k"] {
        let [group, world] = ["group", "world"].map(|on| timings[0].median(&format!("{row}-{on}")));
        table.row(
            row,
            &[group, world, ratio(group, world)],
            Goal::AtMost(NOISE),
        );
    }
    Ok(table.finish())
}
