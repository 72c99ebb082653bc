//! Registered memory, and the transfers that use it.

use super::outbound::Outgoing;
use super::{Engine, NOBODY};
use crate::Result;
use crate::memory::HEAP;
use crate::ofi::{Access, Direction, Posted, Registration, Span};
use farside_proto::wire::{Address, Key, MAX_REGION_LEN, Request};
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

/// How many transfers may be in flight, in all and to one peer.
pub(super) const TRANSFERS: usize = 64;
const TRANSFERS_PER_PEER: usize = 8;
/// Short enough that a sign of life never queues for long behind transfers.
const MAX_TRANSFER: usize = 4 << 20;
/// The unit in which symmetric memory is registered, where that pins it.
const PINNED_PIECE: u64 = 4 << 20;
/// How many of the peers' keys are remembered.
const MAX_PEER_KEYS: usize = 1 << 14;

/// How often one transfer is started again. A peer that refuses it breaks every connection.
const RETRIES: u8 = 16;

/// A registration that counts against the limit while it lives.
pub(crate) struct Pinned {
    pub registration: Registration,
    len: usize,
    total: Rc<Cell<usize>>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.total.set(self.total.get() - self.len);
    }
}

struct Transfer {
    pe: usize,
    serial: u64,
    direction: Direction,
    local: Span,
    remote: Key,
    _pinned: Option<Pinned>,
    /// The token of the peer's registration, if that is for this transfer alone.
    lease: Option<u32>,
    retries: u8,
}

/// A region, and the offset at which a piece of it starts.
type Piece = (u8, u64);

pub(crate) struct Rdma {
    transfers: [Option<Transfer>; TRANSFERS],
    in_flight: usize,
    pub next_serial: u64,
    pieces: HashMap<Piece, Pinned>,
    /// Our registrations for single transfers of peers, by PE and token.
    leases: HashMap<(usize, u32), Pinned>,
    /// `None` where the peer refused to register the piece.
    peer_keys: HashMap<(usize, Piece), Option<Key>>,
    pinned: Rc<Cell<usize>>,
}

impl Default for Rdma {
    fn default() -> Self {
        Self {
            transfers: [const { None }; TRANSFERS],
            in_flight: 0,
            next_serial: 0,
            pieces: HashMap::new(),
            leases: HashMap::new(),
            peer_keys: HashMap::new(),
            pinned: Rc::default(),
        }
    }
}

impl Rdma {
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn has_earlier(&self, pe: usize, serial: u64) -> bool {
        self.transfers
            .iter()
            .flatten()
            .any(|transfer| transfer.pe == pe && transfer.serial < serial)
    }

    /// The transfers in flight, and their peers.
    pub(super) fn numbers(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..TRANSFERS).filter_map(|number| Some((number, self.peer_of(number)?)))
    }

    pub(super) fn peer_of(&self, number: usize) -> Option<usize> {
        self.transfers[number].as_ref().map(|transfer| transfer.pe)
    }

    /// Counts one more attempt at a transfer.
    pub(super) fn may_retry(&mut self, number: usize) -> bool {
        self.transfers[number].as_mut().is_some_and(|transfer| {
            transfer.retries += 1;
            transfer.retries <= RETRIES
        })
    }

    pub(super) fn disown(&mut self, pe: usize) {
        let transfers = self.transfers.iter_mut().flatten();
        transfers
            .filter(|transfer| transfer.pe == pe)
            .for_each(|transfer| transfer.pe = NOBODY);
    }

    /// Forgets the keys and leases of a peer.
    pub(super) fn forget(&mut self, pe: usize) {
        self.peer_keys.retain(|&(owner, _), _| owner != pe);
        self.leases.retain(|&(holder, _), _| holder != pe);
    }

    pub(super) fn end_lease(&mut self, pe: usize, token: u32) {
        self.leases.remove(&(pe, token));
    }

    /// The peers that puts are on their way to.
    pub fn put_targets(&self) -> Vec<usize> {
        let transfers = self.transfers.iter().flatten().take(self.in_flight);
        transfers
            .filter(|t| t.direction == Direction::Put && t.pe != NOBODY)
            .map(|t| t.pe)
            .collect()
    }
}

impl Engine {
    fn piece_len(&self) -> u64 {
        if self.endpoint.traits.pins {
            PINNED_PIECE
        } else {
            MAX_REGION_LEN
        }
    }

    fn piece(&self, at: Address) -> Piece {
        (at.region, at.offset - at.offset % self.piece_len())
    }

    pub fn max_transfer(&self) -> usize {
        MAX_TRANSFER.min(self.endpoint.traits.max_transfer)
    }

    /// How far `at` is into its piece, and how many bytes one transfer from there can move.
    pub fn place_in_piece(&self, at: Address) -> (u64, usize) {
        let offset = at.offset % self.piece_len();
        (
            offset,
            self.max_transfer()
                .min((self.piece_len() - offset) as usize),
        )
    }

    /// Registers memory, unless the limit or the provider forbids it.
    ///
    /// # Safety
    /// The memory must outlive the result.
    pub unsafe fn pin(&mut self, start: *mut u8, len: usize, access: Access) -> Option<Pinned> {
        let charge = if self.endpoint.traits.pins { len } else { 0 };
        let total = self.rdma.pinned.get() + charge;
        if !self.options.rdma || total > self.options.pin_limit {
            return None;
        }
        // SAFETY: Passed on from the caller.
        let registration = unsafe { self.endpoint.register(start, len, access) }.ok()?;
        self.rdma.pinned.set(total);
        Some(Pinned {
            registration,
            len: charge,
            total: self.rdma.pinned.clone(),
        })
    }

