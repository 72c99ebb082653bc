//! Private memory that a replacement gets in place of blocks that no longer exist.

use super::Space;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use farside_sys::mapping::{Mapping, page_size};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// Each block's mapping, by the address that the program has.
#[derive(Default)]
pub(super) struct Scratch(Mutex<BTreeMap<usize, Mapping>>);

impl Scratch {
    pub fn around(&self, address: usize) -> Option<Range<usize>> {
        let blocks = locked(&self.0);
        let (&start, mapping) = blocks.range(..=address).next_back()?;
        Some(start..mapping.range().end).filter(|block| block.contains(&address))
    }
}

impl Space {
    /// The memory is zero.
    pub fn add_scratch(&self, size: usize, alignment: usize) -> Result<usize> {
        let slack = if alignment > page_size() {
            alignment
        } else {
            0
        };
        let mapping = Mapping::private(size.saturating_add(slack))
            .map_err(Error::system("map scratch space"))?;
        let address = mapping.start().next_multiple_of(alignment);
        locked(&self.scratch.0).insert(address, mapping);
        Ok(address)
    }

    pub fn scratch_size(&self, address: usize) -> Option<usize> {
        self.scratch
            .around(address)
            .map(|block| block.end - address)
    }

    /// Does nothing to any other address.
    pub fn remove_scratch(&self, address: usize) {
        locked(&self.scratch.0).remove(&address);
    }
}
