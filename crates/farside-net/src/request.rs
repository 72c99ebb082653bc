//! Adding requests to packs, and waiting for the data that some of them ask for.

use crate::engine::{Engine, Fetch, Mark, Peer, Phase};
use crate::memory::Memory;
use crate::network::Locked;
use crate::steadfast::Steadfast;
use crate::{Cause, Error, Network, Result, Wait};
use farside_proto::wire::{Record, Request};
use std::ops::Range;

/// When a request must leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    Now,
    Soon,
    /// With the request that the caller is about to make.
    WithNext,
}

impl Engine {
    /// Sees to a pack with room for `len` bytes, if it can, and says whether it opened one.
    #[inline(always)]
    fn find_room(&mut self, pe: usize, len: usize) -> Option<bool> {
        if self.peers.get(pe)?.request_pack.fits(len) {
            return Some(false);
        }
        self.open_requests(pe).then_some(true)
    }

    /// Adds a request to a pack with room, which `is_fresh` if it was opened for it.
    #[inline(always)]
    fn pack<T>(
        &mut self,
        pe: usize,
        request: Request,
        urgency: Urgency,
        is_fresh: bool,
        fill: impl FnOnce(&mut Self, *mut u8) -> T,
    ) -> T {
        match request {
            Request::Active { .. } | Request::ActiveEnd { .. } => self.counters.active_sent += 1,
            Request::ActivePart { .. } => {}
            _ => self.counters.sent += 1,
        }
        let payload = self.peers[pe].request_pack.append(&request);
        let result = fill(self, payload);
        if urgency == Urgency::Now || urgency == Urgency::Soon && is_fresh && self.sends_at_once(pe)
        {
            self.send_requests(pe);
        }
        result
    }
}

impl Network {
    /// Packs a request. `check` may refuse it first, and `fill` gets the place for its payload.
    #[inline(always)]
    pub(crate) fn request<T>(
        &self,
        pe: usize,
        request: Request,
        urgency: Urgency,
        wait: &dyn Wait,
        check: impl FnOnce(&Engine) -> Result<()>,
        fill: impl FnOnce(&mut Engine, *mut u8) -> T,
    ) -> Result<T> {
        let mut engine = self.lock();
        check(&engine)?;
        let len = request.encoded_len();
        let is_fresh = match engine.find_room(pe, len) {
            Some(is_fresh) => is_fresh,
            None => {
                engine = self.make_room(engine, pe, len, wait)?;
                false
            }
        };
        Ok(engine.pack(pe, request, urgency, is_fresh, fill))
    }

    /// Packs a request that need not leave at once, if `allows` agrees and there is room without
    /// sending or waiting. Says whether it did.
    #[inline(always)]
    pub(crate) fn try_request(
        &self,
        pe: usize,
        request: Request,
        allows: impl FnOnce(&Memory) -> bool,
        fill: impl FnOnce(&mut Peer, *mut u8),
    ) -> bool {
        let mut engine = self.lock();
        if !allows(&engine.memory) {
            return false;
        }
        match engine.peers.get_mut(pe) {
            // Most words of a stream come here. The fewer instructions they take, the more of the
            // program's own cache misses overlap.
            Some(peer) if peer.request_pack.fits(request.encoded_len()) => {
                let payload = peer.request_pack.append(&request);
                fill(peer, payload);
                engine.counters.sent += 1;
                true
            }
            Some(_) => {
                if !engine.open_requests(pe) {
                    return false;
                }
                engine.pack(pe, request, Urgency::Soon, true, |engine, payload| {
                    fill(&mut engine.peers[pe], payload)
                });
                true
            }
            None => false,
        }
    }

