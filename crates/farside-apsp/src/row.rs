//! A PE's piece of a row, as text and in summary.

use crate::search::NONE;
use farside::{Pod, Zeroable};

/// Whole numbers below this are looked up, which takes no branch that depends on them.
const TABULATED: usize = 10_000;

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
    /// The text of each small number and then of infinity, with its length in the last byte.
    table: Vec<[u8; 8]>,
}

impl Printer {
    pub fn new() -> Self {
        let cell = |text: String| {
            let mut cell = [text.len() as u8; 8];
            cell[..text.len()].copy_from_slice(text.as_bytes());
            cell
        };
        let numbers = (0..TABULATED).map(|number| format!("{number}\t"));
        Self {
            table: numbers.chain(["inf\t".into()]).map(cell).collect(),
        }
    }

    pub fn distances(&self, text: &mut Vec<u8>, distances: &[f64]) {
        for &distance in distances {
            let index = (distance as u32 as usize).min(TABULATED);
            if (distance == f64::INFINITY) | (index as f64 == distance) & (index < TABULATED) {
                let (cell, len) = (self.table[index], text.len());
                text.extend_from_slice(&cell);
                text.truncate(len + usize::from(cell[7]));
                continue;
            }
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
    let mut text = Vec::new();
    Printer::new().distances(&mut text, &values);
    let expected: String = values.iter().map(|value| format!("{value}\t")).collect();
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}
