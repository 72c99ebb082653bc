//! Waiting for a peer, in the caller's wait loop.

use crate::engine::Engine;
use crate::network::Locked;
use crate::{Cause, Error, Interrupted, Network, Result};

/// The polls in one hold of the lock, which take about 6 µs on TCP.
const SPIN_POLLS: u32 = 32;
/// How many such spins come before the caller's loop: enough for a round trip.
const OPENING_SPINS: u32 = 3;

/// The caller's wait loop. See the [crate's documentation](crate#waiting).
pub trait Wait {
    /// Returns once `done` has returned true, or gives up. `pe` is the PE waited for.
    fn wait(&self, pe: usize, done: &mut dyn FnMut() -> bool) -> Result<(), Interrupted>;

    /// Whether the network may poll for some microseconds before [`wait`](Self::wait), and in each
    /// call of `done`. An answer that comes then reaches the program sooner.
    fn may_spin(&self) -> bool {
        false
    }
}

impl Network {
    /// Waits until `ready` gives something or `pe` fails. `ready` runs under the lock.
    ///
    /// This and the calls around it are inlined: system calls spoil the processor's record of
    /// returns, so each frame that spans a wait adds a mispredicted one to the round trip.
    #[inline(always)]
    pub(crate) fn wait_for<T>(
        &self,
        pe: usize,
        wait: &dyn Wait,
        mut ready: impl FnMut(&mut Engine) -> Option<T>,
    ) -> Result<T> {
        let mut engine = self.lock();
        let incarnation = engine.peers.get(pe).map_or(0, |peer| peer.incarnation);
        let mut spins = 0;
        loop {
            check_incarnation(&engine, pe, incarnation)?;
            if let Some(value) = ready(&mut engine) {
                return Ok(value);
            }
            if spins == OPENING_SPINS || !may_spin(&engine, wait) {
                break;
            }
            if spins > 0 {
                // Unlocking passes on the news.
                drop(engine);
                engine = self.lock();
            }
            spins += 1;
            self.await_news(&mut engine, SPIN_POLLS);
        }
        let mut outcome = None;
        self.wait_in_loop(engine, (pe, incarnation), wait, &mut |engine| {
            outcome = ready(engine);
            outcome.is_some()
        })?;
        outcome.ok_or(Error::Interrupted)
    }

    /// Returns when `is_ready` has said yes, or the caller's loop gives up.
    #[inline(never)]
    fn wait_in_loop(
        &self,
        mut engine: Locked,
        (pe, incarnation): (usize, u32),
        wait: &dyn Wait,
        is_ready: &mut dyn FnMut(&mut Engine) -> bool,
    ) -> Result<()> {
        engine.peers[pe].waiters += 1;
        drop(engine);
        let mut attempt = |engine: &mut Engine| match check_incarnation(engine, pe, incarnation) {
            Ok(()) => is_ready(engine).then_some(Ok(())),
            failure => Some(failure),
        };
        let mut outcome = None;
        // The outcome, not the loop's result, says whether the wait was interrupted too early.
        let _ = wait.wait(pe, &mut || {
            if outcome.is_none() {
                let mut engine = self.lock();
                outcome = attempt(&mut engine);
                if outcome.is_none() && may_spin(&engine, wait) {
                    self.await_news(&mut engine, SPIN_POLLS);
                    outcome = attempt(&mut engine);
                }
                engine.peers[pe].waiters -= usize::from(outcome.is_some());
            }
            outcome.is_some()
        });
        outcome.unwrap_or_else(|| {
            self.lock().peers[pe].waiters -= 1;
            Err(Error::Interrupted)
        })
    }
}

/// Not while another thread wants the engine, nor after a failure, which the caller's loop reports.
#[inline(always)]
fn may_spin(engine: &Locked, wait: &dyn Wait) -> bool {
    wait.may_spin() && engine.failures.is_empty() && !engine.is_contested()
}

/// Whether traffic with this incarnation of `pe` is possible.
#[inline(always)]
fn check_incarnation(engine: &Engine, pe: usize, incarnation: u32) -> Result<()> {
    engine.check(pe)?;
    if engine.peers[pe].incarnation == incarnation {
        return Ok(());
    }
    let cause = Cause::Abandoned;
    Err(Error::Peer { pe, cause })
}
