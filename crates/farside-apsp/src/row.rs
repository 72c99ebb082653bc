//! A PE's piece of a row, as text and in summary.

use crate::search::NONE;
use farside::{Pod, Zeroable};

/// Whole numbers below this are looked up, which takes no branch that depends on them.
const TABULATED: usize = 10_000;
const BATCH: usize = 32;

/// The finite distances of some rows, each source's own zero included.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[bytemuck(crate = "farside::bytemuck")]
#[repr(C)]
pub struct Summary {
    pub count: u64,
    pub sum: f64,
    pub longest: f64,
}

impl Summary {
    pub fn of(distances: &[f64]) -> Self {
        distances.iter().fold(Self::default(), |so_far, &distance| {
            let is_finite = distance < f64::INFINITY;
            let finite = if is_finite { distance } else { 0.0 };
            so_far.join(Self {
                count: is_finite.into(),
                sum: finite,
                longest: finite,
            })
        })
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            longest: if other.longest > self.longest {
                other.longest
            } else {
                self.longest
            },
        }
    }
}

/// Writes numbers, each followed by a tab.
pub struct Printer {
    /// Each small number and then infinity, and its text with the length in the last byte.
    table: Vec<(f64, [u8; 8])>,
}

impl Printer {
    pub fn new() -> Self {
        let entry = |value: f64| {
            let text = format!("{value}\t");
            let mut cell = [text.len() as u8; 8];
            cell[..text.len()].copy_from_slice(text.as_bytes());
            (value, cell)
        };
        let numbers = (0..TABULATED).map(|number| number as f64);
        Self {
            table: numbers.chain([f64::INFINITY]).map(entry).collect(),
        }
    }

    /// Prints as many of the first distances as the table has, and gives their number.
    fn look_up(&self, text: &mut Vec<u8>, distances: &[f64]) -> usize {
        let (mut batch, mut len, mut count) = ([0; BATCH * 8], 0, 0);
        for &distance in distances.iter().take(BATCH) {
            // Adding this leaves the nearest whole number in the low bits.
            const SHIFT: f64 = (1u64 << 52) as f64;
            let shifted = distance + SHIFT;
            let index = (shifted.to_bits() - SHIFT.to_bits()).min(TABULATED as u64) as usize;
            let (exact, cell) = self.table[index];
            if exact != distance {
                break;
            }
            batch[len..len + 8].copy_from_slice(&cell);
            (len, count) = (len + usize::from(cell[7]), count + 1);
        }
        text.extend_from_slice(&batch[..len]);
        count
    }

    pub fn distances(&self, text: &mut Vec<u8>, mut distances: &[f64]) {
        while !distances.is_empty() {
            let printed = self.look_up(text, distances);
            distances = &distances[printed..];
            let Some((&distance, rest)) = distances.split_first().filter(|_| printed < BATCH)
            else {
                continue;
            };
            distances = rest;
            if distance as u64 as f64 == distance && distance < 1e15 {
                text.extend_from_slice(itoa::Buffer::new().format(distance as u64).as_bytes());
            } else if (1e-4..1e15).contains(&distance) {
                text.extend_from_slice(zmij::Buffer::new().format_finite(distance).as_bytes());
            } else {
                // Slower, but it never uses an exponent.
                text.extend_from_slice(distance.to_string().as_bytes());
            }
            text.push(b'\t');
        }
    }

    pub fn predecessors(&self, text: &mut Vec<u8>, predecessors: &[u32]) {
        for &vertex in predecessors {
            let number = if vertex == NONE {
                -1
            } else {
                i64::from(vertex)
            };
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            text.push(b'\t');
        }
    }
}

#[test]
fn distances_are_printed_as_the_standard_library_prints_them() {
    let whole = [
        0.0,
        7.0,
        9999.0,
        1e4,
        1e4 + 1.0,
        5e9,
        1e15,
        1e22,
        f64::INFINITY,
    ];
    let values = [
        &whole[..],
        &[0.5, 0.1 + 0.2, 1e-4, 1e-9, 9999.5, 1e14 + 0.5],
    ]
    .concat();
    let values = [vec![3.0; 2 * BATCH], values, vec![f64::INFINITY; BATCH + 1]].concat();
    let mut text = Vec::new();
    Printer::new().distances(&mut text, &values);
    let expected: String = values.iter().map(|value| format!("{value}\t")).collect();
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}
