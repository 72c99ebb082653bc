//! What every decision must satisfy, and contributions that let an observer tell.

use crate::protocol::{Verdict, require};
use farside_proto::agreement::Decision;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A value that shows who is in it, how often and in which order, yet stays small.
#[derive(Debug, Serialize, Deserialize)]
struct Roll {
    /// Runs of PEs: the agreement that they proposed to, the first PE and the one after the last.
    runs: Vec<(u32, u32, u32)>,
    /// The deaths that they knew of when they proposed.
    known: BTreeSet<u32>,
}

fn decode(value: &[u8]) -> Roll {
    postcard::from_bytes(value).expect("values are rolls")
}

fn encode(roll: &Roll) -> Vec<u8> {
    postcard::to_stdvec(roll).expect("a roll can be encoded")
}

pub fn contribution(number: u32, pe: u32, known: &BTreeSet<u32>) -> Vec<u8> {
    encode(&Roll {
        runs: vec![(number, pe, pe + 1)],
        known: known.clone(),
    })
}

/// Neither commutative nor idempotent.
pub fn combine(value: &mut Vec<u8>, more: &[u8]) {
    let (mut roll, more) = (decode(value), decode(more));
    for (number, first, end) in more.runs {
        match roll.runs.last_mut() {
            Some(last) if (last.0, last.2) == (number, first) => last.2 = end,
            _ => roll.runs.push((number, first, end)),
        }
    }
    roll.known.extend(more.known);
    *value = encode(&roll);
}

/// The first decision of each agreement, in order.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Ledger(Arc<Vec<Decision>>);

impl Ledger {
    pub fn decisions(&self) -> &[Decision] {
        &self.0
    }

    /// Whether some decision counts a PE that it also declares dead.
    pub fn counts_the_dead(&self) -> bool {
        self.0.iter().any(|Decision { value, dead }| {
            let runs = decode(value).runs;
            (dead.iter()).any(|pe| runs.iter().any(|run| (run.1..run.2).contains(pe)))
        })
    }

    pub fn record(
        &mut self,
        number: u32,
        decision: &Decision,
        members: impl Iterator<Item = u32>,
        has_died: impl Fn(u32) -> bool,
    ) -> Verdict {
        if let Some(first) = self.0.get(number as usize) {
            require!(first == decision, "decided {decision:?} after {first:?}");
            return Ok(());
        }
        require!(self.0.len() == number as usize, "an agreement was skipped");
        let (roll, dead) = (decode(&decision.value), &decision.dead);
        require!(
            dead.is_sorted_by(|a, b| a < b) && dead.iter().all(|&pe| has_died(pe)),
            "{dead:?} is not a set of dead PEs"
        );
        require!(
            roll.known.iter().all(|pe| dead.contains(pe)),
            "{dead:?} lacks a death known in {roll:?}"
        );
        require!(
            roll.runs.iter().all(|run| run.0 == number),
            "agreement {number} holds another's values: {roll:?}"
        );
        require!(
            roll.runs.is_sorted_by(|a, b| a.2 <= b.1),
            "a contribution is repeated or out of order in {roll:?}"
        );
        for pe in members.filter(|pe| !dead.contains(pe)) {
            let is_counted = roll.runs.iter().any(|run| (run.1..run.2).contains(&pe));
            require!(is_counted, "PE {pe} is neither dead nor in {roll:?}");
        }
        Arc::make_mut(&mut self.0).push(decision.clone());
        Ok(())
    }
}
