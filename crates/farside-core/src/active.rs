//! Active messages: a request runs a handler on its target, which may answer with one reply.
//!
//! A PE runs its handlers one at a time, when one of its threads polls or blocks in the library, or
//! on the progress thread if it has started that. The requests from one PE to another are handled in
//! the order in which they were sent, and so are the replies. Nothing here costs anything until the
//! PE first [registers](register) a handler. A repair discards all messages on their way.
//!
//! A `pe` is a number at launch, as everywhere in the core.

mod afar;
mod context;
mod post;
mod progress;
mod record;
mod ring;
mod rings;

pub(crate) use afar::{attach, traffic};
pub(crate) use context::check_free;
pub use context::{hold_handlers, is_in_handler, release_handlers};
pub(crate) use post::{Post, current, resume, suspend};
pub use record::{MAX_ARGUMENTS, MAX_PAYLOAD, Message};

use crate::check;
use crate::error::{Error, Result};
use crate::lifecycle::{self, locked};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::wait::{Blocker, Condition};
use context::Context;
use record::Record;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Whose handlers have which numbers.
pub mod numbers {
    use std::ops::Range;

    pub(super) const PING: u16 = 1;
    pub(super) const PONG: u16 = 2;
    /// The library's own, under the GASNet surface.
    pub const GASNET_INTERNAL: Range<u16> = 16..32;
    /// A GASNet client's, which calls them by these very numbers.
    pub const GASNET: Range<u16> = 128..256;
    pub const SHMEMX: Range<u16> = 256..512;
    pub const RUST: Range<u16> = 512..1024;

    /// What the program calls the handler.
    pub(super) fn name(handler: u16) -> String {
        match handler {
            _ if SHMEMX.contains(&handler) => format!("handler {}", handler - SHMEMX.start),
            _ if RUST.contains(&handler) => format!("typed handler {}", handler - RUST.start),
            _ => format!("handler {handler}"),
        }
    }
}

/// An error that a handler returns is that of the call in which it ran.
type Handler = Box<dyn Fn(&mut Delivery) -> Result<()> + Send + Sync>;

static HANDLERS: [OnceLock<Handler>; numbers::RUST.end as usize] =
    [const { OnceLock::new() }; numbers::RUST.end as usize];
/// Whether any handler has been registered.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// Sets the handler with this [number](numbers), for good. This is local, and allowed before
/// initialization. Until a PE has any handler, messages wait for it. After that, one for a handler
/// that it lacks is an error.
pub fn register(
    number: u16,
    handler: impl Fn(&mut Delivery) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let slot = HANDLERS.get(usize::from(number));
    if slot.is_none_or(|slot| slot.set(Box::new(handler)).is_err()) {
        return Error::argument(format!("{} is registered already", numbers::name(number)));
    }
    want()
}

fn want() -> Result<()> {
    if IS_WANTED.swap(true, SeqCst) {
        return Ok(());
    }
    register(numbers::PING, |ping| {
        ping.reply(&Message::new(numbers::PONG))
    })?;
    register(numbers::PONG, |pong| {
        locked(&pong.post.pings).answered(pong.source);
        Ok(())
    })?;
    post::open_if_allowed()
}

/// The way back to a request's source.
trait Reply {
    fn send(&mut self, message: &Message) -> Result<()>;
}

enum Answer<'a> {
    Open(&'a mut dyn Reply),
    Given,
    /// The message is a reply itself.
    Impossible,
}

/// A message, as its handler sees it.
pub struct Delivery<'a> {
    post: &'a Post,
    source: u32,
    record: Record,
    answer: Answer<'a>,
}

impl Delivery<'_> {
    #[inline]
    pub fn runtime(&self) -> &'static Runtime {
        self.post.runtime
    }

    #[inline]
    pub fn source(&self) -> u32 {
        self.source
    }

    /// The message. Its payload is aligned to 16 bytes.
    #[inline]
    pub fn message(&self) -> Message<'_> {
        // SAFETY: a record stays in place until its handler returns.
        unsafe { self.record.message() }
    }

    /// The payload, for a handler that may overwrite it.
    #[inline]
    pub fn payload_pointer(&self) -> *mut u8 {
        self.record.payload()
    }

    /// Checks that [`reply`](Self::reply) is allowed now.
    #[inline]
    pub fn check_reply(&self) -> Result<()> {
        match self.answer {
            Answer::Open(_) if context::is_holding() => {
                Error::argument("a handler must release its handler-safe locks before it replies")
            }
            Answer::Open(_) => Ok(()),
            Answer::Given => Error::argument("a request's handler may reply only once"),
            Answer::Impossible => Error::argument("a reply's handler must not send anything"),
        }
    }

    /// Answers a request. Its source needs no room for this, and no other handler runs meanwhile.
    #[inline]
    pub fn reply(&mut self, message: &Message) -> Result<()> {
        self.check_reply()?;
        message.check()?;
        if self.is_checked() {
            check::before_answer();
        }
        match std::mem::replace(&mut self.answer, Answer::Given) {
            Answer::Open(way) => way.send(message),
            _ => Ok(()),
        }
    }

    /// Lower numbers are the library's own or GASNet's, which the checker does not follow.
    #[inline(always)]
    fn is_checked(&self) -> bool {
        check::is_on() && self.record.handler() >= numbers::SHMEMX.start
    }

    #[inline(always)]
    fn run(&mut self) -> Result<()> {
        let number = self.record.handler();
        match HANDLERS.get(usize::from(number)).and_then(OnceLock::get) {
            Some(handler) if self.is_checked() => check::around_handler(|| handler(self)),
            Some(handler) => handler(self),
            None => self.refuse(number),
        }
    }

    #[cold]
    fn refuse(&self, number: u16) -> Result<()> {
        Error::argument(format!(
            "PE {} sent an active message for {}, which this PE has not registered",
            self.runtime()
                .world()
                .number_of(self.source)
                .unwrap_or(self.source),
            numbers::name(number)
        ))
    }
}

