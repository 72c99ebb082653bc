//! Atomic operations, and the locks that are built on them.

use crate::engine::{Engine, Fetch, Watching};
use crate::memory::Memory;
use crate::request::Urgency;
use crate::steadfast::Steadfast;
use crate::{Address, Atomic, Network, Result, Wait, Width};
use farside_proto::wire::Request;

impl Network {
    /// Has the CPU of `pe` update a word. [`quiet`](Self::quiet) completes it.
    #[inline(always)]
    pub fn atomic(
        &self,
        pe: usize,
        at: Address,
        width: Width,
        atomic: Atomic,
        wait: &dyn Wait,
    ) -> Result<()> {
        let request = Request::Atomic {
            at,
            width,
            atomic,
            fetch: false,
        };
        self.update(pe, request, Urgency::Soon, wait, allows(at, width, true))
    }

    /// An [`atomic`](Self::atomic), unless that would have to wait or would fail. Says whether it
    /// was made.
    #[inline(always)]
    pub fn try_atomic(&self, pe: usize, at: Address, width: Width, atomic: Atomic) -> bool {
        let request = Request::Atomic {
            at,
            width,
            atomic,
            fetch: false,
        };
        let allows = |memory: &Memory| memory.locate_word(at, width, true).is_ok();
        self.try_request(pe, request, allows, |engine, _| {
            engine.peers[pe].pack_writes = true;
        })
    }

    /// Like [`atomic`](Self::atomic), but waits for the old value, which it zero-extends.
    #[inline(always)]
    pub fn fetch_atomic(
        &self,
        pe: usize,
        at: Address,
        width: Width,
        atomic: Atomic,
        wait: &dyn Wait,
    ) -> Result<u64> {
        let request = Request::Atomic {
            at,
            width,
            atomic,
            fetch: true,
        };
        let check = allows(at, width, atomic != Atomic::Fetch);
        Ok(match width {
            Width::Four => u32::from_le_bytes(self.ask(pe, request, wait, check)?).into(),
            Width::Eight => u64::from_le_bytes(self.ask(pe, request, wait, check)?),
        })
    }

    /// Starts a [`fetch_atomic`](Self::fetch_atomic), whose result is in `old` after a
    /// [`quiet`](Self::quiet).
    ///
    /// # Safety
    /// `width` bytes at `old` stay writable until a `quiet` succeeds.
    #[inline(always)]
    pub unsafe fn fetch_atomic_nbi(
        &self,
        pe: usize,
        at: Address,
        width: Width,
        atomic: Atomic,
        old: *mut u8,
        wait: &dyn Wait,
    ) -> Result<()> {
        let request = Request::Atomic {
            at,
            width,
            atomic,
            fetch: true,
        };
        let (fetch, check) = (
            Fetch::contiguous(old, width as usize),
            allows(at, width, atomic != Atomic::Fetch),
        );
        self.request(pe, request, Urgency::Soon, wait, check, |engine, _| {
            // It is also a write, which a fence orders before later RDMA.
            engine.peers[pe].pack_writes = true;
            engine.peers[pe].fetches.push_back(fetch);
        })
    }

    /// Waits until `pe` sees its 32-bit word at `at` equal `value`. A value that the word holds
    /// only briefly may be missed.
    pub fn wait_remote(&self, pe: usize, at: Address, value: u32, wait: &dyn Wait) -> Result<()> {
        let request = |token| Request::Watch { at, value, token };
        self.watch(pe, request, None, wait, allows(at, Width::Four, false))
    }

    /// Takes the ticket lock at `at` on `pe`, in one round trip. The 64-bit word's high half is
    /// the next ticket and its low half the one being served. PEs on the node of `pe` may use
    /// it directly: they add 2³² to draw a ticket, and 1 to the low half alone to release it.
    ///
    /// If the wait is interrupted, the ticket is released as soon as it is served.
    #[inline(always)]
    pub fn acquire(&self, pe: usize, at: Address, wait: &dyn Wait) -> Result<()> {
        self.watch(
            pe,
            |token| Request::Lock { at, token },
            Some(at),
            wait,
            allows(at, Width::Eight, true),
        )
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

    #[inline(always)]
    fn update(
        &self,
        pe: usize,
        request: Request,
        urgency: Urgency,
        wait: &dyn Wait,
        check: impl FnOnce(&Engine) -> Result<()>,
    ) -> Result<()> {
        self.request(pe, request, urgency, wait, check, |engine, _| {
            engine.peers[pe].pack_writes = true;
        })
    }

    #[inline(always)]
    fn watch(
        &self,
        pe: usize,
        request: impl FnOnce(u32) -> Request,
        lock: Option<Address>,
        wait: &dyn Wait,
        check: impl FnOnce(&Engine) -> Result<()>,
    ) -> Result<()> {
        let token = self.lock().token();
        self.request(
            pe,
            request(token),
            Urgency::Now,
            wait,
            check,
            |engine, _| {
                engine.watching.insert(token, Watching::Waiting);
            },
        )?;
        let answered = self.wait_for(pe, wait, |engine| {
            matches!(engine.watching.get(&token), Some(Watching::Answered)).then_some(())
        });
        match (&answered, lock) {
            (Err(crate::Error::Interrupted), Some(lock)) => {
                self.lock().forsake_ticket(token, pe, lock)
            }
            _ => _ = self.lock().watching.remove(&token),
        }
        answered
    }
}

#[inline(always)]
fn allows(at: Address, width: Width, write: bool) -> impl FnOnce(&Engine) -> Result<()> {
    move |engine| Ok(engine.memory.locate_word(at, width, write).map(drop)?)
}
