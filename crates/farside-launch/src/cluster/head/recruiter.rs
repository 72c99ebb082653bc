//! Starts the agent of a node, at the job's start or after a loss.

use super::assignments;
use crate::cluster::link::{Parcel, Stream};
use crate::cluster::messages::{Down, Job, Placement, Share};
use crate::cluster::peer::Peer;
use crate::cluster::starter::Starter;
use crate::error::{Context, Error};
use crate::layout::Site;
use crate::signals::SignalSet;
use crate::tools::Hub;
use crate::topology::Topology;
use crate::{Options, spawn, tools};
use rustix::process::Rlimit;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// Starting a node may take this many times as long as it may later be silent.
const START_FACTOR: u32 = 12;
/// The link's three, and both ends of two streams of output.
const DESCRIPTORS_PER_NODE: u64 = 7;

pub struct Recruiter {
    job: Box<Job>,
    description: Parcel<Down>,
    placement: Placement,
    starter: Starter,
    start_limit: Duration,
    signal_mask: SignalSet,
    descriptor_limit: Rlimit,
}

impl Recruiter {
    pub fn new(
        options: &Options,
        sites: &[Site],
        topology: &Topology,
        signal_mask: SignalSet,
    ) -> Result<Self, Error> {
        let job = assignments::job(options, sites)?;
        let nodes = sites.len();
        let records = if tools::variable(options).is_some() {
            2
        } else {
            0
        };
        let descriptors = DESCRIPTORS_PER_NODE + records;
        Ok(Self {
            description: Parcel::new(&Down::Describe(job.clone())),
            job,
            placement: assignments::placement(options, sites, topology),
            starter: Starter::new(options.rsh.as_deref())?,
            start_limit: options.node_timeout * START_FACTOR,
            signal_mask,
            descriptor_limit: spawn::raise_descriptor_limit(nodes, "nodes", descriptors)?,
        })
    }

    pub fn share(&self, node: usize, site: &Site) -> Share {
        assignments::share(node, site, &self.placement)
    }

    /// Nodes that start from now on are told that `node` is on this host.
    pub fn rename(&mut self, node: usize, host: &str) {
        self.job.nodes[node].0 = host.into();
        self.description = Parcel::new(&Down::Describe(self.job.clone()));
    }

    /// The node's output goes to `pipes`, and its records to `hub`.
    pub fn start(
        &self,
        site: Site,
        mut share: Share,
        pipes: io::Result<Vec<OwnedFd>>,
        hub: &Hub,
    ) -> Result<Peer, Error> {
        let (mask, limit) = (self.signal_mask, self.descriptor_limit);
        let mut peer = Peer::start(site, &self.starter, self.start_limit, mask, limit)?;
        share.ships_records = hub.is_on();
        peer.post(&self.description);
        peer.post(&Parcel::new(&Down::Prepare(share)));
        let link = peer.link.as_mut().expect("it has just started");
        let step = "make pipes for the output";
        for (stream, pipe) in [Stream::Output, Stream::Error]
            .into_iter()
            .zip(pipes.cannot(step)?)
        {
            link.write_to(stream, pipe).cannot(step)?;
        }
        if let Some(pipe) = hub.inlet().cannot(step)? {
            link.write_to(Stream::Records, pipe).cannot(step)?;
        }
        Ok(peer)
    }
}
