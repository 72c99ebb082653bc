//! Vector, indexed and strided transfers.

use super::segments::Target;
use super::transfers::names;
use super::{Direction, Gasnet, Pending, Segment};
use crate::active;
use crate::error::{Error, Result};
use crate::rma::{Completion, non_null};
use farside_sys::strided::Pattern;

/// `counts[0]` contiguous bytes, repeated `counts[1]` times at the first strides, all that repeated
/// `counts[2]` times at the second, and so on.
pub struct Strided<'a> {
    pub counts: &'a [usize],
    pub local_strides: &'a [usize],
    pub remote_strides: &'a [usize],
}

#[derive(Clone, Copy)]
struct Level {
    count: usize,
    local: usize,
    remote: usize,
}

impl Strided<'_> {
    /// The contiguous bytes and the levels above them, without those that add nothing.
    fn simplify(&self) -> Option<(usize, Vec<Level>)> {
        let (mut block, mut levels) = (self.counts[0], Vec::new());
        let strides = self.local_strides.iter().zip(self.remote_strides);
        for (&count, (&local, &remote)) in self.counts[1..].iter().zip(strides) {
            if levels.is_empty() && local == block && remote == block {
                block = block.checked_mul(count)?;
            } else if count > 1 {
                levels.push(Level {
                    count,
                    local,
                    remote,
                });
            }
        }
        Some((block, levels))
    }
}

impl Gasnet {
    /// Starts to move the bytes of one list of pieces to those of the other, in order.
    ///
    /// # Safety
    /// The local pieces must be valid until the transfer is complete.
    pub unsafe fn transfer_lists(
        &self,
        direction: Direction,
        pe: u32,
        remote: impl Iterator<Item = Segment> + Clone,
        mut local: impl Iterator<Item = Segment> + Clone,
    ) -> Result<Pending> {
        active::check_free("put or get")?;
        let there: u128 = remote.clone().map(|piece| piece.size as u128).sum();
        let here: u128 = local.clone().map(|piece| piece.size as u128).sum();
        if here != there {
            return Error::argument(format!(
                "the local list has {here} bytes, but the remote list has {there}"
            ));
        }
        let (mut rest, mut is_open) = (Segment { start: 0, size: 0 }, false);
        for piece in remote.filter(|piece| piece.size != 0) {
            let target = self.resolve("a remote piece", pe, piece.start, piece.size)?;
            let mut done = 0;
            while done < piece.size {
                if rest.size == 0 {
                    rest = local
                        .find(|piece| piece.size != 0)
                        .expect("the sums are equal");
                    non_null("a local piece", rest.start as *const u8)?;
                }
                let (start, len) = (rest.start as *mut u8, rest.size.min(piece.size - done));
                // SAFETY: the target is checked, and the caller vouches for the local piece.
                is_open |= unsafe {
                    self.move_bytes(
                        direction,
                        pe,
                        target.plus(done),
                        start,
                        len,
                        Completion::ByQuiet,
                    )?
                };
                (rest.start, rest.size, done) = (rest.start + len, rest.size - len, done + len);
            }
        }
        Ok(self.pending(is_open))
    }

    /// # Safety
    /// `local` must be valid for the shape until the transfer is complete.
    pub unsafe fn transfer_strided(
        &self,
        direction: Direction,
        pe: u32,
        remote: usize,
        local: *mut u8,
        shape: &Strided,
    ) -> Result<Pending> {
        active::check_free("put or get")?;
        if shape.counts.contains(&0) {
            return Ok(Pending::NONE);
        }
        let measured = shape.simplify().and_then(|(block, levels)| {
            let reach = |sum: usize, level: &Level| {
                sum.checked_add(level.remote.checked_mul(level.count - 1)?)
            };
            Some((levels.iter().try_fold(block, reach)?, block, levels))
        });
        let Some((extent, block, levels)) = measured else {
            return Error::argument("the counts and strides span more than any memory holds");
        };
        let target = self.resolve(names(direction).0, pe, remote, extent)?;
        non_null(names(direction).1, local)?;
        // SAFETY: the target is checked, and the caller vouches for `local`.
        let is_open = unsafe { self.move_levels(direction, pe, target, local, block, &levels)? };
        Ok(self.pending(is_open))
    }

    unsafe fn move_levels(
        &self,
        direction: Direction,
        pe: u32,
        target: Target,
        local: *mut u8,
        block: usize,
        levels: &[Level],
    ) -> Result<bool> {
        let Some((
            &Level {
                count,
                local: here,
                remote: there,
            },
            inner,
        )) = levels.split_last()
        else {
            // SAFETY: passed on from the caller.
            return unsafe {
                self.move_bytes(direction, pe, target, local, block, Completion::ByQuiet)
            };
        };
        let pattern = |to_stride, from_stride| Pattern {
            block,
            count,
            to_stride,
            from_stride,
        };
        let (vectors, is_row) = (
            self.runtime.vectors,
            inner.is_empty() && here.min(there) >= block,
        );
        // SAFETY: passed on from the caller.
        unsafe {
            match (target, direction) {
                (Target::Direct(remote), Direction::Put) if is_row => {
                    pattern(there, here).copy(remote, local, vectors);
                    Ok(false)
                }
                (Target::Direct(remote), Direction::Get) if is_row => {
                    pattern(here, there).copy(local, remote, vectors);
                    Ok(false)
                }
                (Target::Afar(place), Direction::Put) if is_row => {
                    self.runtime
                        .put_strided_afar(place, local, pattern(there, here), pe)?;
                    Ok(true)
                }
                _ => (0..count).try_fold(false, |is_open, index| {
                    let (target, local) =
                        (target.plus(index * there), local.wrapping_add(index * here));
                    Ok(is_open | self.move_levels(direction, pe, target, local, block, inner)?)
                }),
            }
        }
    }
}