    /// Gets a pack with room for `len` bytes, when one can't simply be opened.
    #[inline(never)]
    fn make_room<'a>(
        &'a self,
        mut engine: Locked<'a>,
        pe: usize,
        len: usize,
        wait: &dyn Wait,
    ) -> Result<Locked<'a>> {
        loop {
            engine.check(pe)?;
            if engine.find_room(pe, len).is_some() {
                return Ok(engine);
            }
            if engine.send_requests(pe) {
                // A program that only streams requests serves its peers here.
                self.poll(&mut engine);
                drop(engine);
            } else if engine.phase == Phase::Closing {
                return Err(Error::Invalid("the network is closing".into()));
            } else {
                drop(engine);
                self.wait_for(pe, wait, |engine| {
                    engine.can_open_requests(pe).then_some(())
                })?;
            }
            engine = self.lock();
        }
    }

    /// Packs a request that is answered with data, and returns the mark that shows its arrival.
    #[inline(always)]
    pub(crate) fn request_data(
        &self,
        pe: usize,
        request: Request,
        fetch: Fetch,
        urgency: Urgency,
        wait: &dyn Wait,
        check: impl FnOnce(&Engine) -> Result<()>,
    ) -> Result<Mark> {
        self.request(pe, request, urgency, wait, check, |engine, _| {
            let peer = &mut engine.peers[pe];
            peer.fetches.push_back(fetch);
            Mark {
                fetches: peer.fetch_mark(),
                ..Mark::default()
            }
        })
    }

    /// Sends a request at once, and waits for its answer of `N` bytes.
    #[inline(always)]
    pub(crate) fn ask<const N: usize>(
        &self,
        pe: usize,
        request: Request,
        wait: &dyn Wait,
        check: impl FnOnce(&Engine) -> Result<()>,
    ) -> Result<[u8; N]> {
        let mut answer = [0; N];
        let to = answer.as_mut_ptr();
        let mark = self.request_data(
            pe,
            request,
            Fetch::contiguous(to, N),
            Urgency::Now,
            wait,
            check,
        )?;
        self.reach(pe, mark, wait)
            .inspect_err(|_| self.cancel(pe, to.addr()..to.addr() + N))?;
        Ok(answer)
    }

    #[inline(always)]
    pub(crate) fn reach(&self, pe: usize, mark: Mark, wait: &dyn Wait) -> Result<()> {
        self.wait_for(pe, wait, |engine| {
            engine.has_reached(pe, mark).then_some(())
        })
    }

    /// Like [`reach`](Self::reach), but an abandoned peer has nothing left to complete.
    #[inline(always)]
    pub(crate) fn settle(&self, pe: usize, mark: Mark, wait: &dyn Wait) -> Result<()> {
        match self.reach(pe, mark, wait) {
            Err(Error::Peer {
                cause: Cause::Abandoned,
                ..
            }) => Ok(()),
            outcome => outcome,
        }
    }

    /// The mark of all transfers so far.
    pub(crate) fn transfer_mark(&self) -> Mark {
        Mark {
            transfers: self.lock().rdma.next_serial,
            ..Mark::default()
        }
    }

    /// Sees out the transfers with `pe`, since RDMA can't be recalled.
    #[cold]
    pub(crate) fn outlast_transfers(&self, pe: usize) {
        // The peer's failure ends them too.
        let _ = self.reach(pe, self.transfer_mark(), &Steadfast(self, None));
    }

    /// Waits for all the data asked of `pe` so far, and for all transfers with it.
    pub(crate) fn collect(&self, pe: usize, wait: &dyn Wait) -> Result<()> {
        self.reach(pe, self.collection_mark(pe)?, wait)
    }

    /// Sends the requests for `pe`, and gives the mark for [`collect`](Self::collect).
    pub(crate) fn collection_mark(&self, pe: usize) -> Result<Mark> {
        let mut engine = self.lock();
        engine.check(pe)?;
        engine.send_requests(pe);
        Ok(Mark {
            fetches: engine.peers[pe].fetch_mark(),
            transfers: engine.rdma.next_serial,
            ..Mark::default()
        })
    }

    /// Keeps late answers out of a buffer whose owner has stopped waiting.
    #[cold]
    pub(crate) fn cancel(&self, pe: usize, buffer: Range<usize>) {
        if let Some(peer) = self.lock().peers.get_mut(pe) {
            for fetch in peer
                .fetches
                .iter_mut()
                .filter(|fetch| buffer.contains(&fetch.to.addr()))
            {
                fetch.to = std::ptr::null_mut();
            }
        }
        if buffer.len() >= self.rdma_threshold {
            self.outlast_transfers(pe);
        }
    }
}

impl Fetch {
    #[inline(always)]
    pub fn contiguous(to: *mut u8, len: usize) -> Self {
        Self {
            to,
            stride: 0,
            len: len as u16,
            count: 1,
        }
    }
}

/// Cuts `0..len` into starts and lengths of at most `step`.
pub(crate) fn chunks(len: usize, step: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len)
        .step_by(step)
        .map(move |start| (start, step.min(len - start)))
}

/// `len` bytes of a buffer from `start` on.
pub(crate) fn part(buffer: *const [u8], start: usize, len: usize) -> *mut [u8] {
    std::ptr::slice_from_raw_parts_mut(buffer.cast::<u8>().wrapping_add(start).cast_mut(), len)
}

pub(crate) fn addresses(buffer: *const [u8]) -> Range<usize> {
    buffer.addr()..buffer.addr().saturating_add(buffer.len())
}
