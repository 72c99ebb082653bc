//! Ticket locks.

use crate::atomics::allows;
use crate::engine::Watching;
use crate::request::Urgency;
use crate::steadfast::Steadfast;
use crate::{Address, Error, Network, Result, Wait, Width};
use farside_proto::wire::Request;

impl Network {
    /// Takes the ticket lock at `at` on `pe`, in one round trip. The 64-bit word's high half is
    /// the next ticket and its low half the one being served. PEs on the node of `pe` may use
    /// it directly: they add 2³² to draw a ticket, and 1 to the low half alone to release it.
    ///
    /// If the wait is interrupted, the ticket is released as soon as it is served.
    #[inline(always)]
    pub fn acquire(&self, pe: usize, at: Address, wait: &dyn Wait) -> Result<()> {
        let token = self.lock().token();
        let (request, check) = (Request::Lock { at, token }, allows(at, Width::Eight, true));
        self.request(pe, request, Urgency::Now, wait, check, |engine, _| {
            engine.watching.insert(token, Watching::Waiting);
        })?;
        let answered = self.wait_for(pe, wait, |engine| {
            matches!(engine.watching.get(&token), Some(Watching::Answered)).then_some(())
        });
        match answered {
            Err(Error::Interrupted) => self.lock().forsake_ticket(token, pe, at),
            _ => _ = self.lock().watching.remove(&token),
        }
        answered
    }

    /// Takes a ticket lock if nobody holds it or queues for it, and says whether it did. The one
    /// round trip is not interrupted.
    pub fn try_acquire(&self, pe: usize, at: Address, wait: &dyn Wait) -> Result<bool> {
        let (wait, check) = (Steadfast(self, Some(wait)), allows(at, Width::Eight, true));
        Ok(self.ask(pe, Request::TryLock { at }, &wait, check)? != [0])
    }

    /// The locks here of which a PE, dead or alive, has drawn a ticket through the network and
    /// not released it. The answer stands after [`shut`](Self::shut).
    pub fn locks_in_use(&self) -> Vec<Address> {
        self.lock().tickets.locks()
    }

    /// Does a [`quiet`](Self::quiet), and releases a ticket lock with a one-way message. Do not
    /// call `quiet` first: packed writes to the lock's home travel with the release.
    pub fn release(&self, pe: usize, at: Address, wait: &dyn Wait) -> Result<()> {
        let mut engine = self.lock();
        engine.check(pe)?;
        let unsettled = engine.unsettled_peers();
        let is_unsettled = unsettled.contains(&pe);
        let mut others = Vec::from_iter(unsettled.iter().copied().filter(|&other| other != pe));
        let home = &engine.peers[pe];
        let (wrote, fetching) = (home.has_unfinished_writes(), !home.fetches.is_empty());
        if is_unsettled && (fetching || engine.rdma.in_flight() > 0) {
            others.push(pe);
        }
        let follows_writes = wrote && !others.contains(&pe);
        drop(engine);
        self.quiet_pes(&others, wait)?;
        let (request, check) = (Request::Unlock { at }, allows(at, Width::Eight, true));
        if !follows_writes {
            return self.update(pe, request, Urgency::Now, wait, check);
        }
        self.update(pe, request, Urgency::Soon, wait, check)?;
        self.quiet_pe(self.lock(), pe, wait)
    }

    /// For the holder of a lock at `at` on this PE, before its [`quiet`](Self::quiet). If all that
    /// is unfinished is packed writes to the next holder, this releases the lock with a grant that
    /// follows them, which saves that PE a round trip's wait. Says whether it did.
    pub fn hand_over(&self, at: Address) -> bool {
        self.lock().hand_over(at).is_some()
    }
}
