//! Flow control between two PEs: how much may be on its way, and in what order it counts.

use crate::wire::{HEADER_LEN, MAX_HEAD_LEN};
use std::collections::BTreeMap;
use thiserror::Error;

/// What a packet or a letter costs beyond its bytes, for the receiver's bookkeeping.
const OVERHEAD: usize = 128;
const MIN_BUDGET: usize = 1 << 20;
const MIN_WINDOW: usize = 1 << 10;
const MAX_WINDOW: usize = 512 << 10;
const MIN_PACKET: usize = 512;
/// Programs favour powers of two, which would otherwise need one more packet for their heads.
const MAX_PACKET: usize = (32 << 10) + 256;

/// How one PE's buffer memory is divided. The more PEs, the smaller the shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest packet.
    pub packet: usize,
    /// The cost of the requests that one peer may have sent and not yet seen handled.
    pub window: usize,
    /// The cost of the letters that one peer may have sent and not yet seen taken.
    pub letter_window: usize,
    pub send_buffers: usize,
    pub receive_buffers: usize,
}

/// The buffer memory is too small for the job.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{pes} PEs need {needed} bytes of network buffers each, but the limit is {budget}")]
pub struct TooLittleMemory {
    pub pes: usize,
    pub needed: usize,
    pub budget: usize,
}

impl Limits {
    /// Divides `budget` bytes among `pes` peers, with packets of at most `max_packet` bytes.
    pub fn new(budget: usize, pes: usize, max_packet: usize) -> Result<Self, TooLittleMemory> {
        let needed = pes.saturating_mul(2 * MIN_WINDOW).max(MIN_BUDGET);
        if budget < needed {
            return Err(TooLittleMemory {
                pes,
                needed,
                budget,
            });
        }
        let window = (budget / 2 / pes.max(1)).min(MAX_WINDOW);
        let packet = (window / 4).min(budget / 1024).min(max_packet);
        let packet = packet.clamp(MIN_PACKET, MAX_PACKET) & !63;
        Ok(Self {
            packet,
            window,
            letter_window: window / 2,
            send_buffers: (budget / 16 / packet).min(4096),
            receive_buffers: (budget / 32 / packet).min(256),
        })
    }

    /// The longest payload of one record. Cutting there splits no aligned word.
    pub fn payload(&self) -> usize {
        (self.packet - HEADER_LEN - MAX_HEAD_LEN) & !15
    }
}

/// What a packet's body or a letter of `len` bytes takes from its window.
pub fn cost(len: usize) -> u64 {
    (len + OVERHEAD) as u64
}

/// A peer did not keep to the rules of credit.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum CreditError {
    #[error("it returned credit that was never spent")]
    NeverSpent,
    #[error("it sent more than its credit allows")]
    Overdrawn,
}

/// The sender's side of a window. Positions count from the start of the job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spending {
    spent: u64,
    returned: u64,
}

impl Spending {
    pub fn allows(&self, len: usize, window: usize) -> bool {
        self.spent - self.returned + cost(len) <= window as u64
    }

    pub fn spend(&mut self, len: usize) {
        self.spent += cost(len);
    }

    /// Undoes the spending on something that was never sent.
    pub fn refund(&mut self, len: usize) {
        self.spent = self.spent.saturating_sub(cost(len)).max(self.returned);
    }

    /// Takes in the position that a header reports.
    pub fn update(&mut self, reported: u32) -> Result<(), CreditError> {
        let returned = self.returned + u64::from(reported.wrapping_sub(self.returned as u32));
        if returned > self.spent {
            return Err(CreditError::NeverSpent);
        }
        self.returned = returned;
        Ok(())
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn returned(&self) -> u64 {
        self.returned
    }

    pub fn is_settled(&self) -> bool {
        self.spent == self.returned
    }
}

/// The receiver's side of a window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Granting {
    arrived: u64,
    released: u64,
    reported: u64,
}

impl Granting {
    pub fn arrive(&mut self, len: usize, window: usize) -> Result<(), CreditError> {
        self.arrived += cost(len);
        if self.arrived - self.reported > window as u64 {
            return Err(CreditError::Overdrawn);
        }
        Ok(())
    }

    pub fn release(&mut self, len: usize) {
        self.released += cost(len);
    }

    /// The position for the next header.
    pub fn report(&mut self) -> u32 {
        self.reported = self.released;
        self.reported as u32
    }

    pub fn has_news(&self) -> bool {
        self.released != self.reported
    }

