//! What the PEs of a job of several nodes and their supervisor leave for each other in the node's
//! memory file: who is where, how to reach them, and why the job ends.

use crate::futex;
use crate::job::{Node, layout};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;
use std::{fmt, io};

/// The most PEs that a job can have.
pub const MAX_PES: u32 = 1 << 20;
/// The longest address card.
pub const MAX_CARD_BYTES: usize = 512;
/// The longest explanation.
pub const MAX_EXPLANATION_BYTES: usize = 16 << 10;

/// The nodes of a job, as one of them sees it.
#[derive(Clone, PartialEq, Eq)]
pub struct Cluster {
    /// Random, and known only to the job's members.
    pub secret: [u8; 16],
    /// The name of each node.
    pub names: Vec<String>,
    /// For each PE, its node's index in `names`.
    pub node_of: Vec<u32>,
    pub this_node: u32,
    /// The nodes are virtual, and use the loopback interface only.
    pub loopback: bool,
    /// The PEs that share this machine's CPUs and memory.
    pub machine_pes: u32,
    /// The CPUs that they have between them, or 0 if only this node's affinity masks tell.
    pub machine_cpus: u32,
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("names", &self.names)
            .field("this_node", &self.this_node)
            .finish_non_exhaustive()
    }
}

impl Cluster {
    fn encode(&self) -> Vec<u8> {
        let facts = [
            self.this_node,
            self.loopback.into(),
            self.machine_pes,
            self.machine_cpus,
        ];
        let numbers = facts.iter().chain(&self.node_of);
        let numbers: Vec<u8> = numbers.flat_map(|number| number.to_ne_bytes()).collect();
        let names = self.names.iter().map(String::as_bytes);
        join([&self.secret[..], &numbers].into_iter().chain(names))
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let parts = split(bytes)?;
        let ([secret, numbers], names) = parts.split_first_chunk()?;
        let (numbers, _) = numbers.as_chunks();
        let numbers: Vec<u32> = numbers.iter().copied().map(u32::from_ne_bytes).collect();
        let (&[this_node, loopback, machine_pes, machine_cpus], node_of) =
            numbers.split_first_chunk()?;
        let name = |name: &&[u8]| String::from_utf8_lossy(name).into_owned();
        Some(Self {
            secret: (*secret).try_into().ok()?,
            names: names.iter().map(name).collect(),
            node_of: node_of.to_vec(),
            this_node,
            loopback: loopback != 0,
            machine_pes,
            machine_cpus,
        })
    }
}

impl Node {
    /// For the supervisor, before it starts any PE.
    pub fn write_cluster(&self, cluster: &Cluster) -> io::Result<()> {
        let len = self.write(layout::CLUSTER..layout::CARDS, &cluster.encode())?;
        self.header().cluster_len.store(len, Release);
        Ok(())
    }

    /// The job's nodes, unless this is the only one.
    pub fn cluster(&self) -> io::Result<Option<Cluster>> {
        let len = self.header().cluster_len.load(Acquire);
        if len == 0 {
            return Ok(None);
        }
        let bytes = self.read(layout::CLUSTER, len)?;
        Cluster::decode(&bytes).map(Some).ok_or_else(overwritten)
    }

    /// Whether the job has other nodes. This is safe in a signal handler.
    pub fn is_in_cluster(&self) -> bool {
        self.header().cluster_len.load(Acquire) != 0
    }

    /// For a PE, at each initialization: hands its address card to the supervisor. The node's other
    /// PEs must be done with the cards of the one before.
    pub fn post_card(&self, seat: u32, card: &[u8]) -> io::Result<()> {
        let len = self.write(posted_slot(seat)..posted_slot(seat + 1), card)?;
        self.header().cards_len.store(0, Release);
        let posted = (self.cards_posted(seat) + 1) << 16 | u64::from(len);
        self.seats()[seat as usize].card.store(posted, Release);
        self.send_mail()
    }

    /// How many cards the PE in `seat` has posted.
    pub fn cards_posted(&self, seat: u32) -> u64 {
        self.seats()[seat as usize].card.load(Acquire) >> 16
    }

    /// For the supervisor: the card that the PE in `seat` has posted in this round, the first being 1.
    pub fn posted_card(&self, seat: u32, round: u64) -> io::Result<Option<Vec<u8>>> {
        let posted = self.seats()[seat as usize].card.load(Acquire);
        let len = u32::from(posted as u16).min(MAX_CARD_BYTES as u32);
        (posted >> 16 == round)
            .then(|| self.read(posted_slot(seat), len))
            .transpose()
    }

    /// For the supervisor: publishes the card of every PE in the job, and wakes those who wait.
    pub fn write_cards(&self, cards: &[Vec<u8>]) -> io::Result<()> {
        let bytes = join(cards.iter().map(Vec::as_slice));
        let len = self.write(layout::CARDS..layout::ARENA, &bytes)?;
        self.header().cards_len.store(len, Release);
        futex::wake_all(&self.header().cards_len);
        Ok(())
    }

