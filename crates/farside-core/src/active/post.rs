//! One PE's active messages for as long as its era and its network last.

use super::afar::{self, Afar};
use super::context::Context;
use super::record::{Message, Record};
use super::rings::{Desk, Rings};
use super::{Answer, Delivery, IS_WANTED, Until, numbers};
use crate::error::Result;
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use crate::wait::{Bed, Blocker, Condition};
use crate::{ending, recovery, remains};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex, TryLockError};

/// A PE that only sends looks for messages once in this many requests to a neighbour.
const REQUESTS_PER_LOOK: u64 = 32;
const ELSEWHERE: u16 = u16::MAX;

pub(super) static POLITE: AtomicBool = AtomicBool::new(false);

/// Null until there is a handler, and while suspended. A post is only ever retired, since another
/// thread may still be looking at it.
static CURRENT: AtomicPtr<Post> = AtomicPtr::new(std::ptr::null_mut());
static STATE: Mutex<State> = Mutex::new(State {
    runtime: None,
    last: None,
});

struct State {
    /// `None` while suspended.
    runtime: Option<&'static Runtime>,
    /// The rings outlast a finalization, since a neighbour may not have reached it yet.
    last: Option<(Arc<Post>, Option<Desk>)>,
}

/// How many pings each PE has yet to answer.
#[derive(Default)]
pub(super) struct Pings(BTreeMap<u32, u32>);

impl Pings {
    pub fn answered(&mut self, pe: u32) {
        self.0.entry(pe).and_modify(|open| *open -= 1);
    }
}

pub(crate) struct Post {
    pub(super) runtime: &'static Runtime,
    pub era: u32,
    seats: Box<[u16]>,
    rings: Arc<Rings>,
    afar: Option<Arc<Afar>>,
    /// Its holder runs the handlers. It is empty once the post is suspended.
    desk: Mutex<Option<(Desk, Vec<u32>)>>,
    /// Odd while handlers are running, and changed whenever they have or messages have moved.
    activity: AtomicU64,
    pub(super) pings: Mutex<Pings>,
}

#[inline(always)]
pub(crate) fn current() -> Option<&'static Post> {
    // SAFETY: the pointer is null or points at a post that is only retired, and so outlives the call.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

pub(super) fn is_polite() -> bool {
    POLITE.load(Relaxed)
}

pub(super) fn wake() {
    if let Some(post) = current() {
        post.bed().wake();
    }
}

/// Lets messages flow, in the runtime's present era and over its present network.
pub(crate) fn resume(runtime: &'static Runtime) -> Result<()> {
    locked(&STATE).runtime = Some(runtime);
    open_if_allowed()
}

/// Stops all handlers, before a repair or before the network closes.
pub(crate) fn suspend() {
    let mut state = locked(&STATE);
    state.runtime = None;
    if !CURRENT.swap(std::ptr::null_mut(), AcqRel).is_null()
        && let Some((post, desk)) = &mut state.last
    {
        *desk = locked(&post.desk).take().map(|(desk, _)| desk);
    }
}

pub(super) fn open_if_allowed() -> Result<()> {
    let mut state = locked(&STATE);
    let is_due = IS_WANTED.load(SeqCst) && current().is_none();
    let Some(runtime) = state
        .runtime
        .filter(|runtime| is_due && !runtime.is_catching_up())
    else {
        return Ok(());
    };
    let (process, era) = (runtime.process, runtime.era());
    let last = state.last.take();
    last.iter()
        .for_each(|(post, _)| remains::retire(post.clone()));
    let (rings, desk) = match last {
        Some((last, Some(desk))) if last.era == era => (last.rings.clone(), desk),
        last => {
            last.inspect(|(last, _)| last.rings.discard());
            let (rings, desk) = Rings::map(process, era)?;
            (Arc::new(rings), desk)
        }
    };
    let mut seats = vec![ELSEWHERE; process.pes as usize];
    for (index, seat) in (0..).zip(process.node.seats()) {
        seats[seat.pe.load(Relaxed) as usize] = index;
    }
    let post = Arc::new(Post {
        runtime,
        era,
        seats: seats.into(),
        rings,
        afar: afar::newest(),
        desk: Mutex::new(Some((desk, Vec::new()))),
        activity: AtomicU64::new(0),
        pings: Mutex::default(),
    });
    CURRENT.store(Arc::as_ptr(&post).cast_mut(), Release);
    state.last = Some((post, None));
    Ok(())
}

