//! Active messages with typed handlers.

use crate::boundary::Call;
use crate::error::Result;
use crate::op::Max;
use crate::world::World;
use farside_core::active::{self, Delivery, Message, numbers};
use farside_proto::digest::digest;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

static NEXT: AtomicU16 = AtomicU16::new(numbers::RUST.start);

/// What a message carries: a [`Pod`](crate::Pod) value or a slice of them, of at most 32 KiB and aligned to at
/// most 16 bytes.
pub trait Payload: private::Bytes {}

impl<T: private::Bytes + ?Sized> Payload for T {}

mod private {
    use bytemuck::Pod;

    pub trait Bytes: 'static {
        fn bytes(&self) -> &[u8];
        fn from_bytes(bytes: &[u8]) -> Option<&Self>;
    }

    impl<T: Pod> Bytes for T {
        fn bytes(&self) -> &[u8] {
            bytemuck::bytes_of(self)
        }

        fn from_bytes(bytes: &[u8]) -> Option<&T> {
            const {
                assert!(
                    align_of::<T>() <= 16,
                    "a payload is aligned to 16 bytes only"
                )
            };
            bytemuck::try_from_bytes(bytes).ok()
        }
    }

    impl<T: Pod> Bytes for [T] {
        fn bytes(&self) -> &[u8] {
            bytemuck::cast_slice(self)
        }

        fn from_bytes(bytes: &[u8]) -> Option<&[T]> {
            const {
                assert!(
                    align_of::<T>() <= 16,
                    "a payload is aligned to 16 bytes only"
                )
            };
            bytemuck::try_cast_slice(bytes).ok()
        }
    }
}

/// Sends requests to a function that every PE has [registered](World::handler). Any thread may use
/// it. It borrows the world, so no handler can hold one:
///
/// ```compile_fail,E0597
/// # let world = farside::init().unwrap();
/// let first = world.handler(|_, _: &u8| Ok(())).unwrap();
/// world.handler(move |_, value: &u8| first.request(value, 0)).unwrap();
/// ```
///
/// It takes only its own type:
///
/// ```compile_fail,E0308
/// # let world = farside::init().unwrap();
/// let handler = world.handler(|_, _: &u8| Ok(())).unwrap();
/// handler.request(&1.5f64, 0).unwrap();
/// ```
pub struct Handler<'w, T: ?Sized> {
    number: u16,
    marker: Marker<'w, T>,
}

/// Ties a handler to its world, and to the type of its messages.
type Marker<'w, T> = PhantomData<(&'w (), fn(&T))>;

/// Names a function that every PE has [registered](World::reply_handler) for replies.
pub struct ReplyHandler<T: ?Sized> {
    number: u16,
    marker: PhantomData<fn(&T)>,
}

/// A request that is being handled. Replying uses it up:
///
/// ```compile_fail,E0382
/// # let world = farside::init().unwrap();
/// let back = world.reply_handler(|_, _: &u8| ()).unwrap();
/// world.handler(move |request, value: &u8| {
///     request.reply(back, value)?;
///     request.reply(back, value)
/// }).unwrap();
/// ```
///
/// It can't outlive its handler:
///
/// ```compile_fail,E0521
/// # let world = farside::init().unwrap();
/// fn keep<T: 'static>(_: T) {}
/// world.handler(|request, _: &u8| Ok(keep(request))).unwrap();
/// ```
pub struct Incoming<'a, 'd>(&'a mut Delivery<'d>);

fn message<T: Payload + ?Sized>(number: u16, value: &T) -> Message<'_> {
    Message {
        payload: value.bytes(),
        ..Message::new(number)
    }
}

fn source(delivery: &Delivery) -> usize {
    let number = delivery.runtime().world().number_of(delivery.source());
    number.expect("a repair discards the messages of the PEs that it removes") as usize
}

impl<T: Payload + ?Sized> Handler<'_, T> {
    /// Has the handler run on `pe` with a copy of `value`. This waits, and runs this PE's handlers,
    /// while `pe` has too many of its requests to handle.
    ///
    /// # Errors
    /// If there is no such PE, or the value is too large.
    #[inline]
    #[track_caller]
    pub fn request(&self, value: &T, pe: usize) -> Result<()> {
        Call::to("request").run_on(pe, |runtime, pe| {
            runtime.request(pe, &message(self.number, value))
        })
    }
}

impl Incoming<'_, '_> {
    /// The PE that sent it.
    pub fn source(&self) -> usize {
        source(self.0)
    }

    /// Has `handler` run on the source with a copy of `value`.
    ///
    /// # Errors
    /// If the value is too large.
    #[inline]
    #[track_caller]
    pub fn reply<T: Payload + ?Sized>(self, handler: ReplyHandler<T>, value: &T) -> Result<()> {
        Call::to("reply").check(self.0.reply(&message(handler.number, value)))
    }
}

