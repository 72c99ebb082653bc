//! Large arrays between the nodes' leaders, which send and receive each byte about twice however
//! many nodes there are.

use super::Spanning;
use crate::collective::reduce::Arithmetic;
use crate::collective::scratch::{Line, scratch};
use crate::error::Result;
use farside_proto::schedule::{self, Shift};
use farside_sys::copy;
use std::ops::Range;

/// A reduction works through this much at a time, which bounds its temporary memory.
const SEGMENT: usize = 4 << 20;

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

    /// The place in this array that `byte` has in `other`.
    fn counterpart(self, other: Self, byte: *mut u8) -> *mut u8 {
        self.start.wrapping_add(byte.addr() - other.start.addr())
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

/// What becomes of the blocks that arrive.
#[derive(Clone, Copy)]
enum Landing {
    Replace,
    /// They pass through this buffer, and are combined into ours.
    CombineVia(Arithmetic, *mut u8),
    /// They land in this other array, and ours are combined into them.
    CombineInto(Arithmetic, Blocks),
}

/// Whether any of `steps` sends or receives `block`.
fn moves(steps: &[Shift], block: u32) -> bool {
    steps
        .iter()
        .flat_map(|step| step.send.iter().chain(&step.receive))
        .any(|transfer| transfer.blocks.iter().any(|run| run.contains(&block)))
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
                &steps,
                pe_of,
                Landing::Replace,
            )
        }
    }

    /// For the leaders: combines their sources into their dests.
    ///
    /// # Safety
    /// Both must be valid for `bytes`, and be one array or not overlap. `source` must hold elements
    /// for `arithmetic`.
    pub(super) unsafe fn reduce_between_nodes(
        &self,
        tag: u64,
        dest: *mut u8,
        source: *mut u8,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let (leaders, me) = (&self.span.leaders, self.span.this_node);
        let (nodes, pe_of) = (leaders.len() as u32, |node: u32| leaders[node as usize]);
        let mut incoming = scratch(bytes.min(SEGMENT));
        let incoming = incoming.as_mut_ptr().cast();
        let (scatter, gather) = (
            schedule::reduce_scatter(nodes, me),
            schedule::gather(nodes, me),
        );
        for at in (0..bytes).step_by(SEGMENT) {
            let [sums, operands] = [dest, source].map(|array| {
                Blocks::new(
                    array.wrapping_add(at),
                    SEGMENT.min(bytes - at),
                    leaders.len(),
                )
            });
            let (first, rest) = scatter.split_at(scatter.len().min(usize::from(dest != source)));
            // SAFETY: the segment lies in the caller's arrays, and `incoming` holds a segment.
            unsafe {
                // The first step reads the source where it is, so only what it skips is copied.
                if dest != source {
                    for block in (0..nodes).filter(|&block| !moves(first, block)) {
                        for (start, len) in operands.runs(&[block..block + 1, 0..0]) {
                            copy::bytes(sums.counterpart(operands, start), start, len);
                        }
                    }
                    self.shift(
                        tag,
                        operands,
                        first,
                        pe_of,
                        Landing::CombineInto(arithmetic, sums),
                    )?;
                }
                self.shift(
                    tag,
                    sums,
                    rest,
                    pe_of,
                    Landing::CombineVia(arithmetic, incoming),
                )?;
                self.shift(tag, sums, &gather, pe_of, Landing::Replace)?;
            }
        }
        Ok(())
    }

    /// Runs a schedule.
    unsafe fn shift(
        &self,
        tag: u64,
        blocks: Blocks,
        steps: &[Shift],
        pe_of: impl Fn(u32) -> u32,
        landing: Landing,
    ) -> Result<()> {
        for Shift { send, receive } in steps {
            // SAFETY: the caller vouches for the memory, and a step never receives what it sends.
            self.with_courier(tag, |courier| unsafe {
                if let Some(to) = send {
                    for (start, len) in blocks.runs(&to.blocks) {
                        courier.send(pe_of(to.node), start, len)?;
                    }
                }
                let Some(from) = receive else { return Ok(()) };
                for (start, len) in blocks.runs(&from.blocks) {
                    let theirs = match landing {
                        Landing::Replace => start,
                        Landing::CombineVia(_, buffer) => buffer,
                        Landing::CombineInto(_, sums) => sums.counterpart(blocks, start),
                    };
                    courier.receive_into(pe_of(from.node), theirs, len)?;
                    match landing {
                        Landing::Replace => {}
                        Landing::CombineVia(arithmetic, _) => {
                            arithmetic.apply(start, start, theirs, len)
                        }
                        Landing::CombineInto(arithmetic, _) => {
                            arithmetic.apply(theirs, start, theirs, len)
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
