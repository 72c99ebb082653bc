//! A sequence of uniform agreements among PEs that may crash.
//!
//! One agreement is four sweeps of a [`Tree`]:
//!
//! 1. Contributions go up. A report stands for its sender's whole subtree, and subtrees never
//!    overlap, so nothing counts twice when a report is sent again to a new parent.
//! 2. The root's offer goes down: the combined value, and the deaths that the root knows of.
//! 3. Acceptances go up.
//! 4. The commit goes down.
//!
//! Nobody decides before every living PE holds the offer, and a new root that holds one repeats
//! it. So the decision outlives any deaths, a commit needs no value, and a PE that has decided can
//! answer for all earlier agreements without remembering them.
//!
//! Messages between living PEs must arrive once, in any order. Every death must reach every
//! survivor in the end, and no PE that is to survive may be reported dead. Each message carries
//! the deaths that its sender knows of. So a PE that is declared dead but still runs hears nothing
//! that follows from its death, and does no harm if deaths are declared in one order.

mod tree;

use serde::{Deserialize, Serialize};

pub use tree::Tree;

/// Joins the second value into the first. It must be associative; values come in order of PE. It
/// is called only between this PE's proposal and its decision.
pub type Combine<'a> = &'a dyn Fn(&mut Vec<u8>, &[u8]);

