//! The collectives that move data.

use crate::boundary::Call;
use crate::context::narrow;
use crate::error::Result;
use crate::staging::{self, HALF, Room};
use crate::sym::SymSlice;
use crate::team::Team;
use crate::transfer::{Strides, elements};
use bytemuck::Pod;
use farside_core::Runtime;
use std::any::TypeId;
use std::hash::{Hash, Hasher};

/// A hash that costs a multiplication a word, and nothing for a constant.
struct Signature(u64);

impl Hasher for Signature {
    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(32) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// What the members compare, to catch a mistake. Soundness does not rest on it: a member can name
/// only arrays that no PE has lent or freed.
#[inline(always)]
fn signature<T: Pod>(arrays: [usize; 2]) -> u16 {
    let mut signature = Signature(0);
    TypeId::of::<T>().hash(&mut signature);
    for address in arrays {
        signature.write_u64(if staging::holds(address) {
            0
        } else {
            staging::name_of(address)
        });
    }
    (signature.finish() >> 48) as u16
}

/// # Moving data
///
/// A member's `dest` may be written as soon as that member has made the call, and is complete when
/// it returns. A `root` is a number in the team.
impl Team {
    /// A collective that reads or writes the members' arrays of `T` at these addresses.
    #[inline(always)]
    pub(crate) fn collective_on<T: Pod, R>(
        &self,
        call: Call,
        arrays: [usize; 2],
        body: impl FnOnce(&'static Runtime, &farside_core::Team) -> farside_core::Result<R>,
    ) -> Result<R> {
        call.check_access()?;
        self.collective(call, |runtime, team| {
            team.sign(signature::<T>(arrays));
            let outcome = body(runtime, team);
            team.sign(0);
            outcome
        })
    }

    /// **Collective.** Copies `root`'s `source` to every member's `dest`, which is as long and may
    /// be `source` itself.
    #[inline]
    #[track_caller]
    pub fn broadcast<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        root: usize,
    ) -> Result<()> {
        let call = Call::to("broadcast");
        call.same_len(dest.len(), source.len())?;
        self.broadcast_as::<T, T>(call, dest, source, root)
    }

    /// **Collective.** Gives every member `root`'s value.
    #[inline]
    #[track_caller]
    pub fn broadcast_value<T: Pod>(&self, value: T, root: usize) -> Result<T> {
        let mut values = [value];
        self.broadcast_private(Call::to("broadcast_value"), &mut values, root)?;
        Ok(values[0])
    }

    /// **Collective.** Copies `root`'s slice over every other member's, which is as long.
    #[inline]
    #[track_caller]
    pub fn broadcast_slice<T: Pod>(&self, values: &mut [T], root: usize) -> Result<()> {
        self.broadcast_private(Call::to("broadcast_slice"), values, root)
    }

    /// **Collective.** Concatenates the members' `source`, all as long, into every member's `dest`,
    /// which is exactly that long.
    #[inline]
    #[track_caller]
    pub fn fcollect<T: Pod>(&self, dest: &SymSlice<T>, source: &SymSlice<T>) -> Result<()> {
        self.fcollect_as::<T, T>(Call::to("fcollect"), dest, source)
    }

    /// **Collective.** Concatenates the members' `source`, of any lengths, at the start of every
    /// member's `dest`, and returns the total length. If that does not fit, the job ends.
    #[track_caller]
    pub fn collect<T: Pod>(&self, dest: &SymSlice<T>, source: &SymSlice<T>) -> Result<usize> {
        let call = Call::to("collect");
        let (at, room) = (dest.address(), dest.len() * size_of::<T>());
        let bytes = self.collective_on::<T, _>(call, [at, at], |runtime, team| {
            runtime.collect_within(
                team,
                (at, room),
                source.address(),
                elements::<T>(source.len()),
            )
        });
        match bytes {
            // The others may have gone on.
            Err(error) if !error.is_crash() => call.fail(error.cause()),
            bytes => Ok(bytes? / size_of::<T>()),
        }
    }

    /// **Collective.** Gives every member's value, in order.
    #[track_caller]
    pub fn collect_values<T: Pod>(&self, value: T) -> Result<Vec<T>> {
        self.fcollect_private(Call::to("collect_values"), &[value])
    }

    /// **Collective.** Gives every member's slice, in order. They may have any lengths.
    #[track_caller]
    pub fn collect_slices<T: Pod>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        self.collect_private(Call::to("collect_slices"), values)
    }

    /// **Collective.** Cuts `source` into one run for each member, and sends run `i` to member `i`,
    /// whose `dest` holds the runs in the order of their senders. The two are as long, and distinct.
    #[inline]
    #[track_caller]
    pub fn alltoall<T: Pod>(&self, dest: &SymSlice<T>, source: &SymSlice<T>) -> Result<()> {
        let (call, members) = (Call::to("alltoall"), self.n_pes());
        call.same_len(dest.len(), source.len())?;
        if !source.len().is_multiple_of(members) {
            return call.invalid(format!(
                "{} elements do not divide among {members} PEs",
                source.len()
            ));
        }
        let strides = farside_core::Strides { dest: 1, source: 1 };
        self.alltoall_as(call, dest, source, source.len() / members, strides)
    }

