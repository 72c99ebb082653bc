//! Copies of the packets that one peer has not confirmed.

use farside_proto::flow::cost;
use farside_proto::wire::HEADER_LEN;
use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Log {
    bytes: VecDeque<u8>,
    lens: VecDeque<usize>,
    /// The number of the oldest packet.
    first: u32,
    /// How many packets are more than a header, and what they all cost.
    with_records: usize,
    cost: u64,
    /// While packets are sent again: the next one's index and offset, and how many remain.
    repeat_index: usize,
    repeat_offset: usize,
    repeats: usize,
}

impl Log {
    pub fn next_sequence(&self) -> u32 {
        self.first.wrapping_add(self.lens.len() as u32)
    }

    pub fn packets(&self) -> usize {
        self.lens.len()
    }

    pub fn has_records(&self) -> bool {
        self.with_records > 0
    }

    #[inline(always)]
    pub fn exceeds(&self, window: usize) -> bool {
        self.cost > window as u64
    }

    #[inline(never)]
    pub fn push(&mut self, packet: &[u8]) {
        self.bytes.extend(packet);
        self.lens.push_back(packet.len());
        self.with_records += usize::from(packet.len() > HEADER_LEN);
        self.cost += cost(packet.len() - HEADER_LEN);
    }

    /// Forgets the packets before number `received`, which may be old news.
    #[inline(always)]
    pub fn confirm(&mut self, received: u32) -> Result<(), &'static str> {
        if received != self.next_sequence() {
            return self.confirm_some(received);
        }
        self.bytes.clear();
        self.lens.clear();
        (self.first, self.with_records, self.cost, self.repeats) = (received, 0, 0, 0);
        Ok(())
    }

    #[inline(never)]
    fn confirm_some(&mut self, received: u32) -> Result<(), &'static str> {
        let Ok(count @ 1..) = usize::try_from(received.wrapping_sub(self.first) as i32) else {
            return Ok(());
        };
        if count > self.lens.len() {
            return Err("a receipt for a packet that was never sent");
        }
        let mut total = 0;
        for len in self.lens.drain(..count) {
            total += len;
            self.with_records -= usize::from(len > HEADER_LEN);
            self.cost -= cost(len - HEADER_LEN);
        }
        self.bytes.drain(..total);
        self.first = received;
        if self.repeats > 0 {
            let skipped = count.saturating_sub(self.repeat_index);
            self.repeats = self.repeats.saturating_sub(skipped);
            self.repeat_index = self.repeat_index.saturating_sub(count);
            self.repeat_offset = self.repeat_offset.saturating_sub(total);
        }
        Ok(())
    }

    /// Has every packet sent again.
    pub fn rewind(&mut self) {
        (self.repeat_index, self.repeat_offset, self.repeats) = (0, 0, self.lens.len());
    }

    #[inline(always)]
    pub fn is_repeating(&self) -> bool {
        self.repeats > 0
    }

    /// Copies the next packet to repeat into `buffer`, and returns its length.
    pub fn repeat(&mut self, buffer: &mut [u8]) -> usize {
        let len = self.lens[self.repeat_index];
        let packet = self
            .bytes
            .range(self.repeat_offset..self.repeat_offset + len);
        buffer
            .iter_mut()
            .zip(packet)
            .for_each(|(to, from)| *to = *from);
        self.repeat_index += 1;
        self.repeat_offset += len;
        self.repeats -= 1;
        len
    }

    /// Gives back the memory that a burst took.
    pub fn trim(&mut self) {
        self.bytes.shrink_to_fit();
        self.lens.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// The numbers pass 2³².
        #[test]
        fn exactly_the_unconfirmed_packets_are_repeated(steps in prop::collection::vec((0..6, 0..4usize), 200)) {
            let first = u32::MAX - 9;
            let mut log = Log { first, ..Log::default() };
            let (mut sent, mut confirmed, mut due) = (Vec::new(), 0, 0..0);
            for (step, number) in steps {
                match step {
                    0 | 1 => {
                        sent.push(vec![sent.len() as u8; HEADER_LEN + number]);
                        log.push(sent.last().unwrap());
                    }
                    2 => {
                        let received = (confirmed + number).saturating_sub(1);
                        let outcome = log.confirm(first.wrapping_add(received as u32));
                        prop_assert_eq!(outcome.is_ok(), received <= sent.len());
                        confirmed = if outcome.is_ok() { confirmed.max(received) } else { confirmed };
                        due.start = due.start.max(confirmed);
                    }
                    3 => {
                        log.rewind();
                        due = confirmed..sent.len();
                    }
                    _ => if let Some(index) = due.next() {
                        let mut buffer = [0; 64];
                        let len = log.repeat(&mut buffer);
                        prop_assert_eq!(&buffer[..len], &sent[index][..]);
                    }
                }
                prop_assert_eq!(log.is_repeating(), !due.is_empty());
                prop_assert_eq!(log.has_records(), sent[confirmed..].iter().any(|p| p.len() > HEADER_LEN));
            }
        }
    }
}
