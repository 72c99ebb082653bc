//! The node's shared memory for the library itself: mailboxes, beds and the directory of sets.
//!
//! It is mapped a window at a time as it grows, so the number of teams has no fixed limit and a
//! small job takes little address space.

use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::lockfree::chain::Chain;
use crate::process::Process;
use crate::remains;
use crate::wait::Bed;
use farside_sys::job::layout;
use farside_sys::mapping::Mapping;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

/// More than the largest block, which never crosses a window's edge.
const WINDOW: u64 = 4 << 20;
const ALIGNMENT: usize = 128;
const FIXED_BLOCKS: usize = 3;

/// The start of the arena. The predefined teams' mailboxes follow it.
#[repr(C, align(128))]
pub(crate) struct Root {
    /// Bytes handed out after those mailboxes.
    used: AtomicU64,
    /// Where PEs sleep while they queue for locks.
    pub lock_beds: [Bed; 64],
    /// The heads of the hash chains of active sets' mailboxes.
    pub directory: [Chain; 512],
}

/// A piece of the arena: where it is for every PE, and where it is mapped in this one.
#[derive(Clone)]
pub(crate) struct Block {
    pub offset: u64,
    pub address: usize,
    /// A team that was being made during a repair can outlast its era.
    _window: Arc<Mapping>,
}

/// By their offsets in the file.
#[derive(Default)]
struct Windows {
    current: BTreeMap<u64, Arc<Mapping>>,
    /// With those of earlier eras that are still mapped, and that a later one may need again.
    all: BTreeMap<u64, Weak<Mapping>>,
}

struct Retired {
    block: Block,
    departures: &'static AtomicU32,
    users: u32,
}

pub(crate) struct Arena {
    process: &'static Process,
    /// Where this era's arena starts in the node's file, and where its root is mapped.
    start: AtomicU64,
    root: AtomicUsize,
    /// The size of each block that nobody has to allocate.
    fixed_size: u64,
    windows: Mutex<Windows>,
    /// Blocks that this PE allocated and has given up, by size, oldest first.
    retired: Mutex<BTreeMap<usize, VecDeque<Retired>>>,
}

impl Arena {
    /// Opens the first era's arena. Its [fixed blocks](Self::fixed_blocks) have `size` bytes.
    pub fn open(process: &'static Process, size: usize) -> Result<Self> {
        let arena = Self {
            process,
            start: 0.into(),
            root: 0.into(),
            fixed_size: size.next_multiple_of(ALIGNMENT) as u64,
            windows: Mutex::default(),
            retired: Mutex::default(),
        };
        arena.begin_era(0).map(|()| arena)
    }

    /// Moves to an empty arena. The old one stays mapped while any thread may be using it.
    pub fn begin_era(&self, era: u32) -> Result<()> {
        locked(&self.retired).clear();
        let mut windows = locked(&self.windows);
        let old = std::mem::take(&mut windows.current);
        windows.all.retain(|_, window| window.strong_count() > 0);
        self.start.store(layout::arena(era).start, Relaxed);
        drop(windows);
        let root = self
            .block(0)
            .inspect(|root| self.root.store(root.address, Relaxed));
        remains::retire(old);
        root.map(drop)
    }

    fn fixed_offset(&self, index: usize) -> u64 {
        size_of::<Root>() as u64 + index as u64 * self.fixed_size
    }

    /// The blocks that nobody has to allocate.
    pub fn fixed_blocks(&self) -> Result<[Block; FIXED_BLOCKS]> {
        let block = |index| self.block(self.fixed_offset(index));
        Ok([block(0)?, block(1)?, block(2)?])
    }

    pub fn root(&self) -> &'static Root {
        // SAFETY: the first window is only retired, and so outlives the call. A root is atomics that
        // start as zeros.
        unsafe { &*(self.root.load(Relaxed) as *const Root) }
    }

    /// Maps the block that some PE of the node allocated at `offset`.
    pub fn block(&self, offset: u64) -> Result<Block> {
        let mut windows = locked(&self.windows);
        let start = self.start.load(Relaxed) + offset / WINDOW * WINDOW;
        let window = match windows.all.get(&start).and_then(Weak::upgrade) {
            Some(window) => window,
            None => Mapping::shared(self.process.node.memory(), start, WINDOW as usize, 0)
                .map_err(Error::system("map memory for a team"))?
                .into(),
        };
        if windows.current.insert(start, window.clone()).is_none() {
            windows.all.insert(start, Arc::downgrade(&window));
        }
        Ok(Block {
            offset,
            address: window.start() + (offset % WINDOW) as usize,
            _window: window,
        })
    }

    /// Allocates `size` zeroed bytes.
    pub fn allocate(&self, size: usize) -> Result<Block> {
        if let Some(block) = self.reuse(size) {
            // SAFETY: the block is mapped and has this size, and all its users have left.
            unsafe { std::ptr::write_bytes(block.address as *mut u8, 0, size) };
            return Ok(block);
        }
        let size = size.next_multiple_of(ALIGNMENT) as u64;
        loop {
            let offset =
                self.fixed_offset(FIXED_BLOCKS) + self.root().used.fetch_add(size, Relaxed);
            if offset / WINDOW == (offset + size - 1) / WINDOW {
                return self.block(offset);
            }
        }
    }

    /// Takes back a block of `size` bytes, for reuse once `departures` has reached `users`.
    pub fn retire(&self, block: Block, size: usize, departures: &'static AtomicU32, users: u32) {
        locked(&self.retired)
            .entry(size)
            .or_default()
            .push_back(Retired {
                block,
                departures,
                users,
            });
    }

    fn reuse(&self, size: usize) -> Option<Block> {
        let mut retired = locked(&self.retired);
        let queue = retired.get_mut(&size)?;
        let ready = queue
            .iter()
            .position(|old| old.departures.load(Acquire) == old.users)?;
        Some(queue.remove(ready)?.block)
    }

    /// The mapped addresses, or none if a thread that did not survive a `fork` held the list.
    pub fn windows(&self) -> Vec<Range<usize>> {
        let Ok(windows) = self.windows.try_lock() else {
            return Vec::new();
        };
        let mapped = windows.all.values().filter_map(Weak::upgrade);
        mapped.map(|window| window.range()).collect()
    }
}
