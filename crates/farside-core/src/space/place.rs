//! Symmetric addresses, as PEs tell them to each other.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Heap,
    Globals,
    /// The same on every PE, so each reads its own.
    Constants,
    /// A replacement's stand-ins for blocks that have been freed. The offset is an address.
    Scratch,
}

/// A symmetric address, in a form that means the same on every PE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub region: Region,
    pub offset: usize,
}

impl Place {
    const REGION_SHIFT: u32 = 62;

    pub fn encode(self) -> u64 {
        (self.region as u64) << Self::REGION_SHIFT | self.offset as u64
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }

    #[inline(always)]
    pub fn decode(word: u64) -> Self {
        let region = match word >> Self::REGION_SHIFT {
            0 => Region::Heap,
            1 => Region::Globals,
            2 => Region::Constants,
            _ => Region::Scratch,
        };
        Self {
            region,
            offset: (word & ((1 << Self::REGION_SHIFT) - 1)) as usize,
        }
    }
}
