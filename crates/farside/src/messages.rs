//! A message layer for those who build runtimes, in which no send is left in doubt.
//!
//! Every action gives a [`Ticket`], which comes back from a poll exactly once: in an
//! [`Ack`](Event::Ack), or in a [`Nack`](Event::Nack) if the peer has failed first. A crash ends
//! neither the job nor a collective.
//!
//! ```
//! use farside::messages::{Event, Message, Messenger};
//!
//! let world = farside::init()?;
//! let messenger = Messenger::open(&world)?;
//! messenger.send(Message::new(7, b"hello"), (world.my_pe() + 1) % world.n_pes())?;
//! messenger.vote(&[1u32], |sum, more| sum[0] += more[0])?;
//! for _ in 0..3 {
//!     match messenger.blocking_poll()? {
//!         Event::Payload { message, .. } => assert_eq!(message.bytes, b"hello"),
//!         Event::Collective { value, dead, .. } => println!("{:?} {dead:?}", value.values::<u32>()),
//!         answer => println!("{answer:?}"),
//!     }
//! }
//! # farside::Result::Ok(())
//! ```

use crate::boundary::Call;
use crate::error::Result;
use crate::recovery::{OnCrash, set_crash_handler};
use crate::sym::SymSlice;
use crate::world::World;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_core::{Error as Status, lifecycle};
use farside_proto::messages::{self, Layer};

/// The most bytes of a short message, which travels at once.
pub const EAGER_LIMIT: usize = 8 << 10;

/// Bytes, and a number that tells the receiver what they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The program's to choose.
    pub class: u32,
    /// The payload.
    pub bytes: Vec<u8>,
}

fn values_of<T: Pod>(bytes: &[u8]) -> Vec<T> {
    let mut values = vec![T::zeroed(); bytes.len() / size_of::<T>().max(1)];
    let room: &mut [u8] = cast_slice_mut(&mut values);
    room.copy_from_slice(&bytes[..room.len()]);
    values
}

impl Message {
    /// Copies the values.
    pub fn new<T: Pod>(class: u32, values: &[T]) -> Self {
        let bytes = cast_slice(values).to_vec();
        Self { class, bytes }
    }

    /// The payload as whole values of this type.
    pub fn values<T: Pod>(&self) -> Vec<T> {
        values_of(&self.bytes)
    }
}

/// Names an action of this PE's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

/// What a poll yields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Event {
    /// A message has come from `pe`.
    Payload { pe: usize, message: Message },
    /// `pe` has the message, or was alive after the transfer or the ping.
    Ack { ticket: Ticket, pe: usize },
    /// `pe` failed before it answered. The action may have had its effect, or part of it.
    Nack { ticket: Ticket, pe: usize },
    /// Every survivor gets the same `value` and `dead`. The value holds each PE that is not among
    /// the dead once, and each that is at most once.
    Collective {
        ticket: Ticket,
        value: Message,
        dead: Vec<usize>,
    },
}

/// This PE's end of the layer. A [repair](World::repair) discards all that is under way.
#[derive(Debug)]
pub struct Messenger<'a> {
    world: &'a World,
}

impl<'a> Messenger<'a> {
    /// **Collective.** Replaces the [crash handler](set_crash_handler) by one that lets the job go on.
    #[track_caller]
    pub fn open(world: &'a World) -> Result<Self> {
        Call::to("open").run(|runtime| runtime.with_messages(|_| ()))?;
        set_crash_handler(|_| {
            // It fails only if the job is ending.
            let _ = lifecycle::active().and_then(|runtime| runtime.with_messages(|_| ()));
            OnCrash::Report
        })?;
        world.ft_barrier()?;
        Ok(Self { world })
    }

    fn start(call: Call, pe: usize, act: impl FnOnce(&mut Layer, u32) -> u64) -> Result<Ticket> {
        let ticket = call.run_on(pe, |runtime, pe| runtime.with_messages(|it| act(it, pe)));
        ticket.map(Ticket)
    }

    /// Sends a short message at once. A longer one stays here until `pe` polls, and so takes no
    /// memory of a PE that is busy.
    #[track_caller]
    pub fn send(&self, Message { class, bytes }: Message, pe: usize) -> Result<Ticket> {
        let is_eager = bytes.len() <= EAGER_LIMIT;
        Self::start(Call::to("send"), pe, |it, pe| {
            it.send(pe, class, bytes, is_eager)
        })
    }

    /// Like [`send`](Self::send), but refuses more than [`EAGER_LIMIT`] bytes.
    #[track_caller]
    pub fn send_short(&self, message: Message, pe: usize) -> Result<Ticket> {
        match message.bytes.len() {
            ..=EAGER_LIMIT => self.send(message, pe),
            len => Call::to("send_short").invalid(format!(
                "the message has {len} bytes, and a short one at most {EAGER_LIMIT}"
            )),
        }
    }

