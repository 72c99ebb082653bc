//! The way to the PEs of other nodes.

use crate::error::{Error, Result};
use crate::process::Process;
use crate::recovery::{self, Outset, Vote};
use crate::space::{Place, Region};
use crate::wait::{Blocker, Condition, Waiter};
use farside_net::{Address, HEAP, Interrupted, Network, Wait};
use farside_sys::roster::Cluster;
use std::cell::Cell;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex};

mod control;
mod opening;
mod transfers;
mod words;

pub(crate) use control::{Impatient, VOTE};
pub(crate) use opening::{Opening, open};

/// Null on one node, and while the library is finalized.
static CURRENT: AtomicPtr<Link> = AtomicPtr::new(std::ptr::null_mut());

/// The last link, once it is closed. A thread that is ending the job may still be looking at it.
static CLOSED: AtomicPtr<Link> = AtomicPtr::new(std::ptr::null_mut());

pub(crate) struct Link {
    pub network: Network,
    pub cluster: &'static Cluster,
    process: &'static Process,
    /// Where each segment of globals starts, from the first one's start.
    segments: Box<[usize]>,
    pub vote: Arc<Vote>,
    canvass: Mutex<control::Canvass>,
}

#[inline(always)]
pub(crate) fn current() -> Option<&'static Link> {
    // SAFETY: the pointer is null or points at a link that outlives the call, since it is freed only
    // by a sweep or the next initialization.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

/// The link, for an operation that has found its target on another node.
#[inline(always)]
pub(crate) fn required() -> Result<&'static Link> {
    current().ok_or_else(|| match is_closed() {
        false => Error::Crashed.into(),
        true => Error::Finalized.into(),
    })
}

/// The link, for what must outlast a call.
pub(crate) fn shared() -> Option<Arc<Link>> {
    let link = CURRENT.load(Acquire);
    // SAFETY: it came from an `Arc`, whose count stays above zero as in `current`.
    (!link.is_null()).then(|| unsafe {
        Arc::increment_strong_count(link);
        Arc::from_raw(link)
    })
}

/// Empties `CURRENT` or `CLOSED`.
fn take(place: &AtomicPtr<Link>) -> Option<Arc<Link>> {
    let link = place.swap(std::ptr::null_mut(), AcqRel);
    // SAFETY: it came from an `Arc`, and only this swap gets it.
    (!link.is_null()).then(|| unsafe { Arc::from_raw(link) })
}

/// Collective, after a barrier. Frees the network's endpoint, buffers and thread.
pub(crate) fn close(waiter: &Waiter) -> Result<()> {
    let closed = current().map_or(Ok(()), |link| link.call(waiter, Network::close));
    CLOSED.store(CURRENT.swap(std::ptr::null_mut(), AcqRel), Release);
    closed
}

/// Whether a link that is gone went by finalization, and not by a crash. The signs of the crash
/// would not do: the repair may have cleared them while the thread that asks was stalled.
fn is_closed() -> bool {
    !CLOSED.load(Acquire).is_null()
}

/// Frees the endpoint with no goodbye. The rest stays while any thread may be looking at it.
pub(crate) fn shut() {
    if let Some(link) = take(&CURRENT) {
        link.network.shut();
        crate::remains::retire(link);
    }
}

fn node_name(cluster: &Cluster, pe: u32) -> &str {
    &cluster.names[cluster.node_of[pe as usize] as usize]
}

impl Link {
    /// Calls the network, lending it the wait loop.
    #[inline(always)]
    pub fn call<T>(
        &self,
        waiter: &Waiter,
        body: impl FnOnce(&Network, &dyn Wait) -> farside_net::Result<T>,
    ) -> Result<T> {
        self.call_awaiting(waiter, Blocker::Network, body)
    }

    /// Likewise, with `blocker` saying what it means to wait for a PE.
    #[inline(always)]
    pub fn call_awaiting<T>(
        &self,
        waiter: &Waiter,
        blocker: fn(u32) -> Blocker,
        body: impl FnOnce(&Network, &dyn Wait) -> farside_net::Result<T>,
    ) -> Result<T> {
        let lent = Lent {
            waiter,
            blocker,
            outset: Outset::now(),
            interruption: Cell::new(None),
        };
        body(&self.network, &lent).map_err(|error| {
            lent.interruption
                .take()
                .unwrap_or_else(|| self.explain(error))
        })
    }

