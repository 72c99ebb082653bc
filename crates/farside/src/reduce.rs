//! Reductions and scans.

use crate::boundary::Call;
use crate::error::Result;
use crate::op::Op;
use crate::staging::{HALF, Room};
use crate::sym::SymSlice;
use crate::team::Team;
use bytemuck::Pod;
use farside_core::{Fold, Number, Operator, Reduction, Runtime};
use std::cell::Cell;

/// The core takes elements whose size is a power of two up to this.
const WIDEST: usize = 64;

thread_local! {
    /// The operator of this thread's innermost reduction, since the core's callback has no argument for it.
    static OPERATOR: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

/// The room that the core gives an element.
const fn lane<T>() -> usize {
    size_of::<T>().next_power_of_two()
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

/// # Safety
/// [`OPERATOR`] must point at an `O`, and the three arrays must hold `count` lanes.
unsafe extern "C" fn combine<T: Pod, O: Op<T>>(
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    count: usize,
) {
    // SAFETY: passed on from the caller. The reads are volatile since peers may race with them.
    unsafe {
        let operator = &*OPERATOR.get().cast::<O>();
        for at in (0..count).map(|index| index * lane::<T>()) {
            let [a, b] = [a, b].map(|array| array.add(at).cast::<Unaligned<T>>().read_volatile().0);
            let result = Unaligned(operator.combine(a, b));
            out.add(at).cast::<Unaligned<T>>().write_volatile(result);
        }
    }
}

/// Whether the core can reduce an array of `T` where it lies.
pub(crate) const fn fits_lane<T>() -> bool {
    size_of::<T>() == lane::<T>() && lane::<T>() <= WIDEST
}

/// # Safety
/// `dest` and `source` must be arrays of `count` lanes that the caller may name.
#[inline(always)]
pub(crate) unsafe fn reduce_lanes<T: Pod, O: Op<T>>(
    runtime: &Runtime,
    team: &farside_core::Team,
    [dest, source]: [usize; 2],
    count: usize,
    op: &O,
    fold: Fold,
) -> farside_core::Result<()> {
    // No built-in operator has this number, so mixing the two kinds is a mismatch.
    let (operator, number) = O::KERNEL.unwrap_or((Operator::Sum, Number::Complex));
    let how = Reduction {
        fold,
        operator,
        number,
        width: lane::<T>() as u32,
        combine: O::KERNEL.is_none().then_some(combine::<T, O>),
    };
    let outer = O::KERNEL
        .is_none()
        .then(|| OPERATOR.replace(std::ptr::from_ref(op).cast()));
    // SAFETY: the core calls `combine` on this thread, during this call, on lanes.
    let reduce = || unsafe { runtime.reduce(team, dest, source, count, &how) };
    let outcome = match O::KERNEL {
        Some(_) => reduce(),
        None => farside_core::remains::within_call(reduce),
    };
    if let Some(outer) = outer {
        OPERATOR.set(outer);
    }
    outcome
}

/// # Reductions
///
/// The result of a reduction has the same bits on every member, and in every run with the same
/// placement. An exclusive scan gives the first member zeros.
impl Team {
    /// **Collective.** Combines the members' `source` element by element, into every member's
    /// `dest`, which is as long and may be `source` itself.
    #[inline]
    #[track_caller]
    pub fn reduce<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        op: impl Op<T>,
    ) -> Result<()> {
        self.fold(Call::to("reduce"), dest, source, &op, Fold::Total)
    }

    /// **Collective.** Like [`reduce`](Self::reduce), over this member and those before it.
    #[track_caller]
    pub fn inclusive_scan<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        op: impl Op<T>,
    ) -> Result<()> {
        self.fold(
            Call::to("inclusive_scan"),
            dest,
            source,
            &op,
            Fold::InclusiveScan,
        )
    }

    /// **Collective.** Like [`reduce`](Self::reduce), over the members before this one.
    #[track_caller]
    pub fn exclusive_scan<T: Pod>(
        &self,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        op: impl Op<T>,
    ) -> Result<()> {
        self.fold(
            Call::to("exclusive_scan"),
            dest,
            source,
            &op,
            Fold::ExclusiveScan,
        )
    }

    /// **Collective.** Combines the members' values.
    #[inline]
    #[track_caller]
    pub fn reduce_value<T: Pod>(&self, value: T, op: impl Op<T>) -> Result<T> {
        let mut values = [value];
        self.reduce_private(Call::to("reduce_value"), &mut values, &op)?;
        Ok(values[0])
    }

    /// **Collective.** Combines the members' slices, all as long, element by element and in place.
    #[inline]
    #[track_caller]
    pub fn reduce_slice<T: Pod>(&self, values: &mut [T], op: impl Op<T>) -> Result<()> {
        self.reduce_private(Call::to("reduce_slice"), values, &op)
    }

    /// **Collective.** Combines the values of this member and those before it.
    #[track_caller]
    pub fn inclusive_scan_value<T: Pod>(&self, value: T, op: impl Op<T>) -> Result<T> {
        let mut values = [value];
        self.fold_gathered(
            Call::to("inclusive_scan_value"),
            &mut values,
            &op,
            Fold::InclusiveScan,
        )?;
        Ok(values[0])
    }

    /// **Collective.** Combines the values of the members before this one.
    #[track_caller]
    pub fn exclusive_scan_value<T: Pod>(&self, value: T, op: impl Op<T>) -> Result<T> {
        let mut values = [value];
        self.fold_gathered(
            Call::to("exclusive_scan_value"),
            &mut values,
            &op,
            Fold::ExclusiveScan,
        )?;
        Ok(values[0])
    }

    #[inline(always)]
    fn fold<T: Pod, O: Op<T>>(
        &self,
        call: Call,
        dest: &SymSlice<T>,
        source: &SymSlice<T>,
        op: &O,
        fold: Fold,
    ) -> Result<()> {
        call.same_len(dest.len(), source.len())?;
        if fits_lane::<T>() {
            return self.fold_lanes(call, dest.address(), source.address(), dest.len(), op, fold);
        }
        let mut values = source.to_vec();
        match fold {
            Fold::Total => self.reduce_private(call, &mut values, op)?,
            _ => self.fold_gathered(call, &mut values, op, fold)?,
        }
        dest.store(&values);
        Ok(())
    }

    /// `dest` and `source` are arrays of `count` lanes that the caller may name.
    #[inline(always)]
    fn fold_lanes<T: Pod, O: Op<T>>(
        &self,
        call: Call,
        dest: usize,
        source: usize,
        count: usize,
        op: &O,
        fold: Fold,
    ) -> Result<()> {
        self.collective_on::<T, _>(call, [dest, source], |runtime, team| {
            self.is_reducing.set(O::KERNEL.is_none());
            // SAFETY: passed on from the caller.
            let outcome = unsafe { reduce_lanes(runtime, team, [dest, source], count, op, fold) };
            self.is_reducing.set(false);
            outcome
        })
    }

    #[inline(always)]
    pub(crate) fn reduce_private<T: Pod, O: Op<T>>(
        &self,
        call: Call,
        values: &mut [T],
        op: &O,
    ) -> Result<()> {
        const { assert!(size_of::<T>() != 0, "an element must have a size") };
        if lane::<T>() > WIDEST {
            return self.fold_gathered(call, values, op, Fold::Total);
        }
        let room = Room::take(call, self)?;
        let is_padded = size_of::<T>() != lane::<T>();
        // The last piece is never full, so members with different lengths always disagree on one.
        let (piece, mut rest) = (HALF / lane::<T>(), values);
        loop {
            let (values, later) = rest.split_at_mut(piece.min(rest.len()));
            let [dense, _] = room.halves::<T>([values.len(), 0]);
            let [bytes, _] = room.halves::<u8>([values.len() * lane::<T>(), 0]);
            let lane_at = |index: usize| &bytes[index * lane::<T>()..][..size_of::<T>()];
            if is_padded {
                for (index, value) in values.iter().enumerate() {
                    lane_at(index).store(bytemuck::bytes_of(value));
                }
            } else {
                dense.store(values);
            }
            self.fold_lanes(
                call,
                dense.address(),
                dense.address(),
                values.len(),
                op,
                Fold::Total,
            )?;
            if is_padded {
                for (index, value) in values.iter_mut().enumerate() {
                    lane_at(index).load(bytemuck::bytes_of_mut(value));
                }
            } else {
                dense.load(values);
            }
            if values.len() < piece {
                return Ok(());
            }
            rest = later;
        }
    }

    /// For what the core's reductions can't do: every member fetches all operands.
    fn fold_gathered<T: Pod, O: Op<T>>(
        &self,
        call: Call,
        values: &mut [T],
        op: &O,
        fold: Fold,
    ) -> Result<()> {
        let parts = self.collect_private(call, values)?;
        let covered = match fold {
            Fold::Total => parts.len(),
            Fold::InclusiveScan => self.my_pe() + 1,
            Fold::ExclusiveScan => self.my_pe(),
        };
        // A PE that a repair has left blank brings nothing.
        if let Some(part) = parts
            .iter()
            .find(|part| ![0, values.len()].contains(&part.len()))
        {
            let (here, there) = (values.len(), part.len());
            call.fail(format!(
                "PEs pass different lengths: {here} here, and {there} on another"
            ));
        }
        for (index, value) in values.iter_mut().enumerate() {
            let operands = parts[..covered]
                .iter()
                .filter_map(|part| part.get(index).copied());
            *value = operands
                .reduce(|a, b| op.combine(a, b))
                .unwrap_or(T::zeroed());
        }
        Ok(())
    }
}
