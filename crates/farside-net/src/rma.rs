//! Puts and gets of contiguous bytes, and their ordering and completion.

use crate::engine::{Engine, Fetch, Mark};
use crate::memory::{Memory, copy};
use crate::network::Locked;
use crate::ofi::Direction;
use crate::request::{Urgency, addresses, chunks, part};
use crate::{Address, Atomic, EVERYTHING, Network, Result, Wait, Width};
use farside_proto::wire::{Key, Request};

impl Network {
    /// Copies `source` to `at` on `pe`. The source is reusable on return. An aligned put of 2, 4
    /// or 8 bytes lands whole. This is inlined, and cheapest when the length is a constant.
    ///
    /// # Safety
    /// `source` is readable. See also [errors](crate#errors).
    #[inline(always)]
    pub unsafe fn put(
        &self,
        pe: usize,
        at: Address,
        source: *const [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        // SAFETY: Passed on from the caller.
        unsafe {
            if self.is_small(source.len()) {
                return self.put_packed(pe, at, source, wait);
            }
            self.put_large(pe, at, source, wait)
        }
    }

    /// A [`put`](Self::put) of a word, unless that would have to wait or would fail. Says whether
    /// it was made.
    ///
    /// # Safety
    /// `source` is readable for `N` bytes.
    #[inline(always)]
    pub unsafe fn try_put<const N: usize>(
        &self,
        pe: usize,
        at: Address,
        source: *const u8,
    ) -> bool {
        const { assert!(N <= 8) };
        let request = Request::Put { at, len: N as u16 };
        let allows = |memory: &Memory| memory.locate(at, N, true).is_ok();
        self.try_request(pe, request, allows, |peer, to| {
            // SAFETY: The caller's source is readable, and the pack has room for it.
            unsafe { to.copy_from_nonoverlapping(source, N) };
            peer.pack_writes = true;
        })
    }

    /// Likewise for a [`get_nbi`](Self::get_nbi).
    ///
    /// # Safety
    /// `N` bytes at `target` stay writable until a `quiet` succeeds.
    #[inline(always)]
    pub unsafe fn try_get_nbi<const N: usize>(
        &self,
        pe: usize,
        at: Address,
        target: *mut u8,
    ) -> bool {
        const { assert!(N <= 8) };
        let request = Request::Get { at, len: N as u16 };
        let allows = |memory: &Memory| memory.locate(at, N, false).is_ok();
        self.try_request(pe, request, allows, |peer, _| {
            peer.fetches.push_back(Fetch::contiguous(target, N));
        })
    }

    #[inline(never)]
    unsafe fn put_large(
        &self,
        pe: usize,
        at: Address,
        source: *const [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        // SAFETY: Passed on from the caller.
        let done = match unsafe { self.move_large(pe, Direction::Put, at, source.cast_mut(), wait) }
        {
            Ok(true) => self.reach(pe, self.transfer_mark(), wait),
            packed => packed.map(drop),
        };
        done.inspect_err(|_| self.outlast_transfers(pe))
    }

    /// Like [`put`](Self::put), but may return before the source has been read.
    ///
    /// # Safety
    /// `source` stays readable until a [`quiet`](Self::quiet) succeeds.
    #[inline(always)]
    pub unsafe fn put_nbi(
        &self,
        pe: usize,
        at: Address,
        source: *const [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        // SAFETY: Passed on from the caller.
        unsafe {
            match self.is_small(source.len()) {
                true => self.put_packed(pe, at, source, wait),
                false => self
                    .move_large(pe, Direction::Put, at, source.cast_mut(), wait)
                    .map(drop),
            }
        }
    }

    /// A [`put`](Self::put), and once it has landed an atomic operation on the 8 bytes at
    /// `signal`. It serves for the non-blocking form too.
    ///
    /// # Safety
    /// As for [`put`](Self::put).
    pub unsafe fn put_signal(
        &self,
        pe: usize,
        at: Address,
        source: *const [u8],
        signal: Address,
        update: Atomic,
        wait: &dyn Wait,
    ) -> Result<()> {
        self.lock().memory.locate_word(signal, Width::Eight, true)?;
        // SAFETY: Passed on from the caller.
        unsafe { self.put(pe, at, source, wait) }?;
        self.atomic(pe, signal, Width::Eight, update, wait)
    }

    /// Fills `target` from `at` on `pe`.
    ///
    /// # Safety
    /// `target` is writable. See also [errors](crate#errors).
    #[inline(always)]
    pub unsafe fn get(
        &self,
        pe: usize,
        at: Address,
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        let started = if self.is_small(target.len()) {
            self.get_packed(pe, at, target, Urgency::Now, wait)
        } else {
            // SAFETY: Passed on from the caller.
            let moved = unsafe { self.move_large(pe, Direction::Get, at, target, wait) };
            moved.and_then(|_| self.collection_mark(pe))
        };
        // A closure would be one more frame around the wait.
        let done = match started {
            Ok(mark) => self.reach(pe, mark, wait),
            Err(error) => Err(error),
        };
        done.inspect_err(|_| self.cancel(pe, addresses(target)))
    }

    /// Starts a [`get`](Self::get), which [`quiet`](Self::quiet) completes.
    ///
    /// # Safety
    /// `target` stays writable until a `quiet` succeeds.
    #[inline(always)]
    pub unsafe fn get_nbi(
        &self,
        pe: usize,
        at: Address,
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        if self.is_small(target.len()) {
            return self
                .get_packed(pe, at, target, Urgency::Soon, wait)
                .map(drop);
        }
        // SAFETY: Passed on from the caller.
        unsafe { self.move_large(pe, Direction::Get, at, target, wait) }.map(drop)
    }

    /// Orders the puts and atomics so far before later ones to the same PE. It sends nothing,
    /// and waits only for large non-blocking puts.
    pub fn fence(&self, wait: &dyn Wait) -> Result<()> {
        self.fence_some(|_| true, wait)
    }

    /// A [`fence`](Self::fence) that waits for the puts to `pe` only.
    pub fn fence_pe(&self, pe: usize, wait: &dyn Wait) -> Result<()> {
        self.fence_some(|&target| target == pe, wait)
    }

    fn fence_some(&self, is_meant: impl Fn(&usize) -> bool, wait: &dyn Wait) -> Result<()> {
        let mut engine = self.lock();
        engine.fences += 1;
        if engine.rdma.in_flight() == 0 {
            return Ok(());
        }
        let targets = engine.rdma.put_targets();
        drop(engine);
        targets
            .into_iter()
            .filter(is_meant)
            .try_for_each(|pe| self.settle(pe, self.transfer_mark(), wait))
    }

    /// Completes every put, get and atomic that any thread has started. Messages and active
    /// messages are not waited for.
    #[inline(always)]
    pub fn quiet(&self, wait: &dyn Wait) -> Result<()> {
        let mut engine = self.lock();
        match *engine.unsettled_peers() {
            [] => Ok(()),
            // The usual case needs no lists.
            [pe] => self.quiet_pe(engine, pe, wait),
            ref pes => {
                let pes = pes.to_vec();
                drop(engine);
                self.quiet_pes(&pes, wait)
            }
        }
    }

    #[inline(always)]
    pub(crate) fn quiet_pe(&self, mut engine: Locked, pe: usize, wait: &dyn Wait) -> Result<()> {
        if engine.is_abandoned(pe) {
            return Ok(());
        }
        engine.check(pe)?;
        let mark = engine.mark(pe);
        drop(engine);
        self.settle(pe, mark, wait)
    }

    /// A [`quiet`](Self::quiet) for the operations on `pes` only.
    pub fn quiet_pes(&self, pes: &[usize], wait: &dyn Wait) -> Result<()> {
        if pes.is_empty() {
            return Ok(());
        }
        self.pass(&self.milestone_of(pes)?, wait)
    }

    #[inline(always)]
    fn is_small(&self, len: usize) -> bool {
        len <= 8 || len <= self.payload && len < self.rdma_threshold
    }

    #[inline(always)]
    unsafe fn put_packed(
        &self,
        pe: usize,
        at: Address,
        source: *const [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        let len = source.len();
        let request = Request::Put {
            at,
            len: len as u16,
        };
        self.request(
            pe,
            request,
            Urgency::Soon,
            wait,
            allows(at, len, true),
            |engine, to| {
                engine.peers[pe].pack_writes = true;
                // SAFETY: The caller's source is readable, and the pack has room for it.
                unsafe { copy(to, source.cast(), len) };
            },
        )
    }

    #[inline(always)]
    fn get_packed(
        &self,
        pe: usize,
        at: Address,
        target: *mut [u8],
        urgency: Urgency,
        wait: &dyn Wait,
    ) -> Result<Mark> {
        let len = target.len();
        let (request, fetch) = (
            Request::Get {
                at,
                len: len as u16,
            },
            Fetch::contiguous(target.cast(), len),
        );
        self.request_data(pe, request, fetch, urgency, wait, allows(at, len, false))
    }

    /// Starts to move `local` piece by piece, and returns whether any piece went by RDMA.
    #[inline(never)]
    unsafe fn move_large(
        &self,
        pe: usize,
        direction: Direction,
        at: Address,
        local: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<bool> {
        allows(at, local.len(), direction == Direction::Put)(&self.lock())?;
        let rdma = local.len() >= self.rdma_threshold;
        if rdma {
            self.drain_fenced_writes(pe, wait)?;
        }
        let (mut done, mut used_rdma) = (0, false);
        while done < local.len() {
            let at = at.plus(done as i64);
            let (offset, reach) = self.lock().place_in_piece(at);
            let piece = part(local, done, reach.min(local.len() - done));
            done += piece.len();
            // SAFETY: Passed on from the caller.
            let started = unsafe {
                if !rdma {
                    false
                } else if at.region == EVERYTHING && self.pins_memory() {
                    self.start_leased_transfer(pe, direction, at, piece, wait)?
                } else if let Some(key) = self.key(pe, at, wait)? {
                    let remote = Key {
                        start: key.start.wrapping_add(offset),
                        ..key
                    };
                    self.start_transfer(pe, direction, piece, remote, None, wait)?
                } else {
                    false
                }
            };
            if started {
                used_rdma = true;
                continue;
            }
            for (start, len) in chunks(piece.len(), self.payload) {
                let (at, chunk) = (at.plus(start as i64), part(piece, start, len));
                match direction {
                    // SAFETY: Passed on from the caller.
                    Direction::Put => unsafe { self.put_packed(pe, at, chunk, wait) }?,
                    Direction::Get => _ = self.get_packed(pe, at, chunk, Urgency::Soon, wait)?,
                }
            }
        }
        Ok(used_rdma)
    }

    /// RDMA may overtake packets, so what a fence put before it must land first.
    fn drain_fenced_writes(&self, pe: usize, wait: &dyn Wait) -> Result<()> {
        let mut engine = self.lock();
        engine.check(pe)?;
        if !engine.has_fenced_writes(pe) {
            return Ok(());
        }
        let mark = Mark {
            requests: engine.confirm_writes(pe),
            ..Mark::default()
        };
        drop(engine);
        self.reach(pe, mark, wait)
    }

    /// The key of the piece of `pe` that holds `at`, if that can be registered.
    fn key(&self, pe: usize, at: Address, wait: &dyn Wait) -> Result<Option<Key>> {
        if let Some(known) = self.lock().peer_key(pe, at) {
            return Ok(known);
        }
        let key = Key::decode(self.ask(pe, Request::Key { at }, wait, |_| Ok(()))?);
        self.lock().remember_key(pe, at, key);
        Ok(key)
    }

    /// Returns false if the local bytes can't be registered.
    pub(crate) unsafe fn start_transfer(
        &self,
        pe: usize,
        direction: Direction,
        local: *mut [u8],
        remote: Key,
        lease: Option<u32>,
        wait: &dyn Wait,
    ) -> Result<bool> {
        self.wait_for(pe, wait, |engine| {
            engine.can_start_transfer(pe).then(|| {
                // SAFETY: Passed on from the caller.
                self.attending(|| unsafe {
                    engine.start_transfer(pe, direction, local, remote, lease)
                })
            })
        })
    }
}

/// Memory is symmetric, so what our own would refuse, the peer's would too.
#[inline(always)]
fn allows(at: Address, len: usize, write: bool) -> impl FnOnce(&Engine) -> Result<()> {
    move |engine| Ok(engine.memory.locate(at, len, write).map(drop)?)
}
