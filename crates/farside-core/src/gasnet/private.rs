//! Transfers to a peer's private memory, in EVERYTHING mode.
//!
//! Between nodes the network serves them. On a node the kernel copies between the processes. Where
//! it may not, as in some containers, the target's handlers do, and so need it to poll.

use super::{Direction, Gasnet, Internal, join, split};
use crate::active::{self, Delivery, MAX_PAYLOAD};
use crate::error::{Error, Result};
use crate::link;
use crate::rma::Completion;
use farside_net::{Address, EVERYTHING};
use farside_sys::peer_memory;
use std::io::ErrorKind;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);

fn store(put: &mut Delivery) -> Result<()> {
    let message = put.message();
    let dest = join(message.arguments) as *mut u8;
    // SAFETY: the client that named the address vouches for it.
    unsafe { farside_sys::copy::bytes(dest, message.payload.as_ptr(), message.payload.len()) };
    Ok(())
}

fn load(get: &mut Delivery) -> Result<()> {
    let arguments = get.message().arguments;
    let (dest, source, len) = (split(join(arguments)), join(&arguments[2..]), arguments[4]);
    // SAFETY: the client that named the address vouches for it.
    let bytes = unsafe { std::slice::from_raw_parts(source as *const u8, len as usize) };
    get.reply(&Internal::Put.message(&dest, bytes))
}

impl Gasnet {
    pub(super) fn expose_everything(&self) -> Result<()> {
        if self.runtime.process.is_supervised() {
            peer_memory::admit_siblings();
        }
        if let Some(link) = link::current() {
            super::prepare_network(&link.network);
        }
        active::register(Internal::Put as u16, store)?;
        active::register(Internal::Get as u16, load)
    }

    /// Returns whether the network has yet to complete the transfer.
    ///
    /// # Safety
    /// `local` must be valid for `bytes` until the transfer is done with it.
    #[inline(never)]
    pub(super) unsafe fn move_private(
        &self,
        direction: Direction,
        pe: u32,
        remote: usize,
        local: *mut u8,
        bytes: usize,
        completion: Completion,
    ) -> Result<bool> {
        let runtime = self.runtime;
        if runtime.has_crashed(pe) || runtime.is_catching_up() {
            return Ok(false);
        }
        if runtime.space.is_neighbour(pe) {
            // SAFETY: passed on from the caller.
            unsafe {
                if !self.ask_kernel(direction, pe, remote, local, bytes)? {
                    self.ask_handlers(direction, pe, remote, local, bytes)?;
                }
            }
            return Ok(false);
        }
        let (pe, local) = (
            pe as usize,
            std::ptr::slice_from_raw_parts_mut(local, bytes),
        );
        let at = Address {
            region: EVERYTHING,
            offset: remote as u64,
        };
        // SAFETY: passed on from the caller.
        let outcome = crate::link::required()?.call(&runtime.waiter, |network, wait| unsafe {
            match (direction, completion) {
                (Direction::Put, Completion::OnReturn) => network.put(pe, at, local, wait),
                (Direction::Put, Completion::ByQuiet) => network.put_nbi(pe, at, local, wait),
                (Direction::Get, Completion::OnReturn) => network.get(pe, at, local, wait),
                (Direction::Get, Completion::ByQuiet) => network.get_nbi(pe, at, local, wait),
            }
        });
        match outcome {
            Err(error) if !error.is_death() => Err(error),
            _ => Ok((direction, completion) != (Direction::Get, Completion::OnReturn)),
        }
    }

    /// Returns false if the kernel refuses.
    ///
    /// # Safety
    /// `local` must be valid for `bytes`.
    pub(super) unsafe fn ask_kernel(
        &self,
        direction: Direction,
        pe: u32,
        remote: usize,
        local: *mut u8,
        bytes: usize,
    ) -> Result<bool> {
        let Some(seat) = self
            .runtime
            .process
            .seat_of(pe)
            .filter(|_| !IS_FORBIDDEN.load(Relaxed))
        else {
            return Ok(false);
        };
        // SAFETY: passed on from the caller.
        match unsafe {
            peer_memory::copy(direction, seat.process.load(Relaxed), local, remote, bytes)
        } {
            Ok(is_done) => {
                IS_FORBIDDEN.fetch_or(!is_done, Relaxed);
                Ok(is_done)
            }
            // The handlers' way waits to learn what has become of the process.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Error::argument(format!(
                "could not reach the {bytes} bytes at {remote:#x} of node {}: {error}",
                self.node_of(pe)
            )),
        }
    }

    unsafe fn ask_handlers(
        &self,
        direction: Direction,
        pe: u32,
        remote: usize,
        local: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        for done in (0..bytes).step_by(MAX_PAYLOAD) {
            let (here, len) = (local.wrapping_add(done), MAX_PAYLOAD.min(bytes - done));
            let there = split(remote + done);
            if direction == Direction::Put {
                // SAFETY: the caller vouches for `local`.
                let piece = unsafe { std::slice::from_raw_parts(here, len) };
                self.runtime
                    .request(pe, &Internal::Put.message(&there, piece))?;
            } else {
                let arguments = [split(here as usize), there, split(len)];
                self.runtime
                    .request(pe, &Internal::Get.message(arguments.as_flattened(), &[]))?;
            }
        }
        self.runtime.quiet_messages()
    }
}
