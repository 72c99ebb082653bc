//! Atomic operations.

use crate::engine::{Engine, Fetch};
use crate::memory::Memory;
use crate::request::Urgency;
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
        self.try_request(pe, request, allows, |peer, _| peer.pack_writes = true)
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

    #[inline(always)]
    pub(crate) fn update(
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
}

#[inline(always)]
pub(crate) fn allows(at: Address, width: Width, write: bool) -> impl FnOnce(&Engine) -> Result<()> {
    move |engine| Ok(engine.memory.locate_word(at, width, write).map(drop)?)
}
