//! One PE's part of a graph: a range of vertices, and the edges that lead to them.

use crate::input::{Edge, Source};
use anyhow::{Result, ensure};
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

/// A vertex takes about as long to queue and print as this many edges take to relax.
const VERTEX_COST: u64 = 24;

/// What a first pass over the edges learns. It is the same on every PE.
pub struct Survey {
    pub vertices: usize,
    pub warning: Option<String>,
    pub digest: u64,
    in_degrees: Vec<u64>,
    /// The geometric mean of the positive weights.
    typical_weight: f64,
}

pub struct Part {
    pub vertices: usize,
    pub owned: Range<usize>,
    /// The range of distances that a search expands at once.
    pub bucket_width: f64,
    /// For each vertex of the graph, and one more: where its edges start.
    starts: Vec<usize>,
    /// Counted from the first owned vertex.
    targets: Vec<u32>,
    weights: Vec<f64>,
}

fn absorb(digest: &mut DefaultHasher, edge: Edge) {
    digest.write_u64(u64::from(edge.from) << 32 | u64::from(edge.to));
    digest.write_u64(edge.weight.to_bits());
}

impl Survey {
    pub fn of(source: &Source) -> Result<Self> {
        let (mut in_degrees, mut digest) = (Vec::new(), DefaultHasher::new());
        let (mut logarithms, mut positives) = (0.0, 0.0f64);
        let outline = source.read(&mut |edge| {
            in_degrees.resize(in_degrees.len().max(edge.to as usize + 1), 0);
            in_degrees[edge.to as usize] += 1;
            absorb(&mut digest, edge);
            if edge.weight > 0.0 {
                (logarithms, positives) = (logarithms + edge.weight.ln(), positives + 1.0);
            }
        })?;
        in_degrees.resize(outline.vertices, 0);
        digest.write_usize(outline.vertices);
        Ok(Self {
            vertices: outline.vertices,
            warning: outline.warning,
            digest: digest.finish(),
            in_degrees,
            typical_weight: (logarithms / positives.max(1.0)).exp(),
        })
    }

    /// Cuts the vertices into ranges of equal work, and gives the start of one.
    fn boundary(&self, member: usize, members: usize) -> usize {
        let costs = || self.in_degrees.iter().map(|degree| degree + VERTEX_COST);
        let mut left = (u128::from(costs().sum::<u64>()) * member as u128 / members as u128) as u64;
        let fits = |&cost: &u64| left.checked_sub(cost).map(|rest| left = rest).is_some();
        costs().take_while(fits).count()
    }
}

impl Part {
    pub fn load(source: &Source, survey: &Survey, member: usize, members: usize) -> Result<Self> {
        let owned = survey.boundary(member, members)..survey.boundary(member + 1, members);
        let (mut edges, mut digest) = (Vec::new(), DefaultHasher::new());
        let outline = source.read(&mut |edge| {
            absorb(&mut digest, edge);
            if owned.contains(&(edge.to as usize)) && edge.from != edge.to {
                edges.push(edge);
            }
        })?;
        digest.write_usize(outline.vertices);
        ensure!(
            digest.finish() == survey.digest,
            "the graph's file changed while it was read"
        );

        // The bits of weights that are not negative sort as the weights do, so the lightest stays.
        edges.sort_unstable_by_key(|edge| (edge.from, edge.to, edge.weight.to_bits()));
        edges.dedup_by_key(|edge| (edge.from, edge.to));
        let start_of = |vertex| edges.partition_point(|edge| (edge.from as usize) < vertex);
        let degree = survey.in_degrees.iter().sum::<u64>() as f64 / survey.vertices as f64;
        // Few paths then have two edges in a bucket, so few vertices are expanded twice. Several
        // members would rather repeat some work than meet as often.
        let width = survey.typical_weight / degree.max(1.0) * members.min(3) as f64;
        Ok(Self {
            vertices: survey.vertices,
            bucket_width: width.max(f64::MIN_POSITIVE),
            starts: (0..=survey.vertices).map(start_of).collect(),
            targets: edges
                .iter()
                .map(|edge| edge.to - owned.start as u32)
                .collect(),
            weights: edges.iter().map(|edge| edge.weight).collect(),
            owned,
        })
    }

    pub fn edges(&self) -> usize {
        self.targets.len()
    }

    /// The owned vertices that `vertex` leads to, and the weights.
    #[inline]
    pub fn edges_from(&self, vertex: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.starts[vertex]..self.starts[vertex + 1];
        let targets = self.targets[range.clone()].iter().map(|&to| to as usize);
        targets.zip(self.weights[range].iter().copied())
    }
}
