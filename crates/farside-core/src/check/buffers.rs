//! Notices that the buffer of a non-blocking operation has changed, in a program whose stores are
//! not seen, by a checksum at each end.

use super::plain;
use crate::handles::Handle;
use farside_proto::check::{Extent, PRIVATE};
use farside_sys::peer_memory::{self, Direction};
use std::ops::Range;

/// Later ones go unwatched until some complete.
const MOST_WATCHED: usize = 1 << 16;

pub(super) struct Buffer {
    pub addresses: Range<usize>,
    pub extent: Extent,
    pub site: u32,
    pub context: Handle,
    pub pe: u32,
}

/// Those of the pending operations, each with its checksum.
#[derive(Default)]
pub(super) struct Buffers(Vec<(Buffer, Option<u32>)>);

/// The kernel does the reading, since the program may have unmapped the memory.
fn checksum(addresses: &Range<usize>) -> Option<u32> {
    let mut piece = vec![0; addresses.len().min(64 << 10)];
    addresses
        .clone()
        .step_by(piece.len().max(1))
        .try_fold(0, |sum, start| {
            let len = piece.len().min(addresses.end - start);
            // SAFETY: the piece has room for that many bytes.
            let copied = unsafe {
                peer_memory::copy(
                    Direction::Get,
                    std::process::id(),
                    piece.as_mut_ptr(),
                    start,
                    len,
                )
            };
            copied
                .ok()?
                .then(|| crc32c::crc32c_append(sum, &piece[..len]))
        })
}

impl Buffers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The buffer must hold what it should still hold at the end.
    pub fn watch(&mut self, buffer: Buffer) {
        if self.0.len() < MOST_WATCHED {
            if buffer.extent.start >= PRIVATE {
                plain::watch_private(buffer.addresses.clone());
            }
            let sum = checksum(&buffer.addresses);
            self.0.push((buffer, sum));
        }
    }

    /// Forgets those that a quiet completes, and gives the site and extent of each that has changed.
    pub fn complete(&mut self, context: Option<Handle>, pes: Option<&[u32]>) -> Vec<(u32, Extent)> {
        if self.is_empty() {
            return Vec::new();
        }
        let completed = self.0.extract_if(.., |(buffer, _)| {
            context.is_none_or(|context| context == buffer.context)
                && pes.is_none_or(|pes| pes.contains(&buffer.pe))
        });
        let changed = completed.filter(|(buffer, sum)| checksum(&buffer.addresses) != *sum);
        let changed = changed
            .map(|(buffer, _)| (buffer.site, buffer.extent))
            .collect();
        if self.is_empty() {
            plain::unwatch_private();
        }
        changed
    }
}