    /// The cards, indexed by PE, once every PE has posted. Until then this costs one load.
    pub fn cards(&self) -> io::Result<Option<Vec<Vec<u8>>>> {
        let len = self.header().cards_len.load(Acquire);
        if len == 0 {
            return Ok(None);
        }
        let bytes = self.read(layout::CARDS, len)?;
        let cards = split(&bytes).ok_or_else(overwritten)?;
        Ok(Some(cards.into_iter().map(<[u8]>::to_vec).collect()))
    }

    /// Sleeps until the cards are there, for at most `limit`. It may return early.
    pub fn await_cards(&self, limit: Duration) {
        futex::sleep(&self.header().cards_len, 0, limit);
    }

    /// For the PE that has claimed the ending: leaves the whole lines that the launcher is to
    /// print. A long text is cut. This is safe in a signal handler.
    pub fn set_explanation(&self, text: &str) {
        let text = &text.as_bytes()[..text.len().min(MAX_EXPLANATION_BYTES)];
        // Without it, the launcher still names the PE and the cause.
        if let Ok(len) = self.write(layout::EXPLANATION..layout::CLUSTER, text) {
            self.header().explanation_len.store(len, Release);
        }
    }

    pub fn explanation(&self) -> Option<String> {
        let len = self.header().explanation_len.load(Acquire);
        let len = (len > 0).then_some(len.min(MAX_EXPLANATION_BYTES as u32))?;
        let bytes = self.read(layout::EXPLANATION, len).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Makes the supervisor look at the board.
    pub fn send_mail(&self) -> io::Result<()> {
        Ok(rustix::io::write(self.mail(), &1u64.to_ne_bytes()).map(drop)?)
    }

    /// Writes `bytes` at the start of `room`, and gives their number.
    pub(crate) fn write(&self, room: std::ops::Range<u64>, bytes: &[u8]) -> io::Result<u32> {
        if bytes.len() as u64 > room.end - room.start {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut done = 0;
        while done < bytes.len() {
            done += rustix::io::pwrite(self.memory(), &bytes[done..], room.start + done as u64)?;
        }
        Ok(done as u32)
    }

    pub(crate) fn read(&self, offset: u64, len: u32) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        let read = rustix::io::pread(self.memory(), &mut bytes[..], offset)?;
        (read == bytes.len())
            .then_some(bytes)
            .ok_or_else(overwritten)
    }
}

fn posted_slot(seat: u32) -> u64 {
    layout::POSTED_CARDS + u64::from(seat) * MAX_CARD_BYTES as u64
}

fn overwritten() -> io::Error {
    io::Error::other("something has overwritten the job's roster")
}

/// Puts each part after its length.
fn join<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u32).to_ne_bytes());
        bytes.extend(part);
    }
    bytes
}

fn split(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while let Some((&len, rest)) = bytes.split_first_chunk() {
        let (part, rest) = rest.split_at_checked(u32::from_ne_bytes(len) as usize)?;
        parts.push(part);
        bytes = rest;
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_read_as_it_was_written() {
        let node = Node::create(&[2]).unwrap();
        assert_eq!(node.cluster().unwrap(), None);
        let cluster = Cluster {
            secret: [7; 16],
            names: vec!["a".into(), "böse".into()],
            node_of: vec![0, 0, 1],
            this_node: 1,
            loopback: true,
            machine_pes: 3,
            machine_cpus: 2,
        };
        node.write_cluster(&cluster).unwrap();
        assert_eq!(node.cluster().unwrap(), Some(cluster));
    }

    #[test]
    fn cards_go_to_the_supervisor_and_come_back() {
        let node = Node::create(&[0, 1]).unwrap();
        let cards = [vec![], vec![9; MAX_CARD_BYTES]];
        assert!(node.post_card(0, &[0; MAX_CARD_BYTES + 1]).is_err());
        for (seat, card) in (0..).zip(&cards) {
            assert_eq!(node.posted_card(seat, 1).unwrap(), None);
            node.post_card(seat, card).unwrap();
            assert_eq!(node.posted_card(seat, 1).unwrap().as_ref(), Some(card));
        }
        assert_eq!(node.cards().unwrap(), None);
        node.write_cards(&cards).unwrap();
        assert_eq!(node.cards().unwrap().unwrap(), cards);

        node.post_card(0, &[1]).unwrap();
        assert_eq!(node.cards().unwrap(), None);
        assert_eq!(node.posted_card(0, 2).unwrap(), Some(vec![1]));
        assert_eq!(node.posted_card(1, 2).unwrap(), None);
    }

    #[test]
    fn a_long_explanation_is_cut() {
        let node = Node::create(&[0]).unwrap();
        assert_eq!(node.explanation(), None);
        node.set_explanation(&"x".repeat(20_000));
        assert_eq!(node.explanation().unwrap().len(), MAX_EXPLANATION_BYTES);
    }
}
