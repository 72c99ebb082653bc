//! Arithmetic on one ascending progression. Everything here takes constant time.

/// `len` PEs, `stride` apart. The stride is 1 where it has no meaning, so equal runs compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub first: u32,
    pub stride: u32,
    pub len: u32,
}

impl Run {
    pub(super) const EMPTY: Self = Self {
        first: 0,
        stride: 1,
        len: 0,
    };

    /// The arguments may be out of range where `len` leaves them unused.
    pub(super) fn new(first: u64, stride: u64, len: u64) -> Self {
        match len {
            0 => Self::EMPTY,
            _ => Self {
                first: first as u32,
                stride: if len == 1 { 1 } else { stride as u32 },
                len: len as u32,
            },
        }
    }

    pub(super) fn pe(self, index: u32) -> u32 {
        self.first + index * self.stride
    }

    /// The run must not be empty.
    pub(super) fn last(self) -> u32 {
        self.pe(self.len - 1)
    }

    pub(super) fn index_of(self, pe: u32) -> Option<u32> {
        let distance = pe.checked_sub(self.first)?;
        let index = distance / self.stride;
        (distance % self.stride == 0 && index < self.len).then_some(index)
    }

    /// `len` of its PEs, from index `start` and `step` indices apart.
    pub(super) fn select(self, start: u32, step: u32, len: u32) -> Self {
        let stride = u64::from(self.stride);
        Self::new(
            u64::from(self.first) + u64::from(start) * stride,
            u64::from(step) * stride,
            len.into(),
        )
    }

    /// Takes off the first `count` PEs, and gives them.
    pub(super) fn take(&mut self, count: u32) -> Self {
        let taken = self.select(0, 1, count);
        *self = self.select(count, 1, self.len - count);
        taken
    }

    /// Takes off the PEs below `limit`, and gives them.
    pub(super) fn take_below(&mut self, limit: u32) -> Self {
        let count = limit.saturating_sub(self.first).div_ceil(self.stride);
        self.take(count.min(self.len))
    }

    /// Takes off the PEs up to `last`.
    pub(super) fn skip_through(&mut self, last: u32) {
        if let Some(distance) = last.checked_sub(self.first) {
            self.take((distance / self.stride).saturating_add(1).min(self.len));
        }
    }

    /// By the Chinese remainder theorem. Neither run may be empty.
    pub(super) fn intersection(self, other: Self) -> Self {
        let low = i128::from(self.first.max(other.first));
        let high = i128::from(self.last().min(other.last()));
        let (divisor, factor) = bezout(self.stride.into(), other.stride.into());
        let distance = i64::from(other.first) - i64::from(self.first);
        if low > high || distance % divisor != 0 {
            return Self::EMPTY;
        }
        let stride = i128::from(self.stride);
        let period = stride * i128::from(i64::from(other.stride) / divisor);
        let shared =
            i128::from(self.first) + stride * i128::from(distance / divisor) * i128::from(factor);
        let first = low + (shared - low).rem_euclid(period);
        let len = (high - first).div_euclid(period) + 1;
        Self::new(first as u64, period as u64, len as u64)
    }
}

/// The greatest common divisor, and an x for which `a` x leaves that remainder modulo `b`.
fn bezout(mut a: i64, mut b: i64) -> (i64, i64) {
    let (mut x, mut next) = (1, 0);
    while b != 0 {
        (x, next) = (next, x - a / b * next);
        (a, b) = (b, a % b);
    }
    (a, x)
}