    /// Writes to `pe`'s copy of `dest`, which yields no event there.
    #[track_caller]
    pub fn rdma_put<T: Pod>(&self, dest: &SymSlice<T>, values: &[T], pe: usize) -> Result<Ticket> {
        if !self.has_failed(pe)? {
            dest.put(values, pe)?;
            self.world.quiet()?;
        }
        self.ping(pe)
    }

    /// Reads `pe`'s copy of `source`. The values count only if the ticket is acknowledged.
    #[track_caller]
    pub fn rdma_get<T: Pod>(
        &self,
        source: &SymSlice<T>,
        values: &mut [T],
        pe: usize,
    ) -> Result<Ticket> {
        if !self.has_failed(pe)? {
            source.get(values, pe)?;
        }
        self.ping(pe)
    }

    /// Asks whether `pe` is alive. It answers even while its program computes.
    #[track_caller]
    pub fn ping(&self, pe: usize) -> Result<Ticket> {
        Self::start(Call::to("ping"), pe, Layer::ping)
    }

    /// Whether this PE has heard that `pe` has crashed or plays dead.
    #[track_caller]
    pub fn has_failed(&self, pe: usize) -> Result<bool> {
        Call::to("has_failed").run_on(pe, |runtime, pe| {
            runtime.with_messages(|it| it.has_failed(pe))
        })
    }

    /// For experiments: makes this PE dead to the layer for good, while its process runs on. Its
    /// own sends end in [`Nack`](Event::Nack), and its collectives never do.
    #[track_caller]
    pub fn simulate_failure(&self) -> Result<()> {
        Call::to("simulate_failure").run(|runtime| runtime.with_messages(Layer::fail))
    }

    /// **Collective** over the survivors, and does not block. `combine` folds a later PE's values
    /// into an earlier one's. It must be associative, may run on a thread of the library, and must
    /// not call the library.
    #[track_caller]
    pub fn vote<T: Pod>(
        &self,
        values: &[T],
        combine: impl Fn(&mut Vec<T>, &[T]) + Send + 'static,
    ) -> Result<Ticket> {
        let combine = move |sum: &mut Vec<u8>, more: &[u8]| {
            let mut values = values_of(sum);
            farside_core::remains::within_call(|| combine(&mut values, &values_of(more)));
            *sum = cast_slice(&values).to_vec();
        };
        let vote = |layer: &mut Layer| layer.vote(cast_slice(values).to_vec(), Box::new(combine));
        (Call::to("vote").run(|runtime| runtime.with_messages(vote))).map(Ticket)
    }

    /// **Collective.** A [`vote`](Self::vote) element by element, for which all pass as many.
    #[track_caller]
    pub fn allreduce<T: Pod>(&self, values: &[T], operator: fn(T, T) -> T) -> Result<Ticket> {
        self.vote(values, move |sums, more| {
            assert_eq!(
                sums.len(),
                more.len(),
                "PEs pass different lengths to allreduce"
            );
            (sums.iter_mut().zip(more)).for_each(|(sum, &more)| *sum = operator(*sum, more));
        })
    }

    /// Waits for the next event.
    #[track_caller]
    pub fn blocking_poll(&self) -> Result<Event> {
        let call = Call::to("blocking_poll");
        call.check(Self::poll(call, true)?.ok_or_else(|| Status::Crashed.into()))
    }

    /// Gives the next event, if there is one.
    #[track_caller]
    pub fn nonblocking_poll(&self) -> Result<Option<Event>> {
        Self::poll(Call::to("nonblocking_poll"), false)
    }

    fn poll(call: Call, blocks: bool) -> Result<Option<Event>> {
        call.run(|runtime| {
            let number = |pe| runtime.world().number_of(pe).unwrap_or(pe) as usize;
            Ok(runtime.poll_events(blocks)?.map(|event| match event {
                messages::Event::Payload { pe, class, bytes } => Event::Payload {
                    pe: number(pe),
                    message: Message { class, bytes },
                },
                messages::Event::Ack { ticket, pe } => Event::Ack {
                    ticket: Ticket(ticket),
                    pe: number(pe),
                },
                messages::Event::Nack { ticket, pe } => Event::Nack {
                    ticket: Ticket(ticket),
                    pe: number(pe),
                },
                messages::Event::Collective {
                    ticket,
                    value,
                    dead,
                } => Event::Collective {
                    ticket: Ticket(ticket),
                    value: Message {
                        class: 0,
                        bytes: value,
                    },
                    dead: dead.into_iter().map(number).collect(),
                },
            }))
        })
    }
}
