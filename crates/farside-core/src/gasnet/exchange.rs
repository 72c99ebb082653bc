//! Runs collectives, each a list of steps, over active messages.
//!
//! Handlers start each step as the one before ends, so an operation advances whenever its PE polls
//! or blocks. Short data is sent at once. Longer data is offered, and the receiver pulls it in
//! pieces once it has a place for it.

use super::steps::{Operation, Span, Step, Transfer};
use super::{Gasnet, Internal, attached, join, split};
use crate::active::{self, Delivery, MAX_PAYLOAD};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use std::collections::HashMap;
use std::sync::MutexGuard;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const LONGEST_SENT: usize = 8 << 10;

/// Whether any operation waits for a reduction function, which no handler may call.
static HAS_FOLDS: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn has_folds() -> bool {
    HAS_FOLDS.load(Relaxed)
}

/// The channel in two halves, the serial number, the phase, the sender and the receiver.
type Key = [u32; 6];

/// One side of a transfer that has begun.
struct Open {
    operation: u64,
    data: Span,
    left: usize,
}

enum Arrival<B> {
    Data(B),
    Offer(usize),
}

#[derive(Default)]
pub(super) struct Exchange {
    era: u32,
    last_number: u64,
    operations: HashMap<u64, Operation>,
    receives: HashMap<Key, Open>,
    offers: HashMap<Key, Open>,
    early: HashMap<Key, Arrival<Vec<u8>>>,
    folds: Vec<u64>,
}

pub(super) fn register_handlers() -> Result<()> {
    type Handler = fn(&mut Exchange, &Runtime, Key, &mut Delivery) -> Result<()>;
    let handlers: [(Internal, Handler); 4] = [
        (Internal::Data, Exchange::on_arrival),
        (Internal::Offer, Exchange::on_arrival),
        (Internal::Pull, Exchange::on_pull),
        (Internal::Piece, Exchange::on_piece),
    ];
    handlers.into_iter().try_for_each(|(number, handler)| {
        active::register(number as u16, move |delivery| {
            let gasnet = attached()?;
            let key = *delivery
                .message()
                .arguments
                .first_chunk()
                .expect("it has a key");
            handler(&mut gasnet.exchange(), gasnet.runtime, key, delivery)?;
            gasnet.runtime.flush_messages();
            Ok(())
        })
    })
}

fn with_number(key: Key, number: usize) -> [u32; 8] {
    let ([a, b, c, d, e, f], [g, h]) = (key, split(number));
    [a, b, c, d, e, f, g, h]
}

fn number_in(delivery: &Delivery) -> usize {
    join(&delivery.message().arguments[size_of::<Key>() / size_of::<u32>()..])
}

impl Exchange {
    fn on_arrival(&mut self, runtime: &Runtime, key: Key, delivery: &mut Delivery) -> Result<()> {
        let message = delivery.message();
        let arrival = match message.handler == Internal::Data as u16 {
            true => Arrival::Data(message.payload),
            false => Arrival::Offer(number_in(delivery)),
        };
        let Some(operation) = self.receives.get(&key).map(|open| open.operation) else {
            self.early.insert(
                key,
                match arrival {
                    Arrival::Data(bytes) => Arrival::Data(bytes.to_vec()),
                    Arrival::Offer(len) => Arrival::Offer(len),
                },
            );
            return Ok(());
        };
        match self.accept(runtime, key, delivery.source(), arrival)? {
            true => self.finish_transfer(runtime, operation),
            false => Ok(()),
        }
    }

    /// Gives an open receive what has come for it, and returns whether that was all.
    fn accept(
        &mut self,
        runtime: &Runtime,
        key: Key,
        pe: u32,
        arrival: Arrival<&[u8]>,
    ) -> Result<bool> {
        let data = self.receives[&key].data;
        match arrival {
            Arrival::Data(bytes) if bytes.len() == data.len => {
                // SAFETY: an open receive belongs to an operation that has not ended.
                unsafe { data.fill(0, bytes) };
                Ok(self.receives.remove(&key).is_some())
            }
            Arrival::Offer(len) if len == data.len => {
                for offset in (0..len).step_by(MAX_PAYLOAD) {
                    runtime.queue_request(
                        pe,
                        &Internal::Pull.message(&with_number(key, offset), &[]),
                    )?;
                }
                Ok(false)
            }
            Arrival::Data(bytes) => self.accept(runtime, key, pe, Arrival::Offer(bytes.len())),
            Arrival::Offer(len) => Error::argument(format!(
                "node {pe} sent {len} bytes in a collective in which this node expects {}: \
                 all must make the same calls in the same order",
                data.len
            )),
        }
    }

