//! How rounds and messages grow with the number of nodes. Each node has one PE.

use crate::protocol::Fault;
use crate::repairing::{Job, Program, Repairing};
use crate::simulator::{self, Plan, Tally};
use crate::voting::Voting;
use farside_proto::repair::Repair;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    Agreement,
    /// The root dies at the worst moment: all have accepted, and it is about to commit.
    RootDies,
    /// The root and up to nine others die at random moments of the agreement.
    ManyDie,
    /// From the root's death, through its replacement, to the end of the two agreements that follow.
    Repair,
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Every packet takes one round, a notice of death too.
    pub rounds: u64,
    /// Sent by a PE to other PEs.
    pub mean_messages: f64,
    pub most_messages: u32,
    /// Sent or received by the launcher, for each node.
    pub launcher_packets: f64,
}

pub fn measure(scenario: Scenario, nodes: u32) -> Result<Cost, String> {
    let mut plan = Plan::lockstep(nodes.into());
    let vote = |plan: &Plan| simulator::run(&mut Voting::new(nodes, None, 1), plan);
    let root = Fault::Crash { pe: 0 };
    let tally = match scenario {
        Scenario::Agreement => vote(&plan)?,
        Scenario::RootDies => {
            let sweep = (vote(&plan)?.end - 1) / 4;
            plan.faults.push((1 + 3 * sweep, root));
            vote(&plan)?
        }
        Scenario::ManyDie => {
            let (span, mut random) = (vote(&plan)?.end, fastrand::Rng::with_seed(plan.seed));
            let mut victims = BTreeSet::from([0]);
            while victims.len() < (nodes as usize / 2).min(10) {
                victims.insert(random.u32(..nodes));
            }
            let crash = |pe| (random.u64(..span), Fault::Crash { pe });
            plan.faults = victims.into_iter().map(crash).collect();
            vote(&plan)?
        }
        Scenario::Repair => {
            plan.faults.push((1, root));
            let job = Job {
                nodes,
                pes_per_node: 1,
                program: Program::Serves,
                repair: Repair::Replace,
                has_checkpoint: false,
                blunder: None,
            };
            simulator::run(&mut Repairing::new(job), &plan)?
        }
    };
    Ok(cost(&tally, nodes))
}

fn cost(tally: &Tally, nodes: u32) -> Cost {
    Cost {
        // Every scenario begins at tick 1.
        rounds: tally.end - 1,
        mean_messages: f64::from(tally.sent.iter().sum::<u32>()) / f64::from(nodes),
        most_messages: tally.sent.iter().copied().max().unwrap_or(0),
        launcher_packets: tally.launcher_packets as f64 / f64::from(nodes),
    }
}
