//! Arrays of middling size, which the leaders pass along whole in the round that compares their
//! calls, straight from one buffer to the next.

use super::Spanning;
use crate::collective::reduce::Arithmetic;
use crate::collective::scratch::scratch;
use crate::error::Result;
use farside_proto::schedule::Merge;

/// The bytes that a network moves in about the time of one step. It is much the same on TCP and on
/// a card, where both are several times faster.
const STEP_BYTES: usize = 96 << 10;

impl Spanning<'_> {
    /// Whether passing an array along whole beats cutting it up, which takes three times the steps
    /// and moves it `passes` times where there are many nodes.
    fn is_worth_carrying(&self, bytes: usize, passes: f64) -> bool {
        let nodes = self.span.leaders.len();
        // A node past a power of two costs a step before the doublings and one after.
        let steps = f64::from(nodes.ilog2() + 2 * u32::from(!nodes.is_power_of_two()));
        let saved = steps - passes * (1.0 - 1.0 / nodes as f64);
        saved * bytes as f64 <= 2.0 * steps * STEP_BYTES as f64
    }

    pub(super) fn carries_broadcast(&self, bytes: usize) -> bool {
        self.is_worth_carrying(bytes, 2.0)
    }

    /// Cutting up also shares out the arithmetic, which counts as moving less.
    pub(super) fn carries_reduction(&self, bytes: usize) -> bool {
        self.is_worth_carrying(bytes, 1.5)
    }

    /// The leaders' part of a round, which fills the `dest` of those that have no `array`.
    ///
    /// # Safety
    /// `array`, or else `dest`, must be valid for `bytes`.
    pub(super) unsafe fn carry_broadcast(
        &self,
        tag: u64,
        mut array: Option<*const u8>,
        dest: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let mut giver = None;
        for &step in &self.span.schedule {
            let outgoing = array.filter(|_| giver != Some(step.node()));
            // SAFETY: passed on from the caller. Only a node that has no array is sent one.
            if unsafe { self.step_with_cargo(tag, step, outgoing, dest, bytes)? } {
                (array, giver) = (Some(dest.cast_const()), Some(step.node()));
            }
        }
        Ok(())
    }

    /// The leaders' part of a round, which combines their arrays in place.
    ///
    /// # Safety
    /// `ours` must be writable, and hold `bytes` of elements for `arithmetic`.
    pub(super) unsafe fn carry_reduction(
        &self,
        tag: u64,
        ours: *mut u8,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let mut spare = scratch(bytes);
        for &step in &self.span.schedule {
            // A result that comes back replaces ours, which its sender has taken by then.
            let combines = matches!(step, Merge::Exchange(_) | Merge::Absorb(_));
            let theirs = if combines {
                spare.as_mut_ptr().cast()
            } else {
                ours
            };
            let [lower, higher] = match step.node() < self.span.this_node {
                true => [theirs, ours],
                false => [ours, theirs],
            };
            // SAFETY: passed on from the caller, and `spare` holds an array.
            unsafe {
                self.step_with_cargo(tag, step, Some(ours), theirs, bytes)?;
                if combines {
                    arithmetic.apply(ours, lower, higher, bytes);
                }
            }
        }
        Ok(())
    }

    /// One step of a round. Returns whether an array has arrived at `incoming`.
    unsafe fn step_with_cargo(
        &self,
        tag: u64,
        step: Merge,
        outgoing: Option<*const u8>,
        incoming: *mut u8,
        bytes: usize,
    ) -> Result<bool> {
        let pe = self.span.leaders[step.node() as usize];
        // A byte before the call announces cargo.
        let mut message = vec![0; usize::from(outgoing.is_some())];
        message.extend_from_slice(&self.call.to_bytes());
        // SAFETY: the caller vouches for both arrays, and `message` outlives the step.
        self.with_courier(tag, |courier| unsafe {
            if step.sends() {
                if let Some(array) = outgoing {
                    courier.send_cargo(pe, array, bytes)?;
                }
                courier.send(pe, message.as_ptr(), message.len())?;
            }
            if !step.receives() {
                return Ok(Ok(false));
            }
            let mut theirs = courier.receive(pe)?;
            if let Err(mismatch) = self.compare_calls(pe, &mut theirs) {
                courier.give_up();
                return Ok(Err(mismatch));
            }
            if !theirs.is_empty() {
                courier.receive_cargo(pe, incoming, bytes)?;
            }
            Ok(Ok(!theirs.is_empty()))
        })?
    }
}
