//! The Slurm allocation that the launcher runs in, if any.

use crate::error::{Context, Error};
use crate::hosts::Host;
use std::process::{Command, Stdio};
use std::{env, iter};

/// The allocation's nodes in Slurm's notation, as in `n[1-4]`.
pub fn node_list() -> Option<String> {
    env::var_os("SLURM_JOB_ID")?;
    let list = env::var("SLURM_JOB_NODELIST").ok();
    list.filter(|list| !list.is_empty())
}

/// Slurm's name for this machine, inside a batch script or a step.
pub fn this_node() -> Option<String> {
    env::var("SLURMD_NODENAME").ok()
}

/// Each node has a slot for each of its tasks, as far as its CPUs allow.
pub fn hosts(list: &str, cpus_per_pe: u32) -> Result<Vec<Host>, Error> {
    let names = expand(list)?;
    let counts = |variable| parse_counts(&env::var(variable).ok()?, names.len());
    let tasks = counts("SLURM_TASKS_PER_NODE");
    let cpus = counts("SLURM_JOB_CPUS_PER_NODE");
    let host = |(index, name): (usize, &String)| {
        let tasks = tasks.as_ref().map(|tasks| tasks[index]);
        let fitting = cpus.as_ref().map(|cpus| cpus[index] / cpus_per_pe);
        let slots = tasks.into_iter().chain(fitting).min();
        Host::new(name, slots.unwrap_or(1).max(1))
    };
    Ok(names.iter().enumerate().map(host).collect())
}

fn expand(list: &str) -> Result<Vec<String>, Error> {
    if !list.contains('[') {
        return Ok(list.split(',').map(Into::into).collect());
    }
    let step = "list the nodes of the Slurm allocation with scontrol";
    let output = Command::new("scontrol")
        .args(["show", "hostnames", list])
        .stdin(Stdio::null())
        .output()
        .cannot(step)?;
    let names = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() || names.trim().is_empty() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("cannot {step}: {}", cause.trim())));
    }
    Ok(names.split_whitespace().map(Into::into).collect())
}

/// Parses `4(x2),1`, if it describes exactly so many nodes. Within a step it may describe fewer.
fn parse_counts(text: &str, nodes: usize) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for run in text.split(',') {
        let (count, times) = match run.split_once("(x") {
            Some((count, times)) => (count, times.strip_suffix(')')?.parse().ok()?),
            None => (run, 1),
        };
        if times > nodes - counts.len() {
            return None;
        }
        counts.extend(iter::repeat_n(count.parse::<u32>().ok()?, times));
    }
    (counts.len() == nodes).then_some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn counts_must_cover_the_nodes() {
        assert_eq!(parse_counts("4(x2),1", 3), Some(vec![4, 4, 1]));
        assert_eq!(parse_counts("4(x2),1", 2), None);
        assert_eq!(parse_counts("4", 2), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_gives_a_count_for_each_node_or_nothing(text in r"([0-9]{0,12}|\(x|\)|,|.){0,8}") {
            prop_assert!(parse_counts(&text, 2).is_none_or(|counts| counts.len() == 2));
        }
    }
}