    fn on_pull(&mut self, runtime: &Runtime, key: Key, pull: &mut Delivery) -> Result<()> {
        let (Some(offer), offset) = (self.offers.get_mut(&key), number_in(pull)) else {
            return Ok(());
        };
        // SAFETY: an offer belongs to an operation that has not ended.
        let rest = unsafe { &offer.data.bytes()[offset..] };
        let piece = &rest[..rest.len().min(MAX_PAYLOAD)];
        pull.reply(&Internal::Piece.message(&with_number(key, offset), piece))?;
        let ended = Self::count(&mut self.offers, key, piece.len());
        ended.map_or(Ok(()), |operation| self.finish_transfer(runtime, operation))
    }

    fn on_piece(&mut self, runtime: &Runtime, key: Key, piece: &mut Delivery) -> Result<()> {
        let (Some(receive), bytes) = (self.receives.get(&key), piece.message().payload) else {
            return Ok(());
        };
        // SAFETY: an open receive belongs to an operation that has not ended.
        unsafe { receive.data.fill(number_in(piece), bytes) };
        let ended = Self::count(&mut self.receives, key, bytes.len());
        ended.map_or(Ok(()), |operation| self.finish_transfer(runtime, operation))
    }

    /// Notes that `bytes` have moved, and gives the operation if they were the transfer's last.
    fn count(transfers: &mut HashMap<Key, Open>, key: Key, bytes: usize) -> Option<u64> {
        let open = transfers.get_mut(&key)?;
        open.left -= bytes;
        (open.left == 0)
            .then(|| transfers.remove(&key))?
            .map(|open| open.operation)
    }

    fn finish_transfer(&mut self, runtime: &Runtime, number: u64) -> Result<()> {
        let Some(mut operation) = self.operations.remove(&number) else {
            return Ok(());
        };
        operation.open -= 1;
        self.advance(runtime, number, operation)
    }

    /// Takes steps until one has to wait, and then keeps the operation.
    fn advance(&mut self, runtime: &Runtime, number: u64, mut operation: Operation) -> Result<()> {
        while operation.open == 0 {
            match operation.steps.pop_front() {
                None => return Ok(()),
                Some(Step::Transfers(transfers)) => {
                    for transfer in transfers {
                        let begun = self.begin(runtime, number, &operation, transfer);
                        operation.open +=
                            usize::from(!begun.inspect_err(|_| self.abandon(number))?);
                    }
                }
                // SAFETY: the operation may use its spans.
                Some(Step::Copy { to, from }) => unsafe { to.fill(0, from.bytes()) },
                Some(Step::Merge(merge, words)) => {
                    let [first, second] = words.map(|word| word as *mut u64);
                    // SAFETY: likewise for its words.
                    unsafe { first.write(merge(first.read(), second.read())) };
                }
                Some(fold @ Step::Fold { .. }) => {
                    operation.steps.push_front(fold);
                    operation.open = 1;
                    self.folds.push(number);
                    HAS_FOLDS.store(true, Relaxed);
                }
            }
        }
        self.operations.insert(number, operation);
        Ok(())
    }

