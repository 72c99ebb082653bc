//! Sets of PEs, stored as runs of strides.
//!
//! The runs ascend and never interleave, and each is as long as it can be, from the left. That form
//! has the fewest runs and is unique, so equal sets compare and hash equal. An operation costs as
//! much as the runs that it reads and writes.

mod run;

pub use run::Run;

/// PEs in ascending order. A PE's position is its index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Set {
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Piece {
    run: Run,
    /// The index of the run's first PE.
    index: u32,
}

/// A selection that names no set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSelection {
    #[error("the size is negative ({0})")]
    NegativeSize(i64),
    #[error("a stride of 0 selects one PE several times")]
    ZeroStride,
    #[error("the range from {low} to {high} runs backwards")]
    Backwards { low: i64, high: i64 },
    #[error("index {index} is outside the parent set, which has {size} PEs")]
    Outside { index: i128, size: u32 },
}

impl Set {
    pub const EMPTY: Self = Self { pieces: Vec::new() };

    /// PEs 0 to `size` - 1.
    pub fn all(size: u32) -> Self {
        Self::of([Run::new(0, 1, size.into())])
    }

    /// The runs must ascend.
    fn of(runs: impl IntoIterator<Item = Run>) -> Self {
        let mut set = Self::EMPTY;
        runs.into_iter().for_each(|run| set.push(run));
        set
    }

    pub fn size(&self) -> u32 {
        self.pieces
            .last()
            .map_or(0, |piece| piece.index + piece.run.len)
    }

