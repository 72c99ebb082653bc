//! An operation in a form that any thread can carry out later.

use crate::error::Result;
use crate::observe::{Blocks, Event, Fetched};
use crate::rma::{Completion, Elements, Signal, Strides};
use crate::runtime::Runtime;
use crate::space::Access;
use farside_sys::word::Operation;

/// The most that is copied to hold a blocking put back.
const LARGEST_COPY: usize = 1 << 20;
/// A put is split only at a multiple of this, so that no element is torn.
const GRAIN: usize = 16;

pub(super) enum Parcel {
    Put {
        dest: usize,
        source: Source,
        /// Its elements are bytes.
        blocks: Blocks,
        signal: Option<Signal>,
    },
    Get {
        dest: *mut u8,
        source: usize,
        elements: Elements,
    },
    Atomic {
        operation: Operation,
        word: usize,
        width: usize,
        fetched: Option<*mut u8>,
    },
}

pub(super) enum Source {
    /// The program's buffer, and when it may have that back.
    Lent(*const u8, Completion),
    Copied(Vec<u8>),
}

// SAFETY: the pointers are to buffers that the program has lent to the library, not to a thread.
unsafe impl Send for Parcel {}

fn run_of(count: usize) -> Blocks {
    Blocks::one(Elements { count, width: 1 })
}

impl Parcel {
    /// The target and the pieces of an operation that may be held back. One with a faulty argument
    /// may not, so that the call which made it reports the mistake.
    pub fn pack(runtime: &Runtime, event: &Event) -> Option<(u32, Vec<Self>)> {
        let space = &runtime.space;
        match *event {
            Event::Put {
                dest,
                source,
                blocks,
                signal,
                pe,
                completion,
            } => {
                let layout = blocks.strides.layout(blocks.block, blocks.count).ok()?;
                let (pattern, extent) = (layout.pattern, layout.dest_extent);
                let bytes = pattern.block.checked_mul(pattern.count)?;
                if bytes != 0 {
                    let place = space.locate("dest", dest, extent, Access::Write);
                    place.ok().filter(|_| !source.is_null())?;
                }
                if let Some(Signal { address, .. }) = signal {
                    space.locate_word("", address, 8, Access::Write).ok()?;
                }
                let piece = |skipped: usize, blocks| Self::Put {
                    dest: dest + skipped,
                    source: Source::Lent(source.wrapping_add(skipped), completion),
                    blocks,
                    signal,
                };
                if blocks.count == 1 && signal.is_none() && bytes >= 2 * GRAIN {
                    // The end of a put may arrive before its start.
                    let tail = (bytes / 2).min(LARGEST_COPY - GRAIN);
                    let head = (dest + bytes - tail) / GRAIN * GRAIN - dest;
                    let pieces = vec![piece(0, run_of(head)), piece(head, run_of(bytes - head))];
                    return Some((pe, pieces));
                }
                let blocks = Blocks {
                    block: run_of(pattern.block).block,
                    count: pattern.count,
                    strides: Strides {
                        dest: pattern.to_stride as isize,
                        source: pattern.from_stride as isize,
                    },
                };
                (bytes != 0 || signal.is_some()).then(|| (pe, vec![piece(0, blocks)]))
            }
            Event::Get {
                dest,
                source,
                blocks,
                pe,
                completion: Completion::ByQuiet,
            } if blocks.count == 1 && !dest.is_null() => {
                let (elements, bytes) = (blocks.block, blocks.block.bytes().ok()?);
                space.locate("source", source, bytes, Access::Read).ok()?;
                let get = Self::Get {
                    dest,
                    source,
                    elements,
                };
                Some((pe, vec![get]))
            }
            Event::Atomic {
                operation,
                word,
                width,
                pe,
                fetched,
            } => {
                let fetched = match fetched {
                    Fetched::Never => None,
                    Fetched::Later(to) if !to.is_null() => Some(to),
                    _ => return None,
                };
                space.locate_word("", word, width, Access::Write).ok()?;
                let atomic = Self::Atomic {
                    operation,
                    word,
                    width,
                    fetched,
                };
                Some((pe, vec![atomic]))
            }
            _ => None,
        }
    }

    pub fn is_ordered(&self) -> bool {
        !matches!(self, Self::Get { .. })
    }

    pub fn copied_bytes(&self) -> usize {
        match self {
            Self::Put {
                source: Source::Copied(bytes),
                ..
            } => bytes.len(),
            _ => 0,
        }
    }

    /// Lets the parcel outlive its call, by copying the source of a blocking put. Says whether it
    /// may, which it may not if that is too large.
    ///
    /// # Safety
    /// The call must not have returned.
    pub unsafe fn detach(&mut self) -> bool {
        let Self::Put { source, blocks, .. } = self else {
            return true;
        };
        let Source::Lent(from, Completion::OnReturn) = *source else {
            return true;
        };
        let (block, stride) = (blocks.block.count, blocks.strides.source as usize);
        if block * blocks.count > LARGEST_COPY {
            return false;
        }
        let mut copy = vec![0; block * blocks.count];
        for (index, to) in copy.chunks_mut(block.max(1)).enumerate() {
            // SAFETY: the program vouches for its source during the call.
            unsafe { farside_sys::copy::bytes(to.as_mut_ptr(), from.add(index * stride), block) };
        }
        (*source, blocks.strides.source) = (Source::Copied(copy), block as isize);
        true
    }

    /// Starts the operation. It is done with a copied source on return.
    ///
    /// # Safety
    /// The buffers that were lent must still be valid, and stay so until a quiet.
    pub unsafe fn send(&self, runtime: &Runtime, pe: u32) -> Result<()> {
        match *self {
            Self::Put {
                dest,
                ref source,
                blocks,
                signal,
            } => {
                let (source, completion) = match source {
                    &Source::Lent(source, completion) => (source, completion),
                    Source::Copied(bytes) => (bytes.as_ptr(), Completion::OnReturn),
                };
                let (block, strides) = (blocks.block, blocks.strides);
                // SAFETY: passed on from the caller.
                unsafe {
                    match (signal, blocks.count) {
                        (Some(signal), _) => {
                            runtime.put_signal(dest, source, block, signal, pe, completion)
                        }
                        (None, 1) => runtime.put(dest, source, block, pe, completion),
                        (None, count) => {
                            runtime.put_strided(dest, source, strides, block, count, pe)
                        }
                    }
                }
            }
            Self::Get {
                dest,
                source,
                elements,
                // SAFETY: passed on from the caller.
            } => unsafe { runtime.get(dest, source, elements, pe, Completion::ByQuiet) },
            Self::Atomic {
                operation,
                word,
                width,
                fetched,
            } => match fetched {
                // SAFETY: passed on from the caller.
                Some(to) => unsafe { runtime.fetch_atomic_later(operation, to, word, width, pe) },
                None => runtime.atomic(operation, word, width, pe),
            },
        }
    }
}