    /// Whether so much is unreported that it deserves a packet of its own.
    pub fn is_overdue(&self, window: usize) -> bool {
        self.released - self.reported >= window as u64 / 4
    }
}

/// Restores the order of one peer's packets, since completions may come in any order.
#[derive(Debug, Default)]
pub struct Sequencer {
    next: u32,
    early: BTreeMap<u32, Vec<u8>>,
}

/// What a packet's number says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Handle it now, and then whatever [`Sequencer::next_kept`] gives.
    Now,
    /// It was kept until its turn comes.
    Kept,
    /// It has been seen before.
    Repeated,
}

impl Sequencer {
    /// Admits a packet if it is its turn and none is kept, and says whether it did.
    #[inline(always)]
    pub fn admit_next(&mut self, sequence: u32) -> bool {
        let is_next = sequence == self.next && !self.has_gap();
        self.next = self.next.wrapping_add(is_next.into());
        is_next
    }

    pub fn admit(&mut self, sequence: u32, packet: &[u8]) -> Turn {
        if sequence == self.next {
            self.next = self.next.wrapping_add(1);
            Turn::Now
        } else if (sequence.wrapping_sub(self.next) as i32) < 0
            || self.early.contains_key(&sequence)
        {
            Turn::Repeated
        } else {
            self.early.insert(sequence, packet.to_vec());
            Turn::Kept
        }
    }

    /// Forgets the kept packets, and gives them.
    pub fn take_kept(&mut self) -> impl Iterator<Item = Vec<u8>> + use<> {
        std::mem::take(&mut self.early).into_values()
    }

    pub fn next_kept(&mut self) -> Option<Vec<u8>> {
        let packet = self.early.remove(&self.next)?;
        self.next = self.next.wrapping_add(1);
        Some(packet)
    }

    /// The number of the first packet that has not had its turn.
    pub fn expected(&self) -> u32 {
        self.next
    }

    /// Whether a packet is missing that later ones wait for.
    pub fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_shares_fit_the_budget(budget in 0usize..1 << 28, pes in 1usize..50_000) {
            match Limits::new(budget, pes, usize::MAX) {
                Ok(limits) => {
                    let fixed = (limits.send_buffers + limits.receive_buffers) * limits.packet;
                    prop_assert!(fixed + pes * (limits.window + limits.letter_window) <= budget);
                    prop_assert!(limits.send_buffers >= 64 && limits.receive_buffers >= 32);
                }
                Err(error) => prop_assert!(Limits::new(error.needed, pes, usize::MAX).is_ok()),
            }
        }

        /// The receiver reports only when it must, and the positions pass 2³².
        #[test]
        fn a_sender_never_starves(pes in 1usize..32_768, lens in prop::collection::vec(0usize..1 << 15, 500)) {
            let Limits { packet, window, .. } = Limits::new(64 << 20, pes, usize::MAX).unwrap();
            let start = u64::from(u32::MAX) - 5000;
            let mut sender = Spending { spent: start, returned: start };
            let mut receiver = Granting { arrived: start, released: start, reported: start };
            for len in lens {
                prop_assert!(sender.allows(packet, window));
                sender.spend(len % packet);
                receiver.arrive(len % packet, window).unwrap();
                receiver.release(len % packet);
                if receiver.is_overdue(window) {
                    sender.update(receiver.report()).unwrap();
                }
            }
            sender.update(receiver.report()).unwrap();
            prop_assert!(sender.is_settled());
        }

        #[test]
        fn packets_come_out_once_and_in_order(order in Just((0..80u8).collect::<Vec<_>>()).prop_shuffle()) {
            let first = u32::MAX - 20;
            let mut sequencer = Sequencer { next: first, ..Default::default() };
            let mut seen = Vec::new();
            for number in order.into_iter().map(|twice| twice / 2) {
                if sequencer.admit(first.wrapping_add(number.into()), &[number]) == Turn::Now {
                    seen.push(number);
                    seen.extend(std::iter::from_fn(|| sequencer.next_kept()).flatten());
                }
            }
            prop_assert_eq!(seen, (0..40).collect::<Vec<_>>());
            prop_assert!(!sequencer.has_gap());
        }
    }

    #[test]
    fn cheating_is_noticed() {
        assert_eq!(Spending::default().update(1), Err(CreditError::NeverSpent));
        assert_eq!(
            Granting::default().arrive(1024, 1024),
            Err(CreditError::Overdrawn)
        );
    }
}
