//! Large arrays between the nodes' leaders, which send and receive each byte about twice however
//! many nodes there are.

use super::Spanning;
use crate::collective::reduce::Arithmetic;
use crate::error::Result;
use crate::wait::Blocker;
use farside_proto::schedule::{self, Shift};
use std::ops::Range;
use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

/// A reduction works through this much at a time, which bounds its temporary memory.
const SEGMENT: usize = 4 << 20;

/// A cache line, which is aligned for every type.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line(#[allow(dead_code)] [u8; 64]);

/// Room for `bytes`, uninitialised.
pub(super) fn scratch(bytes: usize) -> Vec<Line> {
    Vec::with_capacity(bytes.div_ceil(size_of::<Line>()))
}

/// An array cut into a block for each node.
#[derive(Clone, Copy)]
struct Blocks {
    start: *mut u8,
    bytes: usize,
    block: usize,
}

impl Blocks {
    fn new(start: *mut u8, bytes: usize, nodes: usize) -> Self {
        Self {
            start,
            bytes,
            block: bytes.div_ceil(nodes).next_multiple_of(size_of::<Line>()),
        }
    }

    /// The starts and lengths of those runs of blocks that hold any bytes.
    fn runs(self, blocks: &[Range<u32>; 2]) -> impl Iterator<Item = (*mut u8, usize)> {
        let offset = move |block: u32| self.bytes.min(block as usize * self.block);
        let runs = blocks
            .iter()
            .map(move |run| offset(run.start)..offset(run.end));
        runs.filter(|run| !run.is_empty())
            .map(move |run| (self.start.wrapping_add(run.start), run.len()))
    }
}

impl Spanning<'_> {
    /// Copies `array` from the node `root` to the others. One member of each node calls this: the
    /// PE `speaker` on the root's node, and elsewhere the leader.
    ///
    /// # Safety
    /// `array` must be valid for `bytes`, and writable except on the root's node.
    pub(super) unsafe fn broadcast_between_nodes(
        &self,
        tag: u64,
        array: *mut u8,
        bytes: usize,
        root: u32,
        speaker: u32,
    ) -> Result<()> {
        let leaders = &self.span.leaders;
        let steps = schedule::broadcast(leaders.len() as u32, self.span.this_node, root);
        let pe_of = |node| {
            if node == root {
                speaker
            } else {
                leaders[node as usize]
            }
        };
        // SAFETY: passed on from the caller, since the schedule gives the root nothing to receive.
        unsafe {
            self.shift(
                tag,
                Blocks::new(array, bytes, leaders.len()),
                steps,
                pe_of,
                None,
            )
        }
    }

    /// For the leaders: combines their arrays, in place.
    ///
    /// # Safety
    /// `array` must be writable for `bytes`, and hold elements for `arithmetic`.
    pub(super) unsafe fn reduce_between_nodes(
        &self,
        tag: u64,
        array: *mut u8,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let (leaders, me) = (&self.span.leaders, self.span.this_node);
        let (nodes, pe_of) = (leaders.len() as u32, |node: u32| leaders[node as usize]);
        let mut incoming = scratch(bytes.min(SEGMENT));
        let combining = Some((arithmetic, incoming.as_mut_ptr().cast()));
        for at in (0..bytes).step_by(SEGMENT) {
            let blocks = Blocks::new(
                array.wrapping_add(at),
                SEGMENT.min(bytes - at),
                leaders.len(),
            );
            // SAFETY: the segment lies in the caller's array, and `incoming` holds a segment.
            unsafe {
                self.shift(
                    tag,
                    blocks,
                    schedule::reduce_scatter(nodes, me),
                    pe_of,
                    combining,
                )?;
                self.shift(tag, blocks, schedule::gather(nodes, me), pe_of, None)?;
            }
        }
        Ok(())
    }

    /// Runs a schedule. With `combining`, blocks land in its buffer and are then combined with ours.
    unsafe fn shift(
        &self,
        tag: u64,
        blocks: Blocks,
        steps: Vec<Shift>,
        pe_of: impl Fn(u32) -> u32,
        combining: Option<(Arithmetic, *mut u8)>,
    ) -> Result<()> {
        let channel = self.span.channel;
        // SAFETY: the caller vouches for the memory, and a step never receives what it is sending.
        self.runtime.link()?.call_awaiting(
            &self.runtime.waiter,
            Blocker::Member,
            |network, wait| unsafe {
                for Shift { send, receive } in steps {
                    let mut sendings = Vec::new();
                    if let Some(to) = &send {
                        for (start, len) in blocks.runs(&to.blocks) {
                            let run = slice_from_raw_parts(start, len);
                            sendings.push(network.start_send(
                                pe_of(to.node) as usize,
                                channel,
                                tag,
                                run,
                                wait,
                            )?);
                        }
                    }
                    if let Some(from) = &receive {
                        for (start, len) in blocks.runs(&from.blocks) {
                            let landing = combining.map_or(start, |(_, incoming)| incoming);
                            let run = slice_from_raw_parts_mut(landing, len);
                            network.receive_into(
                                pe_of(from.node) as usize,
                                channel,
                                tag,
                                run,
                                wait,
                            )?;
                            if let Some((arithmetic, _)) = combining {
                                arithmetic.apply(start, start, landing, len);
                            }
                        }
                    }
                    sendings
                        .into_iter()
                        .try_for_each(|sending| sending.finish(wait))?;
                }
                Ok(())
            },
        )
    }
}