/// One thread's turn at running handlers.
pub(super) struct Turn<'a> {
    pub post: &'a Post,
    pub context: &'a Context,
    is_active: bool,
}

impl Turn<'_> {
    #[inline(always)]
    pub fn note_activity(&mut self) {
        if !std::mem::replace(&mut self.is_active, true) {
            self.post.count_activity();
        }
    }

    #[inline(always)]
    pub fn deliver(&mut self, source: u32, record: Record, answer: Answer) -> Result<()> {
        self.note_activity();
        let answer = match answer {
            Answer::Open(way) => Answer::Open(way),
            _ => Answer::Impossible,
        };
        let mut delivery = Delivery {
            post: self.post,
            source,
            record,
            answer,
        };
        delivery.run()
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_active {
            self.post.count_activity();
            // Other threads may wait for what the handlers did.
            self.post.bed().wake();
        }
    }
}

impl Post {
    /// Where this PE's threads sleep until a message comes, or room for one.
    #[inline(always)]
    pub fn bed(&self) -> &'static Bed {
        self.rings.bed()
    }

    #[inline(always)]
    pub fn activity(&self) -> u64 {
        self.activity.load(Acquire)
    }

    #[inline(always)]
    fn count_activity(&self) {
        self.activity
            .store(self.activity.load(Relaxed) + 1, Release);
    }

    pub fn has_queued(&self) -> bool {
        self.rings.has_queued() || self.afar.as_deref().is_some_and(Afar::has_queued)
    }

    /// The addresses of the rings.
    pub fn window(&self) -> std::ops::Range<usize> {
        self.rings.range()
    }

    pub(super) fn is_dead(&self, pe: u32) -> bool {
        self.runtime.has_crashed(pe)
    }

    /// `pe`'s place on this node.
    #[inline(always)]
    pub fn seat(&self, pe: u32) -> Option<usize> {
        let seat = self.seats[pe as usize];
        (seat != ELSEWHERE).then_some(seat.into())
    }

    /// A word that the PE in `seat` shows its neighbours in a round. It starts as zero in each era,
    /// and rounds alternate between two.
    #[inline(always)]
    pub fn word(&self, seat: usize, round: u32) -> &'static AtomicU64 {
        self.rings.word(seat, round)
    }

    #[inline(always)]
    pub fn wake_seat(&self, seat: usize) {
        self.rings.wake(seat);
    }

    /// Runs the handlers of what has come, unless this thread may not or another is at it. Returns
    /// whether it did anything.
    #[inline(always)]
    pub fn serve(&self) -> Result<bool> {
        if self.has_work() {
            self.take_turn()
        } else {
            Ok(false)
        }
    }

    #[inline(always)]
    pub(super) fn has_work(&self) -> bool {
        self.rings.has_work() || self.afar.as_deref().is_some_and(Afar::has_work)
    }

    #[inline(never)]
    fn take_turn(&self) -> Result<bool> {
        Context::with(|context| {
            if !context.is_free() {
                return Ok(false);
            }
            let mut desk = match self.desk.try_lock() {
                Ok(desk) => desk,
                Err(TryLockError::Poisoned(desk)) => desk.into_inner(),
                Err(TryLockError::WouldBlock) => return Ok(false),
            };
            let Some((desk, pes)) = &mut *desk else {
                return Ok(false);
            };
            let mut turn = Turn {
                post: self,
                context,
                is_active: false,
            };
            context.run_handlers(|| {
                self.rings.serve(&mut turn, desk)?;
                if let Some(afar) = self.afar.as_deref().filter(|afar| afar.has_work()) {
                    afar.serve(&mut turn, pes)?;
                }
                Ok(turn.is_active)
            })
        })
    }

    /// Spins until the condition is met, and returns true, or until no message has come for `spins`
    /// looks.
    #[inline(always)]
    #[expect(
        clippy::disallowed_methods,
        reason = "this is the wait loop's first stage"
    )]
    pub fn spin(&self, spins: u32, condition: &mut (impl Condition + ?Sized)) -> Result<bool> {
        let spins = if is_polite() { spins.min(1) } else { spins };
        let mut left = spins;
        while left != 0 {
            if condition.is_met() {
                return Ok(true);
            }
            // A stream of messages must not keep the thread from learning of a crash.
            if self.serve()? && !recovery::is_troubled() && !ending::has_begun() {
                left = spins;
            } else {
                left -= 1;
                std::hint::spin_loop();
            }
        }
        Ok(false)
    }

    /// A handler may wait only for the network, which needs no other handler to run.
    #[inline(always)]
    pub fn check_wait(&self, condition: &dyn Condition) -> Result<()> {
        if super::is_in_handler() && !matches!(condition.blocker(), Blocker::Network(_)) {
            return super::check_free("wait");
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn request(&self, context: &Context, pe: u32, message: &Message) -> Result<()> {
        let Some(seat) = self.seat(pe) else {
            return self.request_afar(pe, *message);
        };
        match self.rings.try_request(context, seat, message) {
            // GASNet's clients count on a request to their own node needing no poll.
            Some(count)
                if count.is_multiple_of(REQUESTS_PER_LOOK) || pe == self.runtime.identity() =>
            {
                self.look()
            }
            Some(_) => Ok(()),
            None => self.request_patiently(context, pe, seat, *message),
        }
    }

    #[inline(never)]
    fn look(&self) -> Result<()> {
        self.serve().map(drop)
    }

    #[cold]
    fn request_patiently(
        &self,
        context: &Context,
        pe: u32,
        seat: usize,
        message: Message,
    ) -> Result<()> {
        self.await_receiver(pe, || self.rings.offer(context, seat, &message, false))?;
        self.await_receiver(pe, || self.rings.is_flushed(context, seat))?;
        self.look()
    }

    #[inline(never)]
    fn request_afar(&self, pe: u32, message: Message) -> Result<()> {
        let Some(afar) = &self.afar else {
            return Ok(());
        };
        let mut accepted = afar.offer(pe, &message, false);
        if matches!(accepted, Ok(false)) {
            self.await_receiver(pe, || {
                accepted = afar.offer(pe, &message, false);
                !matches!(accepted, Ok(false))
            })?;
        }
        accepted?;
        afar.await_requests(self, pe)?;
        self.serve().map(drop)
    }

    fn await_receiver(&self, pe: u32, mut done: impl FnMut() -> bool) -> Result<()> {
        let mut condition = Until {
            post: self,
            is_met: || done() || self.is_dead(pe),
            blocker: || Blocker::Receiver(pe),
        };
        self.runtime.waiter.wait(&mut condition)
    }

    pub(super) fn queue(&self, pe: u32, message: &Message) -> Result<()> {
        match (self.seat(pe), &self.afar) {
            (Some(seat), _) => {
                _ = Context::with(|context| self.rings.offer(context, seat, message, true))
            }
            (None, Some(afar)) => _ = afar.offer(pe, message, true)?,
            (None, None) => {}
        }
        Ok(())
    }

    /// Messages keep their order, so the answer to a ping comes after all earlier replies.
    pub(super) fn quiet(&self) -> Result<()> {
        let ping = Message::new(numbers::PING);
        let mut pings = locked(&self.pings);
        let mut pes = Context::with(|context| self.rings.ping(context, &ping));
        if let Some(afar) = &self.afar {
            pes.extend(afar.ping(&ping)?);
        }
        for pe in pes {
            *pings.0.entry(pe).or_default() += 1;
        }
        drop(pings);
        let awaited = Cell::new(0);
        let is_quiet = || {
            let pings = &mut locked(&self.pings).0;
            while let Some(first) = pings.first_entry() {
                if *first.get() != 0 && !self.is_dead(*first.key()) {
                    awaited.set(*first.key());
                    return false;
                }
                first.remove();
            }
            true
        };
        let mut condition = Until {
            post: self,
            is_met: is_quiet,
            blocker: || Blocker::Receiver(awaited.get()),
        };
        self.runtime.waiter.wait(&mut condition)
    }
}
