//! Access to the whole of a peer's address space, for GASNet's `EVERYTHING` segment.

use crate::ofi::Direction;
use crate::{Address, Network, Result, Wait};
use farside_proto::wire::{Key, Request};

impl Network {
    /// Makes all of this process's memory the region [`EVERYTHING`](crate::EVERYTHING), in which
    /// an offset is a virtual address. A PE calls it before it uses that region of a peer, and
    /// before a peer uses its own.
    ///
    /// # Safety
    /// Nothing is checked any more: peers must name only memory that allows their access.
    pub unsafe fn expose_everything(&self) {
        self.lock().memory.expose_everything();
    }

    /// Starts a transfer under a registration that `pe` makes for it alone, and that no `munmap`
    /// can therefore make stale. Returns false if either side can't register the bytes.
    pub(crate) unsafe fn start_leased_transfer(
        &self,
        pe: usize,
        direction: Direction,
        at: Address,
        local: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<bool> {
        let token = self.lock().token();
        let request = Request::Lease {
            at,
            len: local.len() as u32,
            write: direction == Direction::Put,
            token,
        };
        let started =
            self.ask(pe, request, wait, |_| Ok(()))
                .and_then(|key| match Key::decode(key) {
                    // SAFETY: Passed on from the caller.
                    Some(key) => unsafe {
                        self.start_transfer(pe, direction, local, key, Some(token), wait)
                    },
                    None => Ok(false),
                });
        if started != Ok(true) {
            self.lock().defer(pe, Request::EndLease { token });
        }
        started
    }
}