    /// **Collective.** Like [`alltoall`](Self::alltoall), with runs of `count` elements that lie
    /// `dest_stride` and `source_stride` apart.
    #[track_caller]
    pub fn alltoall_strided<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        dest_stride: usize,
        source_stride: usize,
        count: usize,
    ) -> Result<()> {
        let call = Call::to("alltoall_strided");
        let shape = Strides::elements(
            count.saturating_mul(self.n_pes()),
            dest_stride,
            source_stride,
        );
        let strides = shape.fit(call, dest.len(), source.len())?;
        self.alltoall_as(call, dest, source, count, strides)
    }

    #[inline(always)]
    fn alltoall_as<T: Pod>(
        &self,
        call: Call,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        count: usize,
        strides: farside_core::Strides,
    ) -> Result<()> {
        let (dest, source) = (dest.address(), source.address());
        self.collective_on::<T, _>(call, [dest, source], |runtime, team| {
            runtime.alltoall(team, dest, source, strides, elements::<T>(count))
        })
    }

    /// The two are as long. `Of` is the program's type, which a room holds as bytes.
    #[inline(always)]
    fn broadcast_as<Of: Pod, T: Pod>(
        &self,
        call: Call,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        root: usize,
    ) -> Result<()> {
        let (dest, count, source) = (dest.address(), source.len(), source.address());
        self.collective_on::<Of, _>(call, [dest, source], |runtime, team| {
            team.check_number("root", narrow(root))?;
            runtime.broadcast(team, dest, source, elements::<T>(count), narrow(root), true)
        })
    }

    #[inline(always)]
    fn fcollect_as<Of: Pod, T: Pod>(
        &self,
        call: Call,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
    ) -> Result<()> {
        let (members, count) = (self.n_pes(), source.len());
        if count.checked_mul(members) != Some(dest.len()) {
            return call.invalid(format!(
                "the destination has {} elements, but {members} PEs bring {count} each",
                dest.len()
            ));
        }
        // A source may be its own part of the destination, so it need not be the same everywhere.
        let (dest, source) = (dest.address(), source.address());
        self.collective_on::<Of, _>(call, [dest, dest], |runtime, team| {
            runtime.fcollect(team, dest, source, elements::<T>(count))
        })
    }

    #[inline(always)]
    pub(crate) fn broadcast_private<T: Pod>(
        &self,
        call: Call,
        values: &mut [T],
        root: usize,
    ) -> Result<()> {
        let (room, mut rest) = (
            Room::take(call, self)?,
            bytemuck::cast_slice_mut::<T, u8>(values),
        );
        // The last piece is never full, so members with different lengths always disagree on one.
        loop {
            let (piece, later) = rest.split_at_mut(HALF.min(rest.len()));
            let [staged, _] = room.halves([piece.len(), 0]);
            staged.store(piece);
            self.broadcast_as::<T, u8>(call, staged, staged, root)?;
            staged.load(piece);
            if piece.len() < HALF {
                return Ok(());
            }
            rest = later;
        }
    }

    /// Concatenates slices that are all as long. A blank member's part is zeros.
    fn fcollect_private<T: Pod>(&self, call: Call, values: &[T]) -> Result<Vec<T>> {
        let (room, members) = (Room::take(call, self)?, self.n_pes());
        let mut all = vec![T::zeroed(); values.len() * members];
        let (mine, piece) = (bytemuck::cast_slice::<T, u8>(values), HALF / members);
        if piece == 0 {
            return call.invalid(format!(
                "private values can be collected among at most {HALF} PEs"
            ));
        }
        for at in (0..=mine.len()).step_by(piece) {
            let len = piece.min(mine.len() - at);
            let [dest, source] = room.halves([len * members, len]);
            // SAFETY: the room is this thread's until the collective starts.
            unsafe { dest.own().cast::<u8>().write_bytes(0, dest.len()) };
            source.store(&mine[at..at + len]);
            self.fcollect_as::<T, u8>(call, dest, source)?;
            let all = bytemuck::cast_slice_mut::<T, u8>(&mut all);
            for member in 0..members {
                dest[member * len..][..len].load(&mut all[member * mine.len() + at..][..len]);
            }
        }
        Ok(all)
    }

    pub(crate) fn collect_private<T: Pod>(&self, call: Call, values: &[T]) -> Result<Vec<Vec<T>>> {
        let lens = self.fcollect_private(call, &[values.len()])?;
        let longest = lens.iter().copied().max().unwrap_or(0);
        let mut padded = values.to_vec();
        padded.resize(longest, T::zeroed());
        let all = self.fcollect_private(call, &padded)?;
        let part = |(member, len)| all[member * longest..][..len].to_vec();
        Ok(lens.into_iter().enumerate().map(part).collect())
    }
}