    /// Like [`call`](Self::call), for an ordering that a death must not leave undone for the living.
    #[inline(always)]
    pub fn complete(
        &self,
        waiter: &Waiter,
        body: impl FnOnce(&Network, &dyn Wait) -> farside_net::Result<()> + Copy,
    ) -> Result<()> {
        loop {
            match self.call(waiter, body) {
                Err(error) if error.is_death() && self.is_current() => {}
                outcome => return outcome,
            }
        }
    }

    #[inline(never)]
    pub fn quiet(&self, waiter: &Waiter) -> Result<()> {
        self.complete(waiter, Network::quiet)
    }

    fn is_current(&self) -> bool {
        current().is_some_and(|link| std::ptr::eq(link, self))
    }

    /// For the listener, once the launcher has declared these PEs dead.
    pub fn abandon(&self, pes: &[u32]) {
        pes.iter().for_each(|&pe| self.network.abandon(pe as usize));
        self.vote.on_deaths(pes);
        self.restart_canvass();
    }

    /// In a job that may survive a lost PE, this first waits to hear whether it is dead.
    #[cold]
    pub fn explain(&self, error: farside_net::Error) -> Box<Error> {
        let is_past = || !self.is_current() && !is_closed();
        match error {
            farside_net::Error::Peer { pe, .. } if recovery::await_verdict(pe as u32, is_past) => {
                return Box::new(match recovery::is_broken() || is_past() {
                    true => Error::Crashed,
                    false => Error::PeerCrashed(pe as u32),
                });
            }
            _ if is_past() => return Box::new(Error::Crashed),
            _ => {}
        }
        Box::new(Error::Network(match error {
            farside_net::Error::Peer { pe, cause } => {
                format!(
                    "PE {pe}, on node {}, {cause}",
                    node_name(self.cluster, pe as u32)
                )
            }
            other => other.to_string(),
        }))
    }

    pub fn describe(&self) -> String {
        let provider = self.network.provider();
        format!(
            ", on node {} through {} on {}",
            node_name(self.cluster, self.process.pe),
            provider.name,
            provider.interface
        )
    }

    pub fn place(&self, Address { region, offset }: Address) -> Place {
        let (region, start) = match region.checked_sub(HEAP + 1) {
            Some(segment) => (Region::Globals, self.segments[usize::from(segment)]),
            None => (Region::Heap, 0),
        };
        Place {
            region,
            offset: start + offset as usize,
        }
    }

    /// The network's name for a place in the heap or the globals.
    #[inline(always)]
    pub fn address(&self, place: Place) -> Address {
        if place.region == Region::Heap {
            return Address {
                region: HEAP,
                offset: place.offset as u64,
            };
        }
        let segment = self
            .segments
            .iter()
            .rposition(|&start| start <= place.offset)
            .unwrap_or(0);
        Address {
            region: HEAP + 1 + segment as u8,
            offset: (place.offset - self.segments[segment]) as u64,
        }
    }
}

/// The wait loop, in the form that the network takes.
struct Lent<'a> {
    waiter: &'a Waiter,
    blocker: fn(u32) -> Blocker,
    outset: Outset,
    interruption: Cell<Option<Box<Error>>>,
}

struct Answer<'a> {
    done: &'a mut dyn FnMut() -> bool,
    pe: u32,
    blocker: fn(u32) -> Blocker,
}

impl Condition for Answer<'_> {
    fn is_met(&mut self) -> bool {
        (self.done)()
    }

    fn blocker(&self) -> Blocker {
        (self.blocker)(self.pe)
    }

    fn comes_by_network(&self) -> bool {
        true
    }
}

impl Wait for Lent<'_> {
    #[inline(always)]
    fn may_spin(&self) -> bool {
        self.waiter.has_nothing_else_to_do()
    }

    fn wait(
        &self,
        pe: usize,
        done: &mut dyn FnMut() -> bool,
    ) -> std::result::Result<(), Interrupted> {
        let mut answer = Answer {
            done,
            pe: pe as u32,
            blocker: self.blocker,
        };
        self.waiter
            .wait_since(&mut answer, self.outset)
            .map_err(|error| {
                self.interruption.set(Some(error));
                Interrupted
            })
    }
}
