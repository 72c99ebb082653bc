//! The way to the PEs of other nodes.

use crate::error::{Error, Result};
use crate::heap::Budget;
use crate::process::Process;
use crate::settings::Settings;
use crate::space::{Place, Region, Space};
use crate::wait::{Blocker, Condition, Waiter};
use bytemuck::{Pod, Zeroable};
use farside_net::{Address, Config, HEAP, Interrupted, Network, Wait};
use farside_sys::limits;
use farside_sys::roster::Cluster;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

mod control;
mod transfers;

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
    /// The locks that this PE holds on other nodes.
    pub locks: Mutex<Vec<Place>>,
    canvass: Mutex<control::Canvass>,
}

/// What a PE tells all others, ahead of its network address.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Greeting {
    image: u64,
    budget: Budget,
}

#[inline(always)]
pub(crate) fn current() -> Option<&'static Link> {
    // SAFETY: the pointer is null or points at a link that lives until the next initialization.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

/// Collective. Joins the job's nodes if there are several, and gives the budget that all can keep.
pub(crate) fn open(
    process: &'static Process,
    space: &Space,
    settings: &Settings,
    budget: Budget,
) -> Result<Budget> {
    let Some(cluster) = &process.cluster else {
        return Ok(budget);
    };
    let closed = CLOSED.swap(std::ptr::null_mut(), AcqRel);
    if !closed.is_null() {
        // SAFETY: it came from a box, and no call may span a finalization and the next initialization.
        drop(unsafe { Box::from_raw(closed) });
    }
    // On TCP each peer takes a socket, and briefly two. The rest are the program's.
    limits::allow_descriptors(2 * u64::from(process.pes) + 512);
    let mut options = settings.network.clone();
    if cluster.loopback {
        options.interface = Some("lo".to_owned());
    }
    let ranges = [space.heap()]
        .into_iter()
        .chain(space.globals().iter().cloned());
    let config = Config {
        pe: process.pe as usize,
        pes: process.pes as usize,
        secret: u128::from_ne_bytes(cluster.secret),
        regions: ranges
            .map(|range| farside_net::Region {
                start: range.start as _,
                len: range.len(),
                writable: true,
            })
            .collect(),
        options,
        // Whoever waits for the network sleeps on it, or naps.
        on_activity: Box::new(|| ()),
    };
    let refusal = |error| {
        let node = &cluster.names[cluster.this_node as usize];
        Error::Start(format!("on node {node}: {error}"))
    };
    // SAFETY: the runtime, which owns the space, lives for good.
    let network = unsafe { Network::open(config) }.map_err(refusal)?;
    control::serve(&network, process);

    let mine = Greeting {
        image: process.image.digest(),
        budget,
    };
    let cards = process.exchange_cards(&[bytemuck::bytes_of(&mine), network.card()].concat())?;
    let (mut budget, mut addresses) = (budget, Vec::new());
    for (pe, card) in cards.iter().enumerate() {
        let card = card.split_at_checked(size_of::<Greeting>());
        let card = card.map(|(greeting, address)| {
            (bytemuck::pod_read_unaligned::<Greeting>(greeting), address)
        });
        let Some((theirs, address)) = card.filter(|(theirs, _)| theirs.image == mine.image) else {
            let [here, there] = [process.pe, pe as u32].map(|pe| node_name(cluster, pe));
            let cause = format!("nodes {here} and {there} (PE {pe}) run different executables");
            return Err(Error::Start(format!(
                "{cause}, so their global variables are not symmetric"
            ))
            .into());
        };
        budget = budget.least(theirs.budget);
        addresses.push(address);
    }
    network.connect(&addresses).map_err(refusal)?;

    let segments = space
        .globals()
        .iter()
        .map(|segment| segment.start - space.globals()[0].start)
        .collect();
    let link = Link {
        network,
        cluster,
        process,
        segments,
        locks: Mutex::default(),
        canvass: Mutex::new(control::Canvass::new(cluster)),
    };
    CURRENT.store(Box::into_raw(Box::new(link)), Release);
    Ok(budget)
}

/// Collective, after a barrier. Frees the network's endpoint, buffers and thread.
pub(crate) fn close(waiter: &Waiter) -> Result<()> {
    let closed = current().map_or(Ok(()), |link| link.call(waiter, Network::close));
    CLOSED.store(CURRENT.swap(std::ptr::null_mut(), AcqRel), Release);
    closed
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
            interruption: Cell::new(None),
        };
        body(&self.network, &lent).map_err(|error| {
            lent.interruption
                .take()
                .unwrap_or_else(|| self.explain(error))
        })
    }

    #[cold]
    pub fn explain(&self, error: farside_net::Error) -> Box<Error> {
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
    fn wait(
        &self,
        pe: usize,
        done: &mut dyn FnMut() -> bool,
    ) -> std::result::Result<(), Interrupted> {
        self.waiter
            .wait(&mut Answer {
                done,
                pe: pe as u32,
                blocker: self.blocker,
            })
            .map_err(|error| {
                self.interruption.set(Some(error));
                Interrupted
            })
    }
}