    /// Returns whether the transfer is over already.
    fn begin(
        &mut self,
        runtime: &Runtime,
        number: u64,
        operation: &Operation,
        transfer: Transfer,
    ) -> Result<bool> {
        let Transfer {
            is_send,
            phase,
            rank,
            pe,
            data,
        } = transfer;
        let ([low, high], me) = (split(operation.channel as usize), operation.rank);
        let open = Open {
            operation: number,
            data,
            left: data.len,
        };
        if !is_send {
            let key = [low, high, operation.serial, phase, rank, me];
            self.receives.insert(key, open);
            return match self.early.remove(&key) {
                Some(Arrival::Data(bytes)) => self.accept(runtime, key, pe, Arrival::Data(&bytes)),
                Some(Arrival::Offer(len)) => self.accept(runtime, key, pe, Arrival::Offer(len)),
                None => Ok(false),
            };
        }
        let key = [low, high, operation.serial, phase, me, rank];
        if data.len
            <= if operation.is_throttled {
                0
            } else {
                LONGEST_SENT
            }
        {
            // SAFETY: the operation may use its spans.
            runtime.queue_request(pe, &Internal::Data.message(&key, unsafe { data.bytes() }))?;
            return Ok(true);
        }
        self.offers.insert(key, open);
        runtime.queue_request(
            pe,
            &Internal::Offer.message(&with_number(key, data.len), &[]),
        )?;
        Ok(false)
    }

    /// Keeps late messages away from the buffers of an operation that will never end.
    fn abandon(&mut self, number: u64) {
        self.receives.retain(|_, open| open.operation != number);
        self.offers.retain(|_, open| open.operation != number);
        self.operations.remove(&number);
    }
}

impl Gasnet {
    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        let (mut exchange, era) = (locked(&self.exchange), self.runtime.era());
        if exchange.era != era {
            *exchange = Exchange {
                era,
                last_number: exchange.last_number,
                ..Exchange::default()
            };
        }
        exchange
    }

    /// Starts an operation, and gives its handle, which is never zero.
    ///
    /// # Safety
    /// What the steps refer to must stay valid until the operation has ended or been interrupted.
    pub(super) unsafe fn start(&self, operation: Operation) -> Result<u64> {
        let mut exchange = self.exchange();
        exchange.last_number += 1;
        let number = exchange.last_number;
        if !self.runtime.is_catching_up() {
            exchange.advance(self.runtime, number, operation)?;
            self.runtime.flush_messages();
        }
        Ok(number)
    }

    #[inline(always)]
    pub(super) fn run_folds(&self) -> Result<()> {
        if has_folds() {
            self.run_due_folds()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn run_due_folds(&self) -> Result<()> {
        loop {
            let mut exchange = self.exchange();
            let Some(number) = exchange.folds.pop() else {
                HAS_FOLDS.store(false, Relaxed);
                self.runtime.flush_messages();
                return Ok(());
            };
            let operation = exchange.operations.get_mut(&number);
            let Some((
                Some(Step::Fold {
                    fold,
                    result,
                    left,
                    right,
                }),
                scratch,
            )) = operation.map(|operation| {
                (
                    operation.steps.pop_front(),
                    std::mem::take(&mut operation.scratch),
                )
            })
            else {
                continue;
            };
            drop(exchange);
            // SAFETY: the spans are in the scratch space, which is this thread's for now.
            unsafe { fold.apply(result.start, left.start, right.start) };
            let mut exchange = self.exchange();
            if let Some(operation) = exchange.operations.get_mut(&number) {
                operation.scratch = scratch;
            }
            exchange.finish_transfer(self.runtime, number)?;
            drop(exchange);
            self.runtime.wake_message_waiters();
        }
    }

    /// Whether the operation has ended, and needs no more of this PE. That needs its requests to
    /// have left, which the caller may know already.
    pub fn has_ended(&self, operation: u64, has_waited: bool) -> bool {
        !self.exchange().operations.contains_key(&operation)
            && (has_waited || !self.runtime.has_queued_requests())
    }

    /// Waits until any of the operations has ended.
    pub fn await_any(&self, operations: &[u64]) -> Result<()> {
        let has_any_ended = || {
            operations
                .iter()
                .any(|&operation| self.has_ended(operation, false))
        };
        let outcome = (|| loop {
            let what = "the other nodes to call the same collective or barrier";
            self.runtime
                .await_messages(what, || has_any_ended() || has_folds())?;
            self.run_folds()?;
            if has_any_ended() {
                return Ok(());
            }
        })();
        outcome.inspect_err(|_| self.abandon_all())
    }

    /// After a crash, when the client may free any buffer.
    pub fn abandon_all(&self) {
        let mut exchange = self.exchange();
        for number in Vec::from_iter(exchange.operations.keys().copied()) {
            exchange.abandon(number);
        }
    }
}
