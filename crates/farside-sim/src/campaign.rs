//! Random jobs with random faults. A seed fixes the job, the faults and every delay.

use crate::logging::Logging;
use crate::protocol::Fault;
use crate::repairing::{Blunder, Job, Program, Repairing};
use crate::simulator::{self, Partition, Plan, Tally, Time};
use crate::voting::Voting;
use farside_proto::repair::Repair;
use fastrand::Rng;

const LEASE: Time = 150;

/// Runs every protocol. An error says how to see the run again.
pub fn run(seed: u64, traces: bool) -> Result<(Voting, Repairing), String> {
    let blame = |error| format!("seed {seed}, {error}\n`cargo sim replay {seed}` shows the run");
    let (voting, _) = vote(seed, traces).map_err(blame)?;
    let (repairing, _) = repair(seed, traces).map_err(blame)?;
    recover_locally(seed, traces).map_err(blame)?;
    Ok((voting, repairing))
}

/// A sequence of agreements among up to 40 PEs.
pub fn vote(seed: u64, traces: bool) -> Result<(Voting, Tally), String> {
    let mut random = Rng::with_seed(seed);
    let (pes, agreements) = (random.u32(1..=40), random.u32(1..=5));
    let mut voting = Voting::new(pes, Some(random.u32(1..=4)), agreements);
    let plan = plan(&mut random, pes, pes, traces);
    let tally = simulator::run(&mut voting, &plan)?;
    Ok((voting, tally))
}

/// A job of up to 8 nodes with up to 3 PEs each, which repairs itself.
pub fn repair(seed: u64, traces: bool) -> Result<(Repairing, Tally), String> {
    let mut random = Rng::with_seed(seed);
    let repairs = [
        Repair::Shrink,
        Repair::Blank,
        Repair::Replace,
        Repair::Resume,
    ];
    let job = Job {
        nodes: random.u32(1..=8),
        pes_per_node: random.u32(1..=3),
        program: [Program::Serves, Program::Finishes][random.usize(..2)],
        repair: repairs[random.usize(..repairs.len())],
        has_checkpoint: random.bool(),
        blunder: [Blunder::Exits, Blunder::Finalizes]
            .get(random.usize(..16))
            .copied(),
    };
    // The second half of the hosts are those that lost nodes restart on.
    let plan = plan(
        &mut random,
        job.nodes * job.pes_per_node,
        2 * job.nodes,
        traces,
    );
    if traces {
        println!("{job:?}");
    }
    let mut repairing = Repairing::new(job);
    let tally = simulator::run(&mut repairing, &plan)?;
    Ok((repairing, tally))
}

/// A job of up to 6 PEs under local recovery, whose streams keep their order.
pub fn recover_locally(seed: u64, traces: bool) -> Result<Logging, String> {
    let mut random = Rng::with_seed(seed);
    let pes = random.u32(1..=6);
    let mut logging = Logging::new(pes, random.fork());
    let plan = Plan {
        reorders: false,
        partitions: Vec::new(),
        ..plan(&mut random, pes, pes, traces)
    };
    simulator::run(&mut logging, &plan).map(|_| logging)
}

fn plan(random: &mut Rng, pes: u32, hosts: u32, traces: bool) -> Plan {
    let span = 20 << random.u32(..6);
    // Half of the victims are among the first few, which take turns as the root.
    let victim = |random: &mut Rng, count: u32| match random.bool() {
        true => random.u32(..count.min(3)),
        false => random.u32(..count),
    };
    let crash = |random: &mut Rng| {
        let pe = victim(random, pes);
        (random.u64(..span), Fault::Crash { pe })
    };
    let partition = |random: &mut Rng| {
        let (first, start) = (victim(random, hosts), random.u64(..span));
        let end = match random.u8(..5) {
            0 => Time::MAX,
            _ => start + random.u64(1..2 * LEASE),
        };
        Partition {
            hosts: first..hosts.min(first + random.u32(1..=3)),
            during: start..end,
            spares_pes: random.u8(..3) == 0,
        }
    };
    let plan = Plan {
        latency: 1..=random.u64(1..=20),
        stall: random.u64(..200),
        reorders: random.bool(),
        lease: LEASE,
        faults: (0..random.u32(..=12)).map(|_| crash(random)).collect(),
        partitions: (0..random.u32(..=3)).map(|_| partition(random)).collect(),
        traces,
        ..Plan::lockstep(random.u64(..))
    };
    if traces {
        println!("{plan:?}");
    }
    plan
}