/// Active messages. A PE runs its handlers one at a time, inside any of its calls that waits or
/// polls. So make no such call while you hold a mutex that a handler locks.
impl World {
    /// **Collective.** Registers a function for requests, for good. An error that it returns ends
    /// the job. There is room for 512 handlers of both kinds together.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    /// static SUM: AtomicU64 = AtomicU64::new(0);
    ///
    /// let world = farside::init()?;
    /// let add = world.reply_handler(|_, sum: &u64| _ = SUM.fetch_add(*sum, Relaxed))?;
    /// let total = world.handler(move |request, terms: &[u64]| request.reply(add, &terms.iter().sum()))?;
    ///
    /// total.request(&[1, 2, 3], (world.my_pe() + 1) % world.n_pes())?;
    /// world.quiet_messages()?;
    /// assert_eq!(SUM.load(Relaxed), 6);
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn handler<T: Payload + ?Sized>(
        &self,
        function: impl Fn(Incoming, &T) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Handler<'_, T>> {
        let call = Call::to("handler");
        let run =
            move |delivery: &mut Delivery, value: &T| match function(Incoming(delivery), value) {
                Err(error) if error.kind() != crate::ErrorKind::Crashed => {
                    call.fail(format!("the function failed: {error}"))
                }
                _ => {}
            };
        Ok(Handler {
            number: self.register(call, true, run)?,
            marker: PhantomData,
        })
    }

    /// **Collective.** Registers a function for replies, for good. It gets the PE that replied, and
    /// nothing with which to send.
    #[track_caller]
    pub fn reply_handler<T: Payload + ?Sized>(
        &self,
        function: impl Fn(usize, &T) + Send + Sync + 'static,
    ) -> Result<ReplyHandler<T>> {
        let run = move |delivery: &mut Delivery, value: &T| function(source(delivery), value);
        Ok(ReplyHandler {
            number: self.register(Call::to("reply_handler"), false, run)?,
            marker: PhantomData,
        })
    }

    #[track_caller]
    fn register<T: Payload + ?Sized>(
        &self,
        call: Call,
        is_for_requests: bool,
        run: impl Fn(&mut Delivery, &T) + Send + Sync + 'static,
    ) -> Result<u16> {
        let number = NEXT.load(Relaxed);
        if number == numbers::RUST.end {
            return call.invalid(format!(
                "there are {} handlers already",
                numbers::RUST.len()
            ));
        }
        NEXT.store(number + 1, Relaxed);
        call.check(active::register(number, move |delivery| {
            let (start, len) = (delivery.payload_pointer(), delivery.message().payload.len());
            // SAFETY: the payload stays in place until the handler returns, and a reply leaves it alone.
            match T::from_bytes(unsafe { std::slice::from_raw_parts(start, len) }) {
                Some(value) => run(delivery, value),
                None => call.fail(format!(
                    "PE {} sent {len} bytes, which are not of this handler's type",
                    source(delivery)
                )),
            }
            Ok(())
        }))?;
        let mine = digest((std::any::type_name::<T>(), is_for_requests, number));
        if self.reduce_value(mine, Max)? != mine {
            call.fail("the PEs register handlers of different types here");
        }
        Ok(number)
    }

    /// Runs the handlers of the messages that have come, and says whether there were any.
    #[track_caller]
    pub fn poll_messages(&self) -> Result<bool> {
        Call::to("poll_messages").run(|runtime| runtime.poll_messages())
    }

    /// Runs handlers until `is_done`.
    #[track_caller]
    pub fn handle_until(&self, is_done: impl FnMut() -> bool) -> Result<()> {
        let what = "a handler to make the condition true";
        let call = Call::to("handle_until");
        farside_core::remains::within_call(|| {
            call.run(|runtime| runtime.await_messages(what, is_done))
        })
    }

    /// Waits until this PE's requests have been handled, and their replies too.
    #[track_caller]
    pub fn quiet_messages(&self) -> Result<()> {
        Call::to("quiet_messages").run(|runtime| runtime.quiet_messages())
    }

    /// From now on, a thread of the library runs this PE's handlers too, even while it computes.
    #[track_caller]
    pub fn start_progress_thread(&self) -> Result<()> {
        Call::to("start_progress_thread").run(|runtime| runtime.start_handler_thread())
    }
}

macro_rules! name {
    ($name:ident $(<$lifetime:lifetime>)?) => {
        impl<T: ?Sized> Copy for $name<$($lifetime,)? T> {}

        impl<T: ?Sized> Clone for $name<$($lifetime,)? T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: ?Sized> fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), std::any::type_name::<T>())
            }
        }
    };
}

name!(Handler<'_>);
name!(ReplyHandler);

impl fmt::Debug for Incoming<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request from PE {}", self.source())
    }
}
