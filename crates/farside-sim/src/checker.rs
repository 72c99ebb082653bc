//! Explores every order of a protocol's packets and faults, with stateright.

use crate::protocol::{Address, Envelope, Fault, Health, Outbox, Protocol, Verdict};
use stateright::{Checker, HasDiscoveries, Model, Property};
use std::fmt::{Debug, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub crashes: u8,
    pub losses: u8,
    /// Whether packets between two PEs may overtake each other.
    pub reorders: bool,
    /// A situation that some run must meet, so that a search can't pass by being too small.
    pub witness: &'static str,
}

pub trait Checkable:
    Protocol<Packet: Clone + Hash + PartialEq + Send + Sync>
    + Clone
    + Hash
    + PartialEq
    + Send
    + Sync
    + 'static
{
}

impl<P> Checkable for P where
    P: Protocol<Packet: Clone + Hash + PartialEq + Send + Sync>
        + Clone
        + Hash
        + PartialEq
        + Send
        + Sync
        + 'static
{
}

const SAFE: &str = "safe";
const LIVE: &str = "live";
const WITNESSED: &str = "witnessed";

/// Gives the number of distinct states, or a failed property with the run that leads to it.
pub fn check<P: Checkable>(protocol: P, limits: Limits) -> Result<usize, String> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let checker = (Search { protocol, limits }.checker())
        .finish_when(HasDiscoveries::AnyFailures)
        .threads(threads)
        .spawn_dfs()
        .join();
    if let Some(path) = checker.discovery(SAFE).or_else(|| checker.discovery(LIVE)) {
        return Err(explain(path.into_vec()));
    }
    match checker.discovery(WITNESSED) {
        Some(_) => Ok(checker.unique_state_count()),
        None => Err(format!("no run meets \"{}\"", limits.witness)),
    }
}

fn explain<P: Checkable>(path: Vec<(State<P>, Option<Move>)>) -> String {
    let mut story = String::new();
    for (state, next) in path {
        let _ = match next {
            Some(Move::Deliver(index)) => writeln!(story, "{:?}", state.flights[index].envelope),
            Some(Move::Strike(fault)) => writeln!(story, "{fault:?}"),
            None => {
                let verdict = state.verdict.and(state.protocol.check_finished());
                write!(story, "{}", verdict.err().unwrap_or_default())
            }
        };
    }
    story
}

struct Search<P> {
    protocol: P,
    limits: Limits,
}

#[derive(Clone, Hash, PartialEq)]
struct State<P: Checkable> {
    protocol: P,
    /// Sorted by [`Flight::order`], so that equal states compare equal.
    flights: Vec<Flight<P::Packet>>,
    crashes: u8,
    losses: u8,
    verdict: Verdict,
}

#[derive(Clone, PartialEq)]
struct Flight<T> {
    envelope: Arc<Envelope<T>>,
    digest: u64,
    may_overtake: bool,
}

impl<T> Hash for Flight<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest);
    }
}

impl<T> Flight<T> {
    /// Of flights with the same order, only the first can arrive.
    fn order(&self) -> (Address, Address, u64) {
        let lane = if self.may_overtake { self.digest } else { 0 };
        (self.envelope.from, self.envelope.to, lane)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Deliver(usize),
    Strike(Fault),
}

impl<P: Checkable> State<P> {
    fn post(&mut self, mut outbox: Outbox<P::Packet>, reorders: bool) {
        for envelope in outbox.drain() {
            let mut hasher = DefaultHasher::new();
            envelope.hash(&mut hasher);
            self.flights.push(Flight {
                digest: hasher.finish(),
                may_overtake: reorders && envelope.is_between_pes(),
                envelope: Arc::new(envelope),
            });
        }
        let protocol = &self.protocol;
        (self.flights).retain(|flight| protocol.health(flight.envelope.to) != Health::Gone);
        self.flights.sort_by_key(Flight::order);
    }

    /// Packets from the dead, or to them, need never arrive.
    fn may_rest(&self) -> bool {
        let runs = |address| self.protocol.health(address) == Health::Running;
        let must_arrive =
            |flight: &Flight<_>| runs(flight.envelope.from) && runs(flight.envelope.to);
        !self.flights.iter().any(must_arrive)
    }
}

impl<P: Checkable> Model for Search<P> {
    type State = State<P>;
    type Action = Move;

    fn init_states(&self) -> Vec<State<P>> {
        let (mut protocol, mut outbox) = (self.protocol.clone(), Outbox::new());
        let mut state = State {
            verdict: protocol.start(&mut outbox),
            protocol,
            flights: Vec::new(),
            crashes: self.limits.crashes,
            losses: self.limits.losses,
        };
        state.post(outbox, self.limits.reorders);
        vec![state]
    }

    fn actions(&self, state: &State<P>, moves: &mut Vec<Move>) {
        if state.verdict.is_err() {
            return;
        }
        let order = |index: usize| state.flights[index].order();
        let is_next = |&index: &usize| index == 0 || order(index - 1) != order(index);
        moves.extend((0..state.flights.len()).filter(is_next).map(Move::Deliver));
        if state.crashes + state.losses > 0 {
            let is_allowed = |fault: &Fault| match fault {
                Fault::Crash { .. } => state.crashes > 0,
                Fault::Lose { .. } => state.losses > 0,
            };
            let faults = state.protocol.faults().into_iter();
            moves.extend(faults.filter(is_allowed).map(Move::Strike));
        }
    }

    fn next_state(&self, state: &State<P>, next: Move) -> Option<State<P>> {
        let (mut state, mut outbox) = (state.clone(), Outbox::new());
        state.verdict = match next {
            Move::Deliver(index) => {
                let envelope = Arc::unwrap_or_clone(state.flights.remove(index).envelope);
                state.protocol.deliver(envelope, &mut outbox)
            }
            Move::Strike(fault) => {
                match fault {
                    Fault::Crash { .. } => state.crashes -= 1,
                    Fault::Lose { .. } => state.losses -= 1,
                }
                state.protocol.strike(fault, &mut outbox)
            }
        };
        state.post(outbox, self.limits.reorders);
        Some(state)
    }

    /// Stateright's `eventually` looks only at states with no move left. A hang that one more
    /// crash or a dead PE's packet would end must count too, so liveness is stated as an invariant.
    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(SAFE, |_, state: &State<P>| state.verdict.is_ok()),
            Property::always(LIVE, |_, state: &State<P>| {
                !state.may_rest() || state.protocol.check_finished().is_ok()
            }),
            Property::sometimes(WITNESSED, |search: &Self, state: &State<P>| {
                state.protocol.has_met(search.limits.witness)
            }),
        ]
    }
}
