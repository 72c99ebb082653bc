//! Recursive-matrix graphs, whose degrees are skewed like those of a social network.

use super::{Edge, Outline};

const EDGES_PER_VERTEX: usize = 16;
/// The chances, in hundredths, of the top left, top right and bottom left quarters.
const QUARTERS: [u64; 3] = [57, 19, 19];
/// Weights are whole numbers from 1 to this.
const HEAVIEST: u64 = 255;

pub struct Rmat {
    pub scale: u32,
    pub seed: u64,
}

/// SplitMix64, written out so that a seed gives the same graph in every release.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(bits ^ bits >> 31) * u128::from(bound)) >> 64) as u64
    }
}

impl Rmat {
    pub fn generate(&self, take: &mut dyn FnMut(Edge)) -> Outline {
        let (vertices, mut random) = (1 << self.scale, Random(self.seed));
        let [a, b, c] = QUARTERS;
        for _ in 0..vertices * EDGES_PER_VERTEX {
            let (mut from, mut to) = (0, 0);
            for _ in 0..self.scale {
                let draw = random.below(100);
                let quarter = [a, a + b, a + b + c].map(|end| u32::from(draw >= end));
                let quarter: u32 = quarter.iter().sum();
                (from, to) = (from << 1 | quarter >> 1, to << 1 | quarter & 1);
            }
            let weight = (1 + random.below(HEAVIEST)) as f64;
            take(Edge { from, to, weight });
        }
        Outline {
            vertices,
            warning: None,
        }
    }
}
