//! Long payloads between nodes, which the receiver reads from the sender's memory.
//!
//! The receiver's engine fetches one as soon as it sees the voucher: into the buffer of a receive
//! that is waiting, or else into its own memory. So a send waits for no call of the other program.

use super::arrivals::{self, HANDLER};
use super::wire::patience_for;
use crate::error::Result;
use crate::link::{self, Link};
use crate::runtime::Runtime;
use crate::wait::Blocker;
use farside_net::{Interrupted, Network, Sending, Wait};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A payload that its receiver has yet to fetch. The engine may keep one beyond its era.
pub(super) struct Loan {
    /// First, since it borrows the link.
    sending: Sending<'static>,
    _link: Arc<Link>,
}

impl Loan {
    /// `None` if there is no network, or `lend` fails.
    pub fn start(lend: impl FnOnce(&Network) -> farside_net::Result<Sending<'_>>) -> Option<Self> {
        let link = link::shared()?;
        // SAFETY: the loan keeps the link for longer than the sending, which is all that borrows it.
        let sending = lend(unsafe { &(*Arc::as_ptr(&link)).network }).ok()?;
        Some(Self {
            sending,
            _link: link,
        })
    }

    pub fn is_finished(&mut self) -> bool {
        self.sending.is_finished()
    }
}

/// Polls the network for a while. It runs no handler, and so may have the engine locked.
struct Polling<'a> {
    runtime: &'a Runtime,
    link: &'a Link,
    limit: Duration,
}

impl Wait for Polling<'_> {
    fn wait(
        &self,
        _: usize,
        done: &mut dyn FnMut() -> bool,
    ) -> std::result::Result<(), Interrupted> {
        let start = Instant::now();
        while start.elapsed() < self.limit {
            self.link.network.progress();
            if done() {
                return Ok(());
            }
            self.runtime.waiter.step_aside();
        }
        Err(Interrupted)
    }
}

/// Says whether it has filled `target`. If not, the sender has failed or the network is closed,
/// of which the wait loop tells.
///
/// # Safety
/// `target` must be writable, and as long as the payload.
pub(super) unsafe fn redeem(runtime: &Runtime, pe: u32, voucher: &[u8], target: *mut [u8]) -> bool {
    link::current().is_some_and(|link| {
        let limit = patience_for(target.len());
        let wait = Polling {
            runtime,
            link,
            limit,
        };
        // SAFETY: passed on from the caller.
        unsafe { link.network.redeem(pe as usize, voucher, target, &wait) }.is_ok()
    })
}

impl Runtime {
    /// Waits until `pe` has fetched so many `bytes` of the program's, or is dead.
    #[inline(never)]
    pub(super) fn await_loan(&'static self, mut loan: Loan, pe: u32, bytes: usize) -> Result<()> {
        let link = crate::link::required()?;
        let wait = Polling {
            runtime: self,
            link,
            limit: patience_for(bytes),
        };
        // An answer to this message must stay where it is, for the receive that is to come. What
        // comes earlier may be from a PE that waits likewise.
        let _ = wait.wait(pe as usize, &mut || {
            let has_arrivals = arrivals::has_any();
            loan.is_finished() || has_arrivals
        });
        if loan.is_finished() {
            return Ok(());
        }
        // Has the other library's thread fetch it, if the program has not begun to.
        let nudged = link.call(&self.waiter, |network, wait| {
            network.send_active_now(pe as usize, HANDLER, &[], wait)
        });
        if let Err(error) = nudged
            && !error.is_death()
        {
            return Err(error);
        }
        let blocker = || Blocker::Network(pe);
        self.await_engine(Some(pe), blocker, |_| Ok(loan.is_finished()))
    }
}
