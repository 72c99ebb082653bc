//! The ordered PEs of a team.

use std::sync::Arc;

/// Distinct PEs in any order. A PE's position is its rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Members {
    len: u32,
    order: Order,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
enum Order {
    /// An arithmetic progression, which may run backwards.
    Strided { first: i64, stride: i64 },
    /// Anything that is not one.
    Listed(Arc<[u32]>),
}

impl Members {
    /// PEs 0 to `len` - 1.
    pub fn all(len: u32) -> Self {
        Self {
            len,
            order: Order::Strided {
                first: 0,
                stride: 1,
            },
        }
    }

    pub fn size(&self) -> u32 {
        self.len
    }

    /// The PE with this rank, which must be below the size.
    #[inline]
    pub fn pe(&self, rank: u32) -> u32 {
        debug_assert!(rank < self.len);
        match &self.order {
            Order::Strided { first, stride } => (first + stride * i64::from(rank)) as u32,
            Order::Listed(pes) => pes[rank as usize],
        }
    }

    pub fn rank_of(&self, pe: u32) -> Option<u32> {
        match &self.order {
            Order::Strided { first, stride } => {
                let distance = i64::from(pe) - first;
                let rank = u32::try_from(distance / stride).ok()?;
                (distance % stride == 0 && rank < self.len).then_some(rank)
            }
            Order::Listed(pes) => pes
                .iter()
                .position(|&member| member == pe)
                .map(|rank| rank as u32),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        (0..self.len).map(|rank| self.pe(rank))
    }

    /// The members with ranks `start`, `start + stride` and so on, if these are `len` distinct
    /// ranks that all exist.
    pub fn select(&self, start: i64, stride: i64, len: i64) -> Option<Self> {
        let stride = if len == 1 { 1 } else { stride };
        let last = stride
            .checked_mul(len.checked_sub(1)?)?
            .checked_add(start)?;
        let ranks = 0..i64::from(self.len);
        let pe = |position: i64| self.pe((start + position * stride) as u32);
        (len > 0 && stride != 0 && ranks.contains(&start) && ranks.contains(&last)).then(|| {
            match self.order {
                Order::Strided { stride: outer, .. } if len > 1 => Self {
                    len: len as u32,
                    order: Order::Strided {
                        first: pe(0).into(),
                        stride: outer * stride,
                    },
                },
                _ => (0..len).map(pe).collect(),
            }
        })
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(pes: I) -> Self {
        let pes: Vec<u32> = pes.into_iter().collect();
        let mut strides = pes
            .windows(2)
            .map(|pair| i64::from(pair[1]) - i64::from(pair[0]));
        let stride = strides.next().unwrap_or(1);
        let (len, first) = (pes.len() as u32, pes.first().map_or(0, |&pe| pe.into()));
        match strides.all(|next| next == stride) {
            true => Self {
                len,
                order: Order::Strided { first, stride },
            },
            false => Self {
                len,
                order: Order::Listed(pes.into()),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(parent: &[u32], start: i64, stride: i64, len: i64) -> Option<Vec<u32>> {
        let pick = |i| {
            parent
                .get(usize::try_from(start + i * stride).ok()?)
                .copied()
        };
        let chosen: Option<Vec<u32>> = (0..len).map(pick).collect();
        chosen.filter(|_| len == 1 || (len > 1 && stride != 0))
    }

    #[test]
    fn selections_match_lists() {
        assert_eq!(
            Members::all(20).select(19, -3, 6),
            Some([19, 16, 13, 10, 7, 4].into_iter().collect())
        );
        for listed in [[19, 16, 13, 10, 7, 4], [3, 9, 4, 0, 5, 20]] {
            let parent: Members = listed.into_iter().collect();
            for (start, stride) in
                (-1..8).flat_map(|start| (-7..8).map(move |stride| (start, stride)))
            {
                for len in -1..8 {
                    let child = parent.select(start, stride, len);
                    let expected = model(&listed, start, stride, len);
                    assert_eq!(child.as_ref().map(|c| c.iter().collect()), expected);
                    let (Some(child), Some(expected)) = (child, expected) else {
                        continue;
                    };
                    for pe in 0..21 {
                        let rank = expected.iter().position(|&p| p == pe);
                        assert_eq!(child.rank_of(pe), rank.map(|r| r as u32));
                    }
                }
            }
        }
    }

    #[test]
    fn extreme_triplets_are_refused() {
        assert_eq!(Members::all(4).select(0, i64::MAX, 3), None);
        assert_eq!(Members::all(4).select(0, 1, i64::MIN), None);
    }
}
