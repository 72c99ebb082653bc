//! Each PE's counter of [tickets](farside_proto::check::Ticket), on its seat.

use crate::error::Result;
use crate::process::Process;
use crate::runtime::Runtime;
use farside_net::Network;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

const DRAW: u8 = 4;
const DRAWN: u8 = 5;
const NONE: u64 = u64::MAX;

/// The answer to this PE's one open request.
static ANSWER: AtomicU64 = AtomicU64::new(NONE);

pub(crate) fn serve(network: &Network, process: &'static Process) {
    network.register(DRAW, |delivery| {
        let number = process.seat().tickets.fetch_add(1, SeqCst);
        // A first reply of this size can't be refused.
        let _ = delivery.reply(DRAWN, &number.to_le_bytes());
    });
    network.register(DRAWN, |delivery| {
        if let Ok(number) = delivery.payload.try_into() {
            ANSWER.store(u64::from_le_bytes(number), SeqCst);
        }
    });
}

/// One thread at a time.
pub(super) fn draw(runtime: &Runtime, pe: u32) -> Result<u64> {
    if let Some(seat) = runtime.process.seat_of(pe) {
        return Ok(seat.tickets.fetch_add(1, SeqCst));
    }
    ANSWER.store(NONE, SeqCst);
    crate::link::required()?.call(&runtime.waiter, |network, wait| {
        network.send_active(pe as usize, DRAW, &[], wait)?;
        network.flush();
        wait.wait(pe as usize, &mut || ANSWER.load(SeqCst) != NONE)?;
        Ok(ANSWER.load(SeqCst))
    })
}