/// A condition that handlers or peers make true, by way of a post.
struct Until<'a, F, B> {
    post: &'a Post,
    is_met: F,
    blocker: B,
}

impl<F: FnMut() -> bool, B: Fn() -> Blocker> Condition for Until<'_, F, B> {
    #[inline(always)]
    fn is_met(&mut self) -> bool {
        (self.is_met)()
    }

    fn blocker(&self) -> Blocker {
        (self.blocker)()
    }

    fn is_deserted(&self) -> bool {
        self.post.era != self.post.runtime.era()
    }
}

impl Runtime {
    /// Has a handler run on `pe`. The message is copied. This waits, running handlers, while `pe`
    /// has too many requests from this PE to handle. A request to a dead PE is dropped.
    #[inline]
    pub fn request(&self, pe: u32, message: &Message) -> Result<()> {
        observed!(
            Event::Send {
                pe: Some(pe),
                bytes: message.payload.len()
            },
            self.request(pe, message)
        );
        crate::tags::refuse_one_sided()?;
        message.check()?;
        Context::with(|context| {
            context.check_free("send a request")?;
            match self.post()? {
                Some(post) => post.request(context, pe, message),
                None => Ok(()),
            }
        })
    }

    /// Like [`request`](Self::request), but it never waits for `pe` or runs a handler, so the
    /// library's own handlers may call it. What finds no room is queued without limit, and leaves
    /// when this PE polls: see [`has_queued_requests`](Self::has_queued_requests).
    pub fn queue_request(&self, pe: u32, message: &Message) -> Result<()> {
        message.check()?;
        self.post()?.map_or(Ok(()), |post| post.queue(pe, message))
    }

    /// Whether anything would stay unsent if this PE stopped polling now.
    pub fn has_queued_requests(&self) -> bool {
        current().is_some_and(Post::has_queued)
    }

    /// Attends to the network, and runs the handlers of the messages that have come. Returns
    /// whether there were any.
    #[inline]
    pub fn poll_messages(&self) -> Result<bool> {
        observed!(Event::Receive { blocks: false }, self.poll_messages());
        check_free("poll")?;
        let Some(post) = self.post()? else {
            return Ok(false);
        };
        let before = post.activity();
        let handled = self.waiter.poll(&mut Until {
            post,
            is_met: || post.activity() != before,
            blocker: || Blocker::Messages("a message"),
        })?;
        if !handled && post::is_polite() {
            #[expect(
                clippy::disallowed_methods,
                reason = "the program has asked for polite polls"
            )]
            std::thread::yield_now();
        }
        Ok(handled)
    }

    /// Runs handlers until `done`. `what` completes "waits for" in the report of a deadlock.
    #[inline]
    pub fn await_messages(&self, what: &'static str, done: impl FnMut() -> bool) -> Result<()> {
        observed!(
            Event::Receive { blocks: true },
            self.await_messages(what, done)
        );
        check_free("wait")?;
        match self.post()? {
            Some(post) => self.waiter.wait(&mut Until {
                post,
                is_met: done,
                blocker: || Blocker::Messages(what),
            }),
            None => Ok(()),
        }
    }

    /// Sends the requests that are packed for other nodes now.
    pub fn flush_messages(&self) {
        crate::link::current().inspect(|link| link.network.flush());
    }

    /// Has this PE's threads that wait for messages look again.
    pub fn wake_message_waiters(&self) {
        post::wake();
    }

    /// A count that has changed once any thread of this PE has run a handler.
    #[inline]
    pub fn handler_activity(&self) -> u64 {
        current().map_or(0, Post::activity)
    }

    /// Waits until every request that this PE has sent has been handled, and its reply too.
    pub fn quiet_messages(&self) -> Result<()> {
        observed!(Event::Receive { blocks: true }, self.quiet_messages());
        check_free("wait")?;
        self.post()?.map_or(Ok(()), Post::quiet)
    }

    /// Before a checkpoint or a rollback, which no message may cross.
    pub(crate) fn complete_messages(&self) -> Result<()> {
        current().map_or(Ok(()), Post::quiet)
    }

    /// From now on, a thread of the library runs handlers too, even while the program computes.
    pub fn start_handler_thread(&self) -> Result<()> {
        want()?;
        progress::start()
    }

    /// Makes waits for messages give up the CPU at once, or spin first as they do by default.
    pub fn set_polite(&self, polite: bool) {
        post::POLITE.store(polite, Relaxed);
    }

    /// `None` while this PE catches up, and so disturbs nobody.
    #[inline(always)]
    pub(crate) fn post(&self) -> Result<Option<&'static Post>> {
        match current() {
            Some(post) => Ok(Some(post)),
            None => self.open_post(),
        }
    }

    #[cold]
    fn open_post(&self) -> Result<Option<&'static Post>> {
        lifecycle::active()?;
        want()?;
        post::open_if_allowed()?;
        match current() {
            // Another thread is in a repair.
            None if !self.is_catching_up() => Err(Error::Crashed.into()),
            post => Ok(post),
        }
    }
}