    /// Registers memory for one transfer of `pe`.
    ///
    /// # Safety
    /// The memory must outlive that transfer.
    pub(super) unsafe fn lease(
        &mut self,
        pe: usize,
        token: u32,
        start: *mut u8,
        len: usize,
        write: bool,
    ) -> Option<Key> {
        let access = if write {
            Access::RemoteReadWrite
        } else {
            Access::RemoteRead
        };
        // SAFETY: Passed on from the caller.
        let pinned = unsafe { self.pin(start, len, access) }?;
        let key = pinned.registration.key;
        self.rdma.leases.insert((pe, token), pinned);
        Some(key)
    }

    /// The key of our own piece that holds the valid address `at`.
    pub(super) fn piece_key(&mut self, at: Address) -> Option<Key> {
        let piece = self.piece(at);
        if !self.rdma.pieces.contains_key(&piece) && self.is_running() {
            let region = self.memory.mapped(at.region);
            let len = (region.len as u64 - piece.1).min(self.piece_len()) as usize;
            let access = if region.writable {
                Access::RemoteReadWrite
            } else {
                Access::RemoteRead
            };
            // SAFETY: The piece lies in a region, and those outlive the engine.
            let pinned =
                unsafe { self.pin(region.start.wrapping_add(piece.1 as usize), len, access) }?;
            self.rdma.pieces.insert(piece, pinned);
        }
        self.rdma
            .pieces
            .get(&piece)
            .map(|pinned| pinned.registration.key)
    }

    /// What `pe` said about the piece that holds `at`, if it has been asked.
    pub fn peer_key(&self, pe: usize, at: Address) -> Option<Option<Key>> {
        self.rdma.peer_keys.get(&(pe, self.piece(at))).copied()
    }

    pub fn remember_key(&mut self, pe: usize, at: Address, key: Option<Key>) {
        if self.rdma.peer_keys.len() >= MAX_PEER_KEYS {
            self.rdma.peer_keys.clear();
        }
        self.rdma.peer_keys.insert((pe, self.piece(at)), key);
    }

    /// Every PE does the same, so each knows which of its peers' keys have gone.
    pub fn set_heap_len(&mut self, len: usize) -> Result<usize> {
        let shrinks = len < self.memory.set_heap_len(len)?;
        if !self.endpoint.traits.pins {
            return Ok(len);
        }
        if shrinks {
            let stays = |&(region, start): &Piece| region != HEAP || start < len as u64;
            self.rdma.pieces.retain(|piece, _| stays(piece));
            self.rdma
                .peer_keys
                .retain(|(_, piece), key| stays(piece) && key.is_some());
        }
        Ok(len
            .next_multiple_of(PINNED_PIECE as usize)
            .min(self.memory.mapped(HEAP).len))
    }

    pub fn can_start_transfer(&self, pe: usize) -> bool {
        self.rdma.in_flight < TRANSFERS && self.peers[pe].transfers < TRANSFERS_PER_PEER
    }

    /// Starts a transfer, and returns false if the local bytes can't be registered.
    ///
    /// A private buffer is registered for one transfer only, which no `munmap` or `free` can
    /// make stale. The providers for which that is slow keep a cache and watch the address space.
    ///
    /// # Safety
    /// The local bytes stay valid until the transfer completes.
    pub unsafe fn start_transfer(
        &mut self,
        pe: usize,
        direction: Direction,
        local: *mut [u8],
        remote: Key,
        lease: Option<u32>,
    ) -> bool {
        let Some(number) = self.rdma.transfers.iter().position(Option::is_none) else {
            return false;
        };
        let mut local = Span {
            start: local.cast(),
            len: local.len(),
            descriptor: std::ptr::null_mut(),
        };
        let mut pinned = None;
        if self.endpoint.traits.needs_local_registration {
            let access = if direction == Direction::Put {
                Access::PutFrom
            } else {
                Access::GetInto
            };
            // SAFETY: The registration ends with the transfer.
            pinned = unsafe { self.pin(local.start, local.len, access) };
            let Some(pinned) = &pinned else { return false };
            local.descriptor = pinned.registration.descriptor();
        }
        let serial = self.rdma.next_serial;
        self.rdma.transfers[number] = Some(Transfer {
            pe,
            serial,
            direction,
            local,
            remote,
            _pinned: pinned,
            lease,
            retries: 0,
        });
        self.rdma.next_serial += 1;
        self.rdma.in_flight += 1;
        self.peers[pe].transfers += 1;
        self.counters.sent += 1;
        self.counters.rdma_bytes += local.len as u64;
        self.unsettled.insert(pe);
        self.enqueue(pe, Outgoing::Transfer(number));
        true
    }

    pub(super) fn post_transfer(&mut self, number: usize) -> Posted {
        let Some(Transfer {
            pe,
            direction,
            local,
            remote,
            ..
        }) = self.rdma.transfers[number]
        else {
            return Posted::Copied;
        };
        let context = self.buffer_owners.len() + number;
        // SAFETY: Promised to `start_transfer`.
        unsafe {
            self.endpoint
                .transfer(context, pe, direction, local, remote)
        }
    }

    pub(super) fn finish_transfer(&mut self, number: usize) {
        let Some(Transfer { pe, lease, .. }) = self.rdma.transfers[number].take() else {
            return;
        };
        self.rdma.in_flight -= 1;
        self.counters.handled += 1;
        if pe != NOBODY {
            self.peers[pe].transfers -= 1;
            if let Some(token) = lease {
                self.defer(pe, Request::EndLease { token });
            }
        }
    }
}
