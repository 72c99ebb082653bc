//! A group's search from one source, by delta-stepping.
//!
//! In each round the members share their vertices in the current bucket, and each relaxes the edges
//! into its own range. So a vertex crosses the group about once, and an edge never does.

use crate::buckets::{Buckets, Reached};
use crate::graph::Part;
use farside::{Result, Sym, Team, World, Zeroable};

/// No predecessor.
pub const NONE: u32 = u32::MAX;
/// Marks a member's note of its first bucket, which stands in place of a distance.
const NOTE: u64 = u64::MAX;
const NO_BUCKET: u64 = u64::MAX;

/// Where the members of each group share a round's vertices.
pub struct Exchange {
    outbox: Sym<Reached>,
    inbox: Sym<Reached>,
}

impl Exchange {
    /// Collective over the world.
    pub fn new(world: &World, vertices: usize) -> Result<Self> {
        Ok(Self {
            outbox: world.alloc(vertices + 1)?,
            inbox: world.alloc(vertices + world.n_pes())?,
        })
    }

    /// Replaces this member's `frontier` with all of theirs.
    fn share(&self, group: &Team, frontier: &mut Vec<Reached>) -> Result<()> {
        if group.n_pes() > 1 {
            let mine = &self.outbox[..frontier.len()];
            mine.store(frontier);
            let total = group.collect(&self.inbox, mine)?;
            frontier.resize(total, Reached::zeroed());
            self.inbox[..total].load(frontier);
        }
        Ok(())
    }
}

pub struct Search<'a> {
    graph: &'a Part,
    group: &'a Team,
    exchange: &'a Exchange,
    buckets: Buckets,
    frontier: Vec<Reached>,
    /// To each owned vertex.
    pub distances: Vec<f64>,
    pub predecessors: Vec<u32>,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Part, group: &'a Team, exchange: &'a Exchange) -> Self {
        Self {
            graph,
            group,
            exchange,
            buckets: Buckets::new(graph.bucket_width),
            frontier: Vec::new(),
            distances: vec![0.0; graph.owned.len()],
            predecessors: vec![NONE; graph.owned.len()],
        }
    }

    fn start_at(&self, source: usize) -> Option<Reached> {
        self.graph.owned.contains(&source).then_some(Reached {
            distance: 0.0,
            vertex: source as u64,
        })
    }

    /// Collective over the group.
    pub fn find_distances(&mut self, source: usize) -> Result<()> {
        let first = self.graph.owned.start;
        self.distances.fill(f64::INFINITY);
        self.buckets.clear();
        if let Some(start) = self.start_at(source) {
            self.distances[source - first] = 0.0;
            self.buckets.push(start);
        }
        let (mut bucket, members) = (0, self.group.n_pes());
        while bucket != NO_BUCKET {
            // An entry is stale if its vertex has since been reached by a shorter path.
            let is_current =
                |it: &Reached| self.distances[it.vertex as usize - first] == it.distance;
            self.frontier.clear();
            self.frontier
                .extend(self.buckets.take(bucket).filter(is_current));
            self.frontier.push(Reached {
                distance: f64::from_bits(self.buckets.first().unwrap_or(NO_BUCKET)),
                vertex: NOTE,
            });
            self.exchange.share(self.group, &mut self.frontier)?;
            // Only a round that relaxes nothing leaves the notes true.
            let notes = self.frontier.iter().map(|note| note.distance.to_bits());
            bucket = if self.frontier.len() == members {
                notes.min().unwrap_or(NO_BUCKET)
            } else {
                self.relax();
                bucket + 1
            };
        }
        Ok(())
    }

    fn relax(&mut self) {
        let (first, distances) = (self.graph.owned.start, &mut self.distances[..]);
        for from in self.frontier.iter().filter(|it| it.vertex != NOTE) {
            for (to, weight) in self.graph.edges_from(from.vertex as usize) {
                let distance = from.distance + weight;
                if distance < distances[to] {
                    distances[to] = distance;
                    let vertex = (first + to) as u64;
                    self.buckets.push(Reached { distance, vertex });
                }
            }
        }
    }

    /// Collective over the group, after `find_distances`. Of the shortest paths it picks one with
    /// the fewest edges, and then the lowest predecessor. So edges of no weight make no cycle, and
    /// the choice is the same in every group.
    pub fn find_predecessors(&mut self, source: usize) -> Result<()> {
        let first = self.graph.owned.start;
        self.predecessors.fill(NONE);
        let mut next = Vec::from_iter(self.start_at(source));
        loop {
            next.sort_unstable_by_key(|it| it.vertex);
            std::mem::swap(&mut self.frontier, &mut next);
            next.clear();
            self.exchange.share(self.group, &mut self.frontier)?;
            if self.frontier.is_empty() {
                return Ok(());
            }
            for from in &self.frontier {
                for (to, weight) in self.graph.edges_from(from.vertex as usize) {
                    let (distance, vertex) = (from.distance + weight, (first + to) as u64);
                    if distance == self.distances[to]
                        && self.predecessors[to] == NONE
                        && vertex != source as u64
                    {
                        self.predecessors[to] = from.vertex as u32;
                        next.push(Reached { distance, vertex });
                    }
                }
            }
        }
    }
}
