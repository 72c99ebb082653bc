//! What the collectives that move data across nodes share. Their buffers have been checked.

use super::Spanning;
use crate::error::Result;
use crate::mailbox::Call;
use crate::space::Place;
use farside_sys::copy;

/// Up to this total, giving every member all the members' data beats a second round.
const WORTH_GATHERING: usize = 32 << 10;
/// Up to this size, the copies that put an array inside a round's message cost next to nothing.
const WORTH_ENCLOSING: usize = 8 << 10;

/// A private copy, since peers may write to symmetric memory at any time.
pub(super) unsafe fn read(from: *const u8, bytes: usize) -> Vec<u8> {
    // A round adds its call.
    let mut copied = Vec::with_capacity(bytes + size_of::<Call>());
    // SAFETY: the caller vouches for `from`, and the copy fills the length.
    unsafe {
        copy::bytes(copied.as_mut_ptr(), from, bytes);
        copied.set_len(bytes);
    }
    copied
}

impl Spanning<'_> {
    pub(super) fn is_worth_gathering(&self, bytes: usize) -> bool {
        bytes <= self.span.capacity && bytes * self.team.size() as usize <= WORTH_GATHERING
    }

    /// Whether an array goes through the nodes' mailboxes, in one round.
    pub(super) fn is_small(&self, bytes: usize) -> bool {
        bytes <= self.span.capacity.min(WORTH_ENCLOSING)
    }

    /// This PE's copy of an encoded place.
    pub(super) fn own(&self, place: u64) -> *mut u8 {
        self.runtime.space.own(Place::decode(place))
    }

    /// Completes this member's transfers, and waits until all have.
    pub(super) fn close(&self) -> Result<()> {
        self.runtime.quiet()?;
        self.meet()
    }
}
