//! Adding requests to packs, and waiting for the data that some of them ask for.

use crate::engine::{Engine, Fetch, Mark};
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
        let mut send = urgency == Urgency::Now;
        let len = request.encoded_len();
        if !engine
            .peers
            .get(pe)
            .is_some_and(|peer| peer.request_pack.fits(len))
        {
            let lone;
            (engine, lone) = self.make_room(engine, pe, len, wait)?;
            send |= lone && urgency != Urgency::WithNext;
        }
        match request {
            Request::Active { .. } | Request::ActiveEnd { .. } => engine.counters.active_sent += 1,
            Request::ActivePart { .. } => {}
            _ => engine.counters.sent += 1,
        }
        let payload = engine.peers[pe].request_pack.append(&request);
        let result = fill(&mut engine, payload);
        if send {
            engine.send_requests(pe);
        }
        Ok(result)
    }

    /// Gets a pack with room for `len` bytes, and says whether it should leave at once.
    #[inline(never)]
    fn make_room<'a>(
        &'a self,
        mut engine: Locked<'a>,
        pe: usize,
        len: usize,
        wait: &dyn Wait,
    ) -> Result<(Locked<'a>, bool)> {
        let mut streaming = false;
        loop {
            engine.check(pe)?;
            if engine.peers[pe].request_pack.fits(len) {
                return Ok((engine, false));
            }
            if engine.send_requests(pe) {
                // A program that only streams requests serves its peers here.
                self.poll(&mut engine);
                drop(engine);
            } else if engine.open_requests(pe)? {
                let lone = !streaming && engine.sends_at_once(pe);
                return Ok((engine, lone));
            } else {
                drop(engine);
                self.wait_for(pe, wait, |engine| {
                    engine.can_open_requests(pe).then_some(())
                })?;
            }
            streaming = true;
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
        let mut engine = self.lock();
        engine.check(pe)?;
        engine.send_requests(pe);
        let fetches = engine.peers[pe].fetch_mark();
        let mark = Mark {
            requests: 0,
            fetches,
            transfers: engine.rdma.next_serial,
            incarnation: None,
        };
        drop(engine);
        self.reach(pe, mark, wait)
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
