//! The ordered PEs of a team.

/// PEs in arithmetic progression, which may run backwards. A PE's position is its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Members {
    first: i64,
    stride: i64,
    len: u32,
}

impl Members {
    /// PEs 0 to `len` - 1.
    pub fn all(len: u32) -> Self {
        Self {
            first: 0,
            stride: 1,
            len,
        }
    }

    pub fn size(&self) -> u32 {
        self.len
    }

    /// The PE with this rank, which must be below the size.
    #[inline]
    pub fn pe(&self, rank: u32) -> u32 {
        debug_assert!(rank < self.len);
        (self.first + self.stride * i64::from(rank)) as u32
    }

    pub fn rank_of(&self, pe: u32) -> Option<u32> {
        let distance = i64::from(pe) - self.first;
        let rank = u32::try_from(distance / self.stride).ok()?;
        (distance % self.stride == 0 && rank < self.len).then_some(rank)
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
        (len > 0 && stride != 0 && ranks.contains(&start) && ranks.contains(&last)).then(|| Self {
            first: self.pe(start as u32).into(),
            stride: if len == 1 { 1 } else { self.stride * stride },
            len: len as u32,
        })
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
    fn nested_selections_match_lists() {
        let parent = Members::all(20).select(19, -3, 6).unwrap();
        let listed: Vec<u32> = parent.iter().collect();
        assert_eq!(listed, [19, 16, 13, 10, 7, 4]);
        for start in -1..8 {
            for stride in -7..8 {
                for len in -1..8 {
                    let child = parent.select(start, stride, len);
                    let expected = model(&listed, start, stride, len);
                    assert_eq!(child.map(|c| c.iter().collect()), expected);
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
