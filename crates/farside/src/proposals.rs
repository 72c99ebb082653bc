//! Ordering for one PE, the masked swap, and `alltoallv`.

use crate::atomic::{AtomicInteger, to_bits};
use crate::boundary::Call;
use crate::context::{Context, narrow};
use crate::error::Result;
use crate::sym::{SymCell, SymSlice};
use crate::team::Team;
use bytemuck::Pod;
use farside_core::{Operation, Slices};
use std::ops::Range;

impl Context {
    /// Like [`fence`](Self::fence), for operations on this PE of the team only.
    #[track_caller]
    pub fn fence_pe(&self, number: usize) -> Result<()> {
        Call::to("fence_pe").run(|runtime| {
            runtime.fence_pe(self.core(runtime)?.check_number("pe", narrow(number))?)
        })
    }

    /// Like [`quiet`](Self::quiet), for operations on this PE of the team only.
    #[track_caller]
    pub fn quiet_pe(&self, number: usize) -> Result<()> {
        self.quiet_pes(&[number])
    }
}

impl<T: AtomicInteger> SymCell<T> {
    /// Atomically replaces the bits in `mask` on `pe` with those of `value`, and returns the old value.
    #[inline]
    #[track_caller]
    pub fn mask_swap(&self, mask: T, value: T, pe: usize) -> Result<T> {
        let (mask, value) = (to_bits(mask), to_bits(value));
        self.fetching(
            Call::to("mask_swap"),
            Operation::MaskSwap { mask, value },
            pe,
        )
    }
}

/// The offsets and the counts of `parts`, which must lie within `len` elements.
fn outline(
    call: Call,
    side: &str,
    parts: &[Range<usize>],
    len: usize,
) -> Result<(Vec<usize>, Vec<usize>)> {
    match parts
        .iter()
        .find(|part| part.start > part.end || part.end > len)
    {
        Some(part) => call.invalid(format!(
            "{part:?} is no part of the {side}'s {len} elements"
        )),
        None => Ok(parts.iter().map(|part| (part.start, part.len())).unzip()),
    }
}

impl Team {
    /// **Collective.** Sends `source[sent[i]]` to member `i`, and receives that member's part into
    /// `dest[received[i]]`. If the two are not as long, the job ends.
    ///
    /// ```
    /// # let world = farside::init()?;
    /// let (me, n) = (world.my_pe(), world.n_pes());
    /// // Member i gets i + 1 elements from everyone.
    /// let (source, dest) = (world.alloc_from(&vec![me; n])?, world.alloc(n * n)?);
    /// let sent = Vec::from_iter((0..n).map(|pe| 0..pe + 1));
    /// let received = Vec::from_iter((0..n).map(|pe| pe * n..pe * n + me + 1));
    /// world.alltoallv(&dest, &received, &source, &sent)?;
    /// assert_eq!(dest[(n - 1) * n + me].load(), n - 1);
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn alltoallv<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        received: &[Range<usize>],
        source: &SymSlice<T>,
        sent: &[Range<usize>],
    ) -> Result<()> {
        let call = Call::to("alltoallv");
        let to = outline(call, "destination", received, dest.len())?;
        let from = outline(call, "source", sent, source.len())?;
        let arrays = [dest.address(), source.address()];
        let [dest, source] =
            [(arrays[0], &to), (arrays[1], &from)].map(|(array, (offsets, counts))| Slices {
                array,
                offsets,
                counts,
            });
        self.collective_on::<T, _>(call, arrays, |runtime, team| {
            runtime.alltoallv(team, dest, source, size_of::<T>())
        })
    }
}