/// The same on every PE that decides, even one that dies straight afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Decision {
    /// Holds the contribution of each PE outside `dead` once, and those of the dead at most once.
    pub value: Vec<u8>,
    /// Ascending. It holds the dead of all earlier decisions, and every death that a contributor
    /// knew of when it proposed. This PE's own detector may not have reported them all yet.
    pub dead: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    sequence: u64,
    dead: Vec<u32>,
    body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Body {
    Report(Vec<u8>),
    Offer(Offer),
    /// Every living PE of the sender's subtree holds the offer of this root.
    Accept {
        root: u32,
    },
    Commit,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Offer {
    /// Roots follow each other in ascending rank, so the higher offer is the newer.
    root: u32,
    decision: Decision,
}

/// What the caller must do after an event.
#[derive(Debug, Default)]
#[must_use]
pub struct Step {
    /// Each with the PE that it is for.
    pub sends: Vec<(u32, Message)>,
    pub decision: Option<Decision>,
}

/// One PE's side. Keep feeding it messages and deaths after a decision: others may still ask.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Agreement {
    tree: Tree,
    rank: u32,
    subtree_end: u32,
    /// PEs, ascending.
    dead: Vec<u32>,
    parent: Option<Parent>,
    /// Ascending.
    children: Vec<Child>,
    /// How many agreements this PE has decided.
    sequence: u64,
    value: Value,
    offer: Option<Offer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Value {
    Unproposed,
    Own(Vec<u8>),
    Subtree(Vec<u8>),
}

/// What this parent has been told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Parent {
    rank: u32,
    reported: bool,
    accepted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Child {
    rank: u32,
    report: Option<Vec<u8>>,
    offered: bool,
    accepted: bool,
}

impl Agreement {
    /// `me` must be in the tree, and every PE must be given the same tree.
    pub fn new(tree: Tree, me: u32) -> Self {
        let mut agreement = Self {
            rank: tree.rank_of(me).expect("a PE agrees only as a member"),
            tree,
            subtree_end: 0,
            dead: Vec::new(),
            parent: None,
            children: Vec::new(),
            sequence: 0,
            value: Value::Unproposed,
            offer: None,
        };
        agreement.find_neighbours();
        agreement
    }

    /// Whether this PE has proposed and not yet decided.
    pub fn is_pending(&self) -> bool {
        self.value != Value::Unproposed
    }

    /// Enters the next agreement. The last must not be [pending](Self::is_pending).
    pub fn propose(&mut self, value: Vec<u8>, combine: Combine) -> Step {
        assert!(!self.is_pending(), "the last agreement is undecided");
        self.value = Value::Own(value);
        self.advance(Step::default(), combine)
    }

    /// Repeated deaths, and those of PEs outside the tree, are ignored.
    pub fn on_death(&mut self, pe: u32, combine: Combine) -> Step {
        self.on_deaths(&[pe], combine)
    }

    /// Cheaper than one by one, as nothing is sent to those who died together.
    pub fn on_deaths(&mut self, pes: &[u32], combine: Combine) -> Step {
        self.learn(pes);
        self.advance(Step::default(), combine)
    }

    pub fn on_message(&mut self, from: u32, message: Message, combine: Combine) -> Step {
        let mut step = Step::default();
        let sender = self.tree.rank_of(from);
        let Some(sender) = sender.filter(|_| self.dead.binary_search(&from).is_err()) else {
            return step;
        };
        self.learn(&message.dead);
        if message.sequence == self.sequence + 1 {
            // The sender can only have moved on by deciding.
            self.decide(Some(sender), &mut step);
        }
        if message.sequence == self.sequence {
            self.receive(sender, message.body, &mut step);
        } else if message.sequence < self.sequence && message.body != Body::Commit {
            let answer = Message {
                sequence: message.sequence,
                ..self.message(Body::Commit)
            };
            step.sends.push((from, answer));
        }
        self.advance(step, combine)
    }

    /// This PE knows of all the deaths that the sender knew of, so the sender is a neighbour.
    fn receive(&mut self, sender: u32, body: Body, step: &mut Step) {
        let held = self.offer.as_ref().map(|offer| offer.root);
        let child = self.children.iter_mut().find(|child| child.rank == sender);
        match (body, child) {
            (Body::Report(value), Some(child)) if held.is_none() => child.report = Some(value),
            (Body::Accept { root }, Some(child)) if held == Some(root) => child.accepted = true,
            (Body::Offer(offer), _) if held < Some(offer.root) => self.hold(offer),
            (Body::Commit, _) => self.decide(Some(sender), step),
            _ => {}
        }
    }

    fn learn(&mut self, deaths: &[u32]) {
        if deaths == self.dead {
            return;
        }
        let (known, me) = (self.dead.len(), self.tree.pe(self.rank));
        for &pe in deaths {
            let news = self.dead[..known].binary_search(&pe).is_err();
            if news && pe != me && self.tree.rank_of(pe).is_some() {
                self.dead.push(pe);
            }
        }
        if self.dead.len() > known {
            self.dead.sort_unstable();
            self.dead.dedup();
            self.find_neighbours();
        }
    }

    /// Keeps the record of those that remain. New ones start with none, and so are told again.
    fn find_neighbours(&mut self) {
        let place = self.tree.place(self.rank, &self.dead);
        self.subtree_end = place.subtree_end;
        if self.parent.as_ref().map(|parent| parent.rank) != place.parent {
            self.parent = place.parent.map(Parent::new);
        }
        let mut old = std::mem::take(&mut self.children);
        self.children = (place.children.into_iter())
            .map(|rank| match old.iter().position(|old| old.rank == rank) {
                Some(index) => old.swap_remove(index),
                None => Child::new(rank),
            })
            .collect();
    }

    /// Does whatever has become possible.
    fn advance(&mut self, mut step: Step, combine: Combine) -> Step {
        self.gather(combine);
        if self.parent.is_none() {
            self.lead(combine);
        }
        self.tell_children(&mut step);
        let accepted = self.children.iter().all(|child| child.accepted);
        if self.parent.is_some() {
            self.tell_parent(accepted, &mut step);
        } else if accepted {
            self.decide(None, &mut step);
        }
        step
    }

    fn first_adopted(&self) -> usize {
        (self.children).partition_point(|child| child.rank < self.subtree_end)
    }

    fn gather(&mut self, combine: Combine) {
        let below = &self.children[..self.first_adopted()];
        if let Value::Own(own) = &self.value
            && let Some(value) = join(own, below, combine)
        {
            self.value = Value::Subtree(value);
        }
    }

    fn lead(&mut self, combine: Combine) {
        let decision = match (&self.offer, &self.value) {
            (Some(offer), _) if offer.root == self.rank => None,
            // The last root may have committed it.
            (Some(offer), _) => Some(offer.decision.clone()),
            (None, Value::Subtree(value)) => {
                let adopted = &self.children[self.first_adopted()..];
                join(value, adopted, combine).map(|value| Decision {
                    value,
                    dead: self.dead.clone(),
                })
            }
            (None, _) => None,
        };
        if let Some(decision) = decision {
            let root = self.rank;
            self.hold(Offer { root, decision });
        }
    }

    fn hold(&mut self, offer: Offer) {
        self.offer = Some(offer);
        self.forget_children();
        if let Some(parent) = &mut self.parent {
            parent.accepted = false;
        }
    }

    fn forget_children(&mut self) {
        for child in &mut self.children {
            *child = Child::new(child.rank);
        }
    }

    fn tell_children(&mut self, step: &mut Step) {
        let Some(offer) = &self.offer else { return };
        for child in self.children.iter().filter(|child| !child.offered) {
            self.send(child.rank, Body::Offer(offer.clone()), step);
        }
        for child in &mut self.children {
            child.offered = true;
        }
    }

    fn tell_parent(&mut self, subtree_accepted: bool, step: &mut Step) {
        let (Value::Subtree(value), Some(mut parent)) = (&self.value, self.parent.clone()) else {
            return;
        };
        if !parent.reported {
            self.send(parent.rank, Body::Report(value.clone()), step);
            parent.reported = true;
        }
        if let Some(Offer { root, .. }) = self.offer
            && subtree_accepted
            && !parent.accepted
        {
            self.send(parent.rank, Body::Accept { root }, step);
            parent.accepted = true;
        }
        self.parent = Some(parent);
    }

    /// Decides on the offer held, if any. Living ancestors always decide first, so a commit comes
    /// from a child only if this PE is a new root, which has nobody above it to tell.
    fn decide(&mut self, source: Option<u32>, step: &mut Step) {
        let Some(offer) = self.offer.take() else {
            return;
        };
        for child in &self.children {
            if Some(child.rank) != source {
                self.send(child.rank, Body::Commit, step);
            }
        }
        step.decision = Some(offer.decision);
        self.sequence += 1;
        self.value = Value::Unproposed;
        self.parent = self.parent.take().map(|parent| Parent::new(parent.rank));
        self.forget_children();
    }

    fn message(&self, body: Body) -> Message {
        Message {
            sequence: self.sequence,
            dead: self.dead.clone(),
            body,
        }
    }

    fn send(&self, rank: u32, body: Body, step: &mut Step) {
        step.sends.push((self.tree.pe(rank), self.message(body)));
    }
}

impl Parent {
    fn new(rank: u32) -> Self {
        Self {
            rank,
            ..Self::default()
        }
    }
}

impl Child {
    fn new(rank: u32) -> Self {
        Self {
            rank,
            ..Self::default()
        }
    }
}

/// `first` and the children's reports as one value, once all have reported.
fn join(first: &[u8], children: &[Child], combine: Combine) -> Option<Vec<u8>> {
    let reports = || children.iter().map(|child| child.report.as_deref());
    reports().all(|report| report.is_some()).then(|| {
        let mut value = first.to_vec();
        for report in reports().flatten() {
            combine(&mut value, report);
        }
        value
    })
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    fn append(value: &mut Vec<u8>, more: &[u8]) {
        value.extend(more);
    }

    /// All propose their own number, and `victim` dies after `delay` deliveries.
    fn decisions(pes: &[u32], victim: u32, delay: usize) -> Vec<(u32, Decision)> {
        let tree = Tree::from_iter(pes.iter().copied()).with_fan_out(2);
        let at = |pe| pes.iter().position(|&member| member == pe).unwrap();
        let mut machines: Vec<_> =
            (pes.iter().map(|&pe| Agreement::new(tree.clone(), pe))).collect();
        let mut steps: Vec<_> = (pes.iter())
            .map(|&pe| (pe, machines[at(pe)].propose(vec![pe as u8], &append)))
            .collect();
        let (mut wire, mut decided) = (VecDeque::new(), Vec::new());
        for time in 0..200 {
            for (pe, step) in steps.drain(..) {
                wire.extend(step.sends.into_iter().map(|(to, sent)| (pe, to, sent)));
                decided.extend(step.decision.map(|decision| (pe, decision)));
            }
            if time == delay {
                for &pe in pes.iter().filter(|&&pe| pe != victim) {
                    steps.push((pe, machines[at(pe)].on_death(victim, &append)));
                }
            } else if let Some((from, to, message)) = wire.pop_front()
                && (to != victim || time < delay)
            {
                steps.push((to, machines[at(to)].on_message(from, message, &append)));
            }
        }
        decided
    }

    #[test]
    fn any_one_death_at_any_moment_leaves_one_decision() {
        let pes = [1, 2, 4, 5, 7, 8, 11];
        for (victim, delay) in pes.iter().flat_map(|&pe| (0..30).map(move |n| (pe, n))) {
            let decided = decisions(&pes, victim, delay);
            let survivors = decided.iter().filter(|(pe, _)| *pe != victim);
            assert_eq!(survivors.count(), pes.len() - 1);
            let Decision { value, dead } = &decided[0].1;
            assert!(decided.iter().all(|(_, other)| *other == decided[0].1));
            assert!(dead.is_empty() || dead == &[victim]);
            let mut expected = pes.map(|pe| pe as u8).to_vec();
            expected.retain(|&pe| value.contains(&pe) || !dead.contains(&pe.into()));
            assert_eq!(*value, expected);
        }
    }

    #[test]
    fn a_lone_pe_decides_at_once() {
        let mut alone = Agreement::new(Tree::from_iter([3]), 3);
        for value in [vec![1], vec![]] {
            let step = alone.propose(value.clone(), &append);
            let dead = Vec::new();
            assert_eq!(step.decision, Some(Decision { value, dead }));
            assert!(step.sends.is_empty() && !alone.is_pending());
        }
    }
}
