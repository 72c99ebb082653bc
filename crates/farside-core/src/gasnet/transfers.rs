//! Puts, gets and memsets.

use super::segments::Target;
use super::{Direction, Gasnet, Pending};
use crate::active;
use crate::error::Result;
use crate::rma::{Completion, non_null};
use farside_sys::copy;
use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::sync::atomic::fence;

/// A memset on another node is puts of at most this much.
const FILL_BYTES: usize = 1 << 20;

/// The names of the remote and the local argument.
pub(super) fn names(direction: Direction) -> (&'static str, &'static str) {
    match direction {
        Direction::Put => ("dest", "src"),
        Direction::Get => ("src", "dest"),
    }
}

impl Gasnet {
    /// Starts a put or a get. `completion` says when a put is done with `local`.
    ///
    /// # Safety
    /// `local` must be valid for `bytes` until then.
    #[inline(always)]
    pub unsafe fn transfer(
        &self,
        direction: Direction,
        pe: u32,
        remote: usize,
        local: *mut u8,
        bytes: usize,
        completion: Completion,
    ) -> Result<Pending> {
        active::check_free("put or get")?;
        if bytes == 0 {
            return Ok(Pending::NONE);
        }
        let target = self.resolve(names(direction).0, pe, remote, bytes)?;
        non_null(names(direction).1, local)?;
        // SAFETY: the target is checked, and the caller vouches for `local`.
        let is_open = unsafe { self.move_bytes(direction, pe, target, local, bytes, completion)? };
        Ok(self.pending(is_open))
    }

    /// Returns whether the network has yet to complete the transfer.
    ///
    /// # Safety
    /// The target must have been checked for `bytes`, and `local` must be valid for them.
    #[inline(always)]
    pub(super) unsafe fn move_bytes(
        &self,
        direction: Direction,
        pe: u32,
        target: Target,
        local: *mut u8,
        bytes: usize,
        completion: Completion,
    ) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe {
            match (target, direction) {
                (Target::Direct(remote), Direction::Put) => copy::bytes(remote, local, bytes),
                (Target::Direct(remote), Direction::Get) => copy::bytes(local, remote, bytes),
                (Target::Afar(place), Direction::Put) => {
                    self.runtime.put_afar(place, local, bytes, pe, completion)?;
                    return Ok(true);
                }
                (Target::Afar(place), Direction::Get) => {
                    self.runtime.get_afar(local, place, bytes, pe, completion)?;
                    return Ok(completion == Completion::ByQuiet);
                }
                (Target::Private(address), _) => {
                    return self.move_private(direction, pe, address, local, bytes, completion);
                }
            }
        }
        fence(AcqRel);
        Ok(false)
    }

    pub fn memset(&self, pe: u32, dest: usize, value: u8, bytes: usize) -> Result<Pending> {
        active::check_free("put or get")?;
        if bytes == 0 {
            return Ok(Pending::NONE);
        }
        let target = self.resolve("dest", pe, dest, bytes)?;
        if let Target::Direct(dest) = target {
            // SAFETY: the range is checked, or it is this node's and the client vouches for it.
            unsafe { dest.write_bytes(value, bytes) };
            fence(AcqRel);
            return Ok(Pending::NONE);
        }
        let (mut fill, mut is_open) = (vec![value; bytes.min(FILL_BYTES)], false);
        for done in (0..bytes).step_by(FILL_BYTES) {
            let (source, len) = (fill.as_mut_ptr(), FILL_BYTES.min(bytes - done));
            // SAFETY: the range is checked, and the put is done with its source on return.
            let moved = unsafe {
                self.move_bytes(
                    Direction::Put,
                    pe,
                    target.plus(done),
                    source,
                    len,
                    Completion::OnReturn,
                )
            };
            is_open |= moved?;
        }
        Ok(self.pending(is_open))
    }

    /// Completes an operation on `pe`, without waiting for those on other nodes.
    #[inline]
    pub fn complete_on(&self, pe: u32, pending: Pending) -> Result<()> {
        if pending == Pending::NONE {
            fence(SeqCst);
            return Ok(());
        }
        self.runtime.quiet_pes(&[pe])
    }
}
