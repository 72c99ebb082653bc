//! Opening an endpoint, and connecting it to those of the other PEs.

use super::{CLOSED, CURRENT, Link, control, node_name, take};
use crate::error::{Error, Result};
use crate::heap::Budget;
use crate::process::Process;
use crate::recovery::Vote;
use crate::settings::Settings;
use crate::space::Space;
use bytemuck::{Pod, Zeroable};
use farside_net::{Config, Network};
use farside_sys::limits;
use farside_sys::roster::Cluster;
use farside_sys::threads::adopting_threads;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};

/// What a PE tells all others, ahead of its network address.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Greeting {
    image: u64,
    budget: Budget,
}

/// An endpoint that knows no peer yet.
pub(crate) struct Opening {
    network: Network,
    cluster: &'static Cluster,
    process: &'static Process,
    segments: Box<[usize]>,
}

/// Collective. Joins the job's nodes if there are several, and gives the budget that all can keep.
pub(crate) fn open(
    process: &'static Process,
    space: &Space,
    settings: &Settings,
    budget: Budget,
) -> Result<Budget> {
    // No call may span a finalization and the next initialization.
    drop(take(&CLOSED));
    match Opening::new(process, space, settings, 0)? {
        Some(opening) => {
            let cards = process.exchange_cards(&opening.card(budget))?;
            opening.connect(&cards, budget, 0)
        }
        None => Ok(budget),
    }
}

fn refusal(cluster: &Cluster, error: farside_net::Error) -> Error {
    let node = &cluster.names[cluster.this_node as usize];
    Error::Start(format!("on node {node}: {error}"))
}

fn card(process: &Process, network: &Network, budget: Budget) -> Vec<u8> {
    let image = process.image.digest();
    [
        bytemuck::bytes_of(&Greeting { image, budget }),
        network.card(),
    ]
    .concat()
}

impl Link {
    pub fn card(&self, budget: Budget) -> Vec<u8> {
        card(self.process, &self.network, budget)
    }

    /// Takes in the replacement of an abandoned PE, within the era.
    pub fn readmit(&self, pe: u32, card: &[u8]) -> Result<()> {
        let address = card.get(size_of::<Greeting>()..).unwrap_or_default();
        let admitted = self.network.readmit(pe as usize, address);
        self.restart_canvass();
        admitted.map_err(|error| refusal(self.cluster, error).into())
    }
}

impl Opening {
    /// `None` in a job of one node.
    pub fn new(
        process: &'static Process,
        space: &Space,
        settings: &Settings,
        era: u32,
    ) -> Result<Option<Self>> {
        let Some(cluster) = &process.cluster else {
            return Ok(None);
        };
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
            // A PE of an earlier era may only have been stopped, and must not be heard.
            secret: u128::from_ne_bytes(cluster.secret).wrapping_add(era.into()),
            regions: ranges
                .map(|range| farside_net::Region {
                    start: range.start as _,
                    len: range.len(),
                    writable: true,
                })
                .collect(),
            options,
            // Whoever waits for the network sleeps on it, or naps.
            on_activity: Box::new(crate::tags::on_activity),
        };
        // SAFETY: the runtime, which owns the space, lives for good.
        let network = adopting_threads(|| unsafe { Network::open(config) });
        let network = network.map_err(|error| refusal(cluster, error))?;
        control::serve(&network, process);
        crate::check::serve(&network, process);
        crate::tags::serve(&network, process);
        crate::active::attach(&network, process.pes);
        crate::gasnet::prepare_network(&network);
        let segments = space
            .globals()
            .iter()
            .map(|segment| segment.start - space.globals()[0].start)
            .collect();
        Ok(Some(Self {
            network,
            cluster,
            process,
            segments,
        }))
    }

    pub fn card(&self, budget: Budget) -> Vec<u8> {
        card(self.process, &self.network, budget)
    }

    /// Takes every PE's card, which is empty for the dead, and gives the budget that all can keep.
    pub fn connect(self, cards: &[Vec<u8>], mut budget: Budget, heap_len: usize) -> Result<Budget> {
        let Self {
            network,
            cluster,
            process,
            segments,
        } = self;
        let (image, mut addresses) = (process.image.digest(), Vec::new());
        for (pe, card) in cards.iter().enumerate() {
            if card.is_empty() {
                addresses.push(&card[..]);
                continue;
            }
            let card = card.split_at_checked(size_of::<Greeting>());
            let card = card.map(|(greeting, address)| {
                (bytemuck::pod_read_unaligned::<Greeting>(greeting), address)
            });
            let Some((theirs, address)) = card.filter(|(theirs, _)| theirs.image == image) else {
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
        let members = (0..).zip(cards).filter(|(_, card)| !card.is_empty());
        let vote = Vote::serve(&network, process, members.map(|(pe, _)| pe).collect());
        let connected = network
            .set_heap_len(heap_len)
            .and_then(|_| network.connect(&addresses));
        connected.map_err(|error| refusal(cluster, error))?;
        let link = Link {
            network,
            cluster,
            process,
            segments,
            vote,
            canvass: Mutex::new(control::Canvass::new(cluster)),
        };
        CURRENT.store(Arc::into_raw(Arc::new(link)).cast_mut(), Release);
        Ok(budget)
    }
}
