//! Agreement and repair, in the simulator and in the model checker.

use farside_proto::repair::{Defeat, MAX_DEATHS, Repair};
use farside_sim::protocol::{Fault, Protocol};
use farside_sim::repairing::{self, Job, Program, Repairing};
use farside_sim::scaling::{self, Scenario};
use farside_sim::simulator::{self, Partition, Plan};
use farside_sim::voting::{self, Voting};
use farside_sim::{bounds, campaign};

const SERVER: Job = Job {
    nodes: 4,
    pes_per_node: 2,
    program: Program::Serves,
    repair: Repair::Replace,
    has_checkpoint: false,
    blunder: None,
};

#[test]
fn every_run_of_a_small_job_is_safe_and_ends() {
    for bound in bounds::small() {
        if let Err(story) = bound.check() {
            panic!("{bound}:\n{story}");
        }
    }
}

#[test]
fn random_faults_reach_the_rare_cases_and_break_nothing() {
    let mut unmet = vec![
        voting::COUNTS_THE_DEAD,
        repairing::GOES_ROUND_AGAIN,
        repairing::REPLACED_TWICE,
        repairing::RESUMED,
        repairing::HAUNTED,
        repairing::DISMISSED,
        repairing::BLUNDERED,
    ];
    for seed in 0..2000 {
        let (voting, repairing) = campaign::run(seed, false).unwrap_or_else(|e| panic!("{e}"));
        unmet.retain(|case| !voting.has_met(case) && !repairing.has_met(case));
    }
    assert_eq!(unmet, [""; 0]);
}

#[test]
fn logs_feed_replacements_through_the_rare_cases() {
    use farside_sim::logging::{DIED_IN_REPLAY, NEIGHBOURS_DIED};
    let runs = Vec::from_iter((0..2000).map(|seed| {
        campaign::recover_locally(seed, false).unwrap_or_else(|why| panic!("seed {seed}, {why}"))
    }));
    for case in [DIED_IN_REPLAY, NEIGHBOURS_DIED] {
        assert!(runs.iter().any(|run| run.has_met(case)), "{case}");
    }
}

#[test]
fn a_seed_reproduces_its_run() {
    let tallies = |seed| {
        let vote = campaign::vote(seed, false).unwrap().1;
        (vote, campaign::repair(seed, false).unwrap().1)
    };
    for seed in 0..20 {
        assert_eq!(tallies(seed), tallies(seed));
        assert_ne!(tallies(seed), tallies(seed + 1));
    }
}

#[test]
fn a_partition_kills_only_if_it_outlasts_the_lease() {
    for (end, is_fatal) in [(100, false), (103, true), (u64::MAX, true)] {
        let mut plan = Plan::lockstep(0);
        plan.partitions.push(Partition {
            hosts: 0..2,
            during: 2..end,
            spares_pes: false,
        });
        let tally = simulator::run(&mut Voting::new(9, None, 2), &plan).unwrap();
        assert_eq!(tally.faults, if is_fatal { 2 } else { 0 });
        assert!(tally.end > 100, "the agreement crossed the cut");

        let mut job = Repairing::new(SERVER);
        simulator::run(&mut job, &plan).unwrap();
        assert_eq!(job.era(), u32::from(is_fatal));
        assert_eq!(job.has_met(repairing::HAUNTED), is_fatal);
    }
}

#[test]
fn a_pe_that_keeps_dying_ends_the_job() {
    let mut plan = Plan::lockstep(0);
    let crash = |count| (u64::from(count) * 50, Fault::Crash { pe: 3 });
    plan.faults = (0..MAX_DEATHS).map(crash).collect();
    let mut job = Repairing::new(SERVER);
    simulator::run(&mut job, &plan).unwrap();
    assert_eq!(job.defeat(), Some(Defeat::KeepsDying { pe: 3 }));
    assert_eq!(job.era() + 1, u32::from(MAX_DEATHS));
}

#[test]
fn rounds_and_messages_grow_no_faster_than_the_logarithm() {
    for nodes in [4u32, 16, 64, 256, 1024, 4096] {
        let depth = u64::from(nodes.ilog(4));
        for (scenario, rounds, mean, most) in [
            (Scenario::Agreement, 4 * depth, 4.0, 10),
            (Scenario::RootDies, 6 * depth + 3, 6.0, 20),
            (Scenario::ManyDie, 8 * depth + 3, 7.0, 40),
            (Scenario::Repair, 8 * depth + 8, 8.0, 20),
        ] {
            let cost = scaling::measure(scenario, nodes).unwrap();
            assert!(
                (depth..=rounds).contains(&cost.rounds)
                    && cost.mean_messages <= mean
                    && cost.most_messages <= most
                    && cost.launcher_packets <= 5.0,
                "{scenario:?} on {nodes} nodes: {cost:?}"
            );
        }
    }
}
