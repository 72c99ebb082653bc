//! Runs a protocol on virtual time. The same [`Plan`] always gives the same run.

use crate::protocol::{Address, Envelope, Fault, Health, Outbox, Protocol, Verdict, require};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::{Range, RangeInclusive};

pub type Time = u64;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub latency: RangeInclusive<Time>,
    /// One packet in 16 takes up to so much longer.
    pub stall: Time,
    /// Whether packets between two PEs may overtake each other.
    pub reorders: bool,
    /// The launcher gives up on a host that has been cut off for longer.
    pub lease: Time,
    /// Those that can't happen at their time are left out.
    pub faults: Vec<(Time, Fault)>,
    pub partitions: Vec<Partition>,
    /// A run that lasts longer is going round in circles.
    pub deadline: Time,
    /// Print every event.
    pub traces: bool,
}

/// Packets that would cross the cut wait until it heals.
#[derive(Clone, Debug)]
pub struct Partition {
    pub hosts: Range<u32>,
    /// One that ends at `Time::MAX` never heals.
    pub during: Range<Time>,
    /// The hosts still reach all but the launcher.
    pub spares_pes: bool,
}

impl Plan {
    /// Every packet takes one tick, so that time counts rounds.
    pub fn lockstep(seed: u64) -> Self {
        Self {
            seed,
            latency: 1..=1,
            stall: 0,
            reorders: false,
            lease: 100,
            faults: Vec::new(),
            partitions: Vec::new(),
            deadline: 1_000_000,
            traces: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// When the last packet was delivered.
    pub end: Time,
    /// By PE: what it sent to other PEs.
    pub sent: Vec<u32>,
    /// What the launcher sent and received.
    pub launcher_packets: u64,
    pub faults: u32,
}

enum Event<P> {
    Arrival(Envelope<P>),
    Fault(Fault),
}

struct Simulator<'a, P: Protocol> {
    protocol: &'a mut P,
    plan: &'a Plan,
    random: fastrand::Rng,
    now: Time,
    agenda: BTreeMap<Time, VecDeque<Event<P::Packet>>>,
    last_arrivals: HashMap<(Address, Address), Time>,
    /// Channels that have lost a dead sender's packet, and so lose the rest.
    broken: HashSet<(Address, Address)>,
    tally: Tally,
}

/// Runs until nothing is in flight, or to the first property that fails.
pub fn run<P: Protocol>(protocol: &mut P, plan: &Plan) -> Result<Tally, String> {
    let mut simulator = Simulator {
        protocol,
        plan,
        random: fastrand::Rng::with_seed(plan.seed),
        now: 0,
        agenda: BTreeMap::new(),
        last_arrivals: HashMap::new(),
        broken: HashSet::new(),
        tally: Tally::default(),
    };
    match simulator.run() {
        Ok(()) => Ok(simulator.tally),
        Err(error) => Err(format!("at tick {}: {error}", simulator.now)),
    }
}

impl<'a, P: Protocol> Simulator<'a, P> {
    fn run(&mut self) -> Verdict {
        self.schedule_faults();
        let mut outbox = Outbox::new();
        self.protocol.start(&mut outbox)?;
        self.post(&mut outbox);
        while let Some((time, events)) = self.agenda.pop_first() {
            self.now = time;
            require!(time <= self.plan.deadline, "the run does not end");
            for event in events {
                self.handle(event, &mut outbox)?;
                self.post(&mut outbox);
            }
        }
        self.protocol.check_finished()
    }

    fn schedule(&mut self, time: Time, event: Event<P::Packet>) {
        self.agenda.entry(time).or_default().push_back(event);
    }

    fn schedule_faults(&mut self) {
        let plan = self.plan;
        for &(time, fault) in &plan.faults {
            self.schedule(time, Event::Fault(fault));
        }
        for cut in &plan.partitions {
            self.schedule_losses(cut);
        }
    }

    fn schedule_losses(&mut self, Partition { hosts, during, .. }: &Partition) {
        let expiry = during.start.max(self.now) + self.plan.lease;
        for host in hosts.clone().filter(|_| expiry < during.end) {
            self.schedule(expiry, Event::Fault(Fault::Lose { host }));
        }
    }

    fn handle(&mut self, event: Event<P::Packet>, outbox: &mut Outbox<P::Packet>) -> Verdict {
        match event {
            Event::Fault(fault) if self.protocol.faults().contains(&fault) => {
                self.trace(&fault);
                self.tally.faults += 1;
                self.protocol.strike(fault, outbox)
            }
            Event::Arrival(envelope) if !self.is_lost(&envelope) => {
                self.trace(&envelope);
                self.tally.end = self.now;
                self.protocol.deliver(envelope, outbox)
            }
            _ => Ok(()),
        }
    }

    fn trace(&self, event: &dyn std::fmt::Debug) {
        if self.plan.traces {
            println!("{:>7} {event:?}", self.now);
        }
    }

    fn is_lost(&mut self, &Envelope { from, to, .. }: &Envelope<P::Packet>) -> bool {
        if self.protocol.health(from) != Health::Gone {
            return self.protocol.health(to) == Health::Gone;
        }
        if self.random.bool() {
            self.broken.insert((from, to));
        }
        self.broken.contains(&(from, to)) || self.protocol.health(to) == Health::Gone
    }

    fn post(&mut self, outbox: &mut Outbox<P::Packet>) {
        for envelope in outbox.drain() {
            self.count(&envelope);
            let mut arrival = self.now + self.random.u64(self.plan.latency.clone());
            if self.random.u8(..16) == 0 {
                arrival += self.random.u64(..=self.plan.stall);
            }
            if !(self.plan.reorders && envelope.is_between_pes()) {
                let channel = (envelope.from, envelope.to);
                arrival = arrival.max(self.last_arrivals.get(&channel).map_or(0, |&last| last));
            }
            while let Some(cut) = self.cut_across(&envelope, arrival) {
                arrival = cut.during.end;
                // A node may have been restarted behind the cut since it began.
                self.schedule_losses(cut);
            }
            (self.last_arrivals).insert((envelope.from, envelope.to), arrival);
            if arrival != Time::MAX {
                self.schedule(arrival, Event::Arrival(envelope));
            }
        }
    }

    fn cut_across(&self, envelope: &Envelope<P::Packet>, time: Time) -> Option<&'a Partition> {
        self.plan.partitions.iter().find(|cut| {
            let host = |address| self.protocol.host(address);
            let is_cut_off = |address| host(address).is_some_and(|host| cut.hosts.contains(&host));
            cut.during.contains(&time)
                && is_cut_off(envelope.from) != is_cut_off(envelope.to)
                && !(cut.spares_pes && envelope.is_between_pes())
        })
    }

    fn count(&mut self, envelope: &Envelope<P::Packet>) {
        match envelope.from {
            Address::Pe { pe, .. } if envelope.is_between_pes() => {
                let sent = &mut self.tally.sent;
                sent.resize(sent.len().max(pe as usize + 1), 0);
                sent[pe as usize] += 1;
            }
            from if [from, envelope.to].contains(&Address::Launcher) => {
                self.tally.launcher_packets += 1;
            }
            _ => {}
        }
    }
}
