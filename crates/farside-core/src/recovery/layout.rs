//! What a checkpoint saves besides the program's memory.

use super::resilient::History;
use crate::error::{Error, Result};
use crate::heap::TeamBlocks;
use crate::lifecycle::locked;
use crate::objects::Entry;
use crate::runtime::Runtime;
use farside_proto::repair::HeapRecords;
use serde::{Deserialize, Serialize};
use std::sync::atomic::Ordering::SeqCst;

/// Only the run that saved it reads it, so its form is free to change.
#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    heap: HeapRecords,
    team_blocks: TeamBlocks,
    objects: Vec<Entry>,
    /// The locks in use, whose words the protected memory may hold.
    locks: Vec<u64>,
    pub runs: History,
}

/// How many blocks, teams and contexts a PE has created.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Marks {
    allocations: u64,
    objects: [u32; 2],
}

impl Layout {
    pub fn decode(saved: &[u8]) -> Result<Self> {
        postcard::from_bytes(saved).map_err(Error::damaged)
    }
}

impl Runtime {
    /// Between two barriers.
    pub(crate) fn save_layout(&self) -> Vec<u8> {
        let layout = Layout {
            heap: self.heap_records().expect("vectors take any records"),
            team_blocks: self.team_blocks(),
            objects: self.object_entries(),
            locks: self.locks_in_use(),
            runs: locked(&self.recovery.runs).history.clone(),
        };
        postcard::to_stdvec(&layout).expect("vectors take any records")
    }

    /// Between two barriers: returns allocations and teams to the `saved` ones, if there are any.
    pub(crate) fn restore_layout(&self, saved: Option<&[u8]>) -> Result<()> {
        saved.map_or(Ok(()), |saved| {
            let rollbacks = self.recovery.rollbacks.fetch_add(1, SeqCst) + 1;
            self.adopt_layout(Layout::decode(saved)?, rollbacks)
        })
    }

    /// For a local checkpoint. As at any rollback but an era's first, teams that exist stay.
    pub(crate) fn restore_own_layout(&self, saved: &[u8]) -> Result<()> {
        self.adopt_layout(Layout::decode(saved)?, 2)
    }

    pub(super) fn adopt_layout(&self, layout: Layout, rollbacks: u32) -> Result<()> {
        self.adopt_heap_records(Some(&layout.heap))?;
        self.set_team_blocks(layout.team_blocks)?;
        self.restore_objects(layout.objects, rollbacks)
    }

    /// Between the same barriers, once the data is back, and after `release_held_locks`.
    pub(crate) fn free_all_locks(&self, saved: Option<&[u8]>) -> Result<()> {
        saved.map_or(Ok(()), |saved| {
            self.reset_locks(Some(Layout::decode(saved)?.locks))
        })
    }

    pub(super) fn marks(&self) -> Marks {
        Marks {
            allocations: locked(&self.heap).allocations(),
            objects: self.objects.created(),
        }
    }

    /// For a replacement, which does not repeat the creations up to `marks`.
    pub(super) fn skip_to(&self, marks: Marks) {
        locked(&self.heap).skip_to(marks.allocations);
        self.objects.skip_to(marks.objects);
    }
}