    pub fn runs(&self) -> impl ExactSizeIterator<Item = Run> + '_ {
        self.pieces.iter().map(|piece| piece.run)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.runs()
            .flat_map(|run| (0..run.len).map(move |index| run.pe(index)))
    }

    /// The PE at this index.
    pub fn pe(&self, index: u32) -> Option<u32> {
        let piece = self.pieces_from(index).first()?;
        Some(piece.run.pe(index - piece.index))
    }

    pub fn index_of(&self, pe: u32) -> Option<u32> {
        let after = self.pieces.partition_point(|piece| piece.run.first <= pe);
        let piece = self.pieces[..after].last()?;
        Some(piece.index + piece.run.index_of(pe)?)
    }

    /// The `size` PEs at indices `start`, `start + stride` and so on. A negative stride selects
    /// downwards, though the result ascends like any set.
    pub fn strided(&self, start: i64, stride: i64, size: i64) -> Result<Self, BadSelection> {
        match size {
            ..0 => return Err(BadSelection::NegativeSize(size)),
            0 => return Ok(Self::EMPTY),
            2.. if stride == 0 => return Err(BadSelection::ZeroStride),
            _ => {}
        }
        let end = i128::from(start) + i128::from(stride) * i128::from(size - 1);
        let lowest = self.check_index(start.into())?.min(self.check_index(end)?);
        let mut indices = Run::new(lowest.into(), stride.unsigned_abs(), size as u64);
        let mut set = Self::EMPTY;
        for &Piece { run, index } in self.pieces_from(lowest) {
            let here = indices.take_below(index + run.len);
            if here.len != 0 {
                set.push(run.select(here.first - index, here.stride, here.len));
            }
            if indices.len == 0 {
                break;
            }
        }
        Ok(set)
    }

    /// The PEs at indices `low` to `high`, both included.
    pub fn range(&self, low: i64, high: i64) -> Result<Self, BadSelection> {
        if low > high {
            return Err(BadSelection::Backwards { low, high });
        }
        let size = self.check_index(high.into())? - self.check_index(low.into())? + 1;
        self.strided(low, 1, size.into())
    }

    pub fn union(&self, other: &Self) -> Self {
        let (mut lower, mut higher) = (Reader::new(self), Reader::new(other));
        let mut set = Self::EMPTY;
        while lower.refill() && higher.refill() {
            if lower.run.first > higher.run.first {
                std::mem::swap(&mut lower, &mut higher);
            }
            let (a, b) = (&mut lower.run, &mut higher.run);
            let distance = b.first - a.first;
            if distance == 0 {
                // Leave out of one run what the other has too.
                match (b.stride % a.stride, a.stride % b.stride) {
                    (0, _) => b.skip_through(a.last()),
                    (_, 0) => a.skip_through(b.last()),
                    _ => b.skip_through(a.first),
                }
            } else if a.stride == b.stride && u64::from(a.stride) == 2 * u64::from(distance) {
                // The two interleave evenly, as far as the shorter goes.
                let pairs = a.len.min(b.len);
                let first = a.take(pairs).first;
                b.take(pairs - 1);
                set.push(Run::new(
                    first.into(),
                    distance.into(),
                    2 * u64::from(pairs) - 1,
                ));
            } else {
                set.push(a.take_below(b.first));
            }
        }
        for mut rest in [lower, higher] {
            while rest.refill() {
                set.push(rest.run.take(rest.run.len));
            }
        }
        set
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self::of(self.shared_runs(other))
    }

    /// The PEs of this set that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        let mut holes = self.shared_runs(other).peekable();
        let mut set = Self::EMPTY;
        for mut run in self.runs() {
            let (stride, last) = (run.stride, run.last());
            while let Some(hole) = holes.next_if(|hole| hole.first <= last) {
                set.push(run.take_below(hole.first));
                match hole.stride / stride {
                    0 | 1 => {}
                    2 => set.push(run.select(1, 2, hole.len - 1)),
                    step => (0..hole.len - 1)
                        .for_each(|gap| set.push(run.select(gap * step + 1, 1, step - 1))),
                }
                run.skip_through(hole.last());
            }
            set.push(run);
        }
        set
    }

    /// The intersection, in ascending runs that each lie within one run of either set.
    fn shared_runs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Run> + 'a {
        let (mut mine, mut theirs) = (self.runs().peekable(), other.runs().peekable());
        std::iter::from_fn(move || {
            let (a, b) = (*mine.peek()?, *theirs.peek()?);
            match a.last() <= b.last() {
                true => mine.next(),
                false => theirs.next(),
            };
            Some(a.intersection(b))
        })
        .filter(|run| run.len != 0)
    }

    fn check_index(&self, index: i128) -> Result<u32, BadSelection> {
        let size = self.size();
        u32::try_from(index)
            .ok()
            .filter(|&index| index < size)
            .ok_or(BadSelection::Outside { index, size })
    }

    /// The piece that holds `index`, and those after it.
    fn pieces_from(&self, index: u32) -> &[Piece] {
        let before = |piece: &Piece| piece.index + piece.run.len <= index;
        &self.pieces[self.pieces.partition_point(before)..]
    }

    /// Adds a run of PEs above all that the set has, giving the last run as many as it can take.
    fn push(&mut self, mut run: Run) {
        while let Some(Piece { run: last, .. }) = self.pieces.last_mut().filter(|_| run.len != 0) {
            let gap = run.first - last.last();
            if last.len > 1 && gap != last.stride {
                break;
            }
            let taken = run.take(if run.stride == gap { run.len } else { 1 });
            (last.stride, last.len) = (gap, last.len + taken.len);
        }
        if run.len != 0 {
            let index = self.size();
            self.pieces.push(Piece { run, index });
        }
    }
}

/// The PEs may come in any order, and more than once.
impl FromIterator<u32> for Set {
    fn from_iter<I: IntoIterator<Item = u32>>(pes: I) -> Self {
        let mut pes: Vec<u32> = pes.into_iter().collect();
        pes.sort_unstable();
        pes.dedup();
        Self::of(pes.into_iter().map(|pe| Run::new(pe.into(), 1, 1)))
    }
}

/// Reads a set from the bottom.
struct Reader<'a> {
    /// What is left of the current run.
    run: Run,
    later: std::slice::Iter<'a, Piece>,
}

impl<'a> Reader<'a> {
    fn new(set: &'a Set) -> Self {
        Self {
            run: Run::EMPTY,
            later: set.pieces.iter(),
        }
    }

    /// Moves on if the run is used up, and says whether any PE is left.
    fn refill(&mut self) -> bool {
        if self.run.len == 0 {
            self.run = self.later.next().map_or(Run::EMPTY, |piece| piece.run);
        }
        self.run.len != 0
    }
}

#[cfg(test)]
mod tests;
