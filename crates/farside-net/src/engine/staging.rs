//! Copies of blocking puts, which let a program go on before the target has the data.
//!
//! TCP reports a put's end a round trip later, and only once the target has polled. Until then a
//! broken connection may call for the bytes again, so the program's own buffer would not be free.

use super::Engine;
use crate::Address;
use crate::memory::copy;
use crate::ofi::Direction;
use farside_proto::wire::Key;

/// How many copies may be in flight, and the share of the buffer memory that each may take. Past
/// the 256 KiB that this gives by default, a copy costs more than the wait.
const COPIES: usize = 4;
const SHARE: usize = 256;

#[derive(Default)]
pub(crate) struct Staging {
    /// The program's last operation was a large blocking put. One that waits after each would gain
    /// nothing for the copy.
    pub is_streaming: bool,
    in_flight: usize,
    spare: Vec<Vec<u8>>,
}

impl Staging {
    pub(super) fn give_back(&mut self, buffer: Vec<u8>) {
        self.in_flight -= 1;
        self.spare.push(buffer);
    }

    /// Frees the copies' memory, unless it is in use.
    pub(super) fn trim(&mut self) {
        if self.in_flight == 0 {
            self.spare = Vec::new();
        }
    }
}

impl Engine {
    /// Whether a copy is on its way to `pe`. Requests wait for it, as they would for the put itself.
    #[inline(always)]
    pub(super) fn awaits_staged(&self, pe: usize) -> bool {
        self.rdma.staging.in_flight > 0 && self.rdma.has_staged(pe)
    }

    /// Starts a put from a copy of `source`, if that pays and needs no wait.
    ///
    /// # Safety
    /// `source` is readable, and has been checked against `at`.
    pub unsafe fn stage_put(&mut self, pe: usize, at: Address, source: *const [u8]) -> bool {
        let (len, (offset, reach)) = (source.len(), self.place_in_piece(at));
        let pays = std::mem::replace(&mut self.rdma.staging.is_streaming, true)
            // A card moves bytes faster than a copy does.
            && self.endpoint.provider.is_software()
            && len <= reach.min(self.options.buffer_bytes / SHARE);
        // An endless stream of copies must not keep other threads' requests waiting.
        let is_free = self.rdma.staging.in_flight < COPIES
            && self.can_start_transfer(pe)
            && !self.has_fenced_writes(pe)
            && self.peers[pe].waiters == 0
            && self.deferred.is_empty();
        let Some(key) = self.peer_key(pe, at).flatten().filter(|_| pays && is_free) else {
            return false;
        };
        self.send_requests(pe);
        let mut buffer = self.rdma.staging.spare.pop().unwrap_or_default();
        buffer.reserve_exact(len);
        let local = std::ptr::slice_from_raw_parts_mut(buffer.as_mut_ptr(), len);
        let remote = Key {
            start: key.start.wrapping_add(offset),
            ..key
        };
        // SAFETY: The caller's source is readable, and the transfer keeps the buffer until it ends.
        let started = unsafe {
            copy(local.cast(), source.cast(), len);
            self.prepare_transfer(pe, Direction::Put, local, remote, None)
        };
        let Some(number) = started else { return false };
        self.rdma.staging.in_flight += 1;
        self.rdma.keep_with_transfer(number, buffer);
        self.enqueue(pe, super::Outgoing::Transfer(number));
        true
    }
}
