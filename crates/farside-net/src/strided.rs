//! Puts and gets of evenly spaced blocks.

use crate::engine::Fetch;
use crate::memory::copy_blocks;
use crate::request::{Urgency, chunks};
use crate::{Address, Network, Result, Wait};
use farside_proto::wire::{Blocks, Request};

/// `count` blocks of `len` bytes. A stride is the distance in bytes from one block's start to the
/// next one's, and may be negative.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub len: usize,
    pub count: usize,
    pub local_stride: isize,
    pub remote_stride: isize,
}

impl Strided {
    /// The places of block `index`, given those of the first.
    fn block(&self, index: usize, at: Address, local: *mut u8) -> (Address, *mut u8) {
        let index = index as isize;
        (
            at.plus(self.remote_stride.wrapping_mul(index) as i64),
            local.wrapping_offset(self.local_stride.wrapping_mul(index)),
        )
    }

    fn on_wire(&self, count: usize) -> Blocks {
        Blocks {
            len: self.len as u16,
            count: count as u16,
            stride: self.remote_stride as i64,
        }
    }
}

impl Network {
    /// A [`put`](Self::put) of each block. The source is reusable on return.
    ///
    /// # Safety
    /// Every local block is readable. See also [errors](crate#errors).
    pub unsafe fn put_strided(
        &self,
        pe: usize,
        at: Address,
        source: *const u8,
        shape: Strided,
        wait: &dyn Wait,
    ) -> Result<()> {
        let Some(step) = self.blocks_per_record(at, shape, true)? else {
            return Ok(());
        };
        for (first, count) in chunks(shape.count, step.max(1)) {
            let (at, from) = shape.block(first, at, source.cast_mut());
            if step == 0 {
                // SAFETY: Passed on from the caller.
                unsafe {
                    self.put(
                        pe,
                        at,
                        std::ptr::slice_from_raw_parts(from, shape.len),
                        wait,
                    )
                }?;
                continue;
            }
            let request = Request::PutBlocks {
                at,
                blocks: shape.on_wire(count),
            };
            self.request(
                pe,
                request,
                Urgency::Soon,
                wait,
                |_| Ok(()),
                |engine, to| {
                    engine.peers[pe].pack_writes = true;
                    let (to, from) = (
                        (to, shape.len as isize),
                        (from.cast_const(), shape.local_stride),
                    );
                    // SAFETY: The caller's blocks are readable, and the pack has room for them.
                    unsafe { copy_blocks(to, from, shape.len, count) };
                },
            )?;
        }
        Ok(())
    }

    /// A [`get`](Self::get) of each block.
    ///
    /// # Safety
    /// Every local block is writable. See also [errors](crate#errors).
    pub unsafe fn get_strided(
        &self,
        pe: usize,
        at: Address,
        target: *mut u8,
        shape: Strided,
        wait: &dyn Wait,
    ) -> Result<()> {
        // SAFETY: Passed on from the caller.
        let started = unsafe { self.get_strided_nbi(pe, at, target, shape, wait) };
        started
            .and_then(|()| self.collect(pe, wait))
            .inspect_err(|_| {
                let (first, last) = (
                    target.addr(),
                    shape
                        .block(shape.count.saturating_sub(1), at, target)
                        .1
                        .addr(),
                );
                self.cancel(
                    pe,
                    first.min(last)..first.max(last).saturating_add(shape.len),
                );
            })
    }

    /// Starts a [`get_strided`](Self::get_strided), which [`quiet`](Self::quiet) completes.
    ///
    /// # Safety
    /// Every local block stays writable until a `quiet` succeeds.
    pub unsafe fn get_strided_nbi(
        &self,
        pe: usize,
        at: Address,
        target: *mut u8,
        shape: Strided,
        wait: &dyn Wait,
    ) -> Result<()> {
        let Some(step) = self.blocks_per_record(at, shape, false)? else {
            return Ok(());
        };
        for (first, count) in chunks(shape.count, step.max(1)) {
            let (at, to) = shape.block(first, at, target);
            if step == 0 {
                // SAFETY: Passed on from the caller.
                unsafe {
                    self.get_nbi(
                        pe,
                        at,
                        std::ptr::slice_from_raw_parts_mut(to, shape.len),
                        wait,
                    )
                }?;
                continue;
            }
            let blocks = shape.on_wire(count);
            let fetch = Fetch {
                to,
                stride: shape.local_stride,
                len: blocks.len,
                count: blocks.count,
            };
            self.request_data(
                pe,
                Request::GetBlocks { at, blocks },
                fetch,
                Urgency::Soon,
                wait,
                |_| Ok(()),
            )?;
        }
        Ok(())
    }

    /// Checks the remote blocks. Gives `None` if there are no bytes, and 0 if a block is too
    /// long for a record.
    fn blocks_per_record(&self, at: Address, shape: Strided, write: bool) -> Result<Option<usize>> {
        let Strided {
            len,
            count,
            remote_stride,
            ..
        } = shape;
        if len == 0 || count == 0 {
            return Ok(None);
        }
        self.lock()
            .memory
            .locate_blocks(at, len, count, remote_stride as i64, write)?;
        Ok(Some(self.payload / len))
    }
}
