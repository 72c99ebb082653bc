//! `oshrun --chaos`: holds operations back and reorders them, as far as OpenSHMEM allows.
//!
//! Each operation that may be incomplete on return gets a [`Fate`]. It leaves at once, or stays in
//! the [`Backlog`] until a call must complete it or its time is up. A courier thread sees to the
//! latter, so progress needs no further call.

mod backlog;
mod fate;
mod parcel;

use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::lifecycle::locked;
use crate::objects::DEFAULT_CONTEXT;
use crate::observe::{self, Call, Collective, Event, Perform, Tool};
use crate::runtime::Runtime;
use crate::{active, ending, recovery, tags};
use backlog::{Backlog, Entry, Stream};
use farside_sys::threads::spawn_helper;
use fate::{Fate, Fates, Hold};
use parcel::Parcel;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// With more than this held back, the older half leaves.
const MOST_OPERATIONS: usize = 512;
const MOST_BYTES: usize = 16 << 20;
/// Long enough for a PE that naps in a wait to wake, and to use data that has yet to come.
const PAUSE: Duration = Duration::from_millis(2);

static CHAOS: OnceLock<Chaos> = OnceLock::new();

thread_local! {
    /// Set while this thread has the state locked.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

struct Chaos {
    runtime: &'static Runtime,
    state: Mutex<State>,
    bell: Condvar,
    /// Whether anything is held back, or being delivered.
    is_holding: AtomicBool,
}

struct State {
    fates: Fates,
    backlog: Backlog<Held>,
    bytes: usize,
    /// Operations with a lower number have been overtaken by something that other PEs can see.
    overtaken_below: u64,
    /// The PEs whose memory the program can store to, which no fence can hold back.
    exposed: BTreeSet<u32>,
    /// When the courier will next look.
    alarm: Option<Instant>,
}

struct Held {
    parcel: Parcel,
    fate: Fate,
    due: Instant,
    routine: &'static str,
}

pub(crate) fn start(runtime: &'static Runtime, seed: &str) -> Result<&'static dyn Tool> {
    let Ok(seed) = seed.parse() else {
        return Error::argument(format!(
            "the seed of --chaos is {seed:?}, but must be a whole number from 0 to {}",
            u64::MAX
        ));
    };
    let chaos = CHAOS.get_or_init(|| Chaos {
        runtime,
        state: Mutex::new(State {
            fates: Fates::new(seed, runtime.identity()),
            backlog: Backlog::default(),
            bytes: 0,
            overtaken_below: 0,
            exposed: BTreeSet::from([runtime.identity()]),
            alarm: None,
        }),
        bell: Condvar::new(),
        is_holding: AtomicBool::new(false),
    });
    spawn_helper("chaos", || chaos.run_courier()).map_err(Error::system("start a thread"))?;
    Ok(chaos)
}

/// Whether this PE has yet to deliver something, so that no wait can be called a deadlock.
pub(crate) fn is_holding() -> bool {
    CHAOS.get().is_some_and(|it| it.is_holding.load(SeqCst))
}

/// Delivers everything, before an exit, a rollback or a repair.
pub(crate) fn deliver_all() -> Result<()> {
    outside_events(|chaos, state| chaos.deliver(state, |_| true))
}

/// The program is getting a pointer into the memory of `pe`. Fences order its stores too.
#[inline]
pub(crate) fn expose(pe: u32) {
    if observe::is_on() {
        let outcome = outside_events(|chaos, state| {
            state.exposed.insert(pe);
            chaos.deliver(state, |entry| entry.stream.pe == pe && entry.is_fenced())
        });
        outcome.unwrap_or_else(|error| ending::fail("shmem_ptr", &error));
    }
}

/// Does nothing without chaos, in a signal handler that has interrupted it, or in the crash handler,
/// for whose return a delivery to a dead PE waits.
fn outside_events(body: impl FnOnce(&Chaos, &mut State) -> Result<()>) -> Result<()> {
    match CHAOS
        .get()
        .filter(|_| !IS_BUSY.get() && !recovery::is_listener())
    {
        Some(chaos) => observe::unobserved(|| chaos.with_state(|state| body(chaos, state))),
        None => Ok(()),
    }
}

impl Tool for Chaos {
    fn around(&self, _: &Runtime, call: Call, event: &Event, perform: Perform) -> Result<()> {
        // After a crash the program may leave the frames that hold its buffers at any call.
        let is_taken = if recovery::is_troubled() || tags::is_logging() {
            deliver_all().map(|()| false)?
        } else {
            self.with_state(|state| self.take(state, call, event))?
        };
        if is_taken {
            Ok(())
        } else {
            perform().map(drop)
        }
    }
}

impl Chaos {
    fn with_state<T>(&self, body: impl FnOnce(&mut State) -> T) -> T {
        // A handler that ran during a delivery could come back for the lock.
        active::hold_handlers();
        IS_BUSY.set(true);
        let outcome = body(&mut locked(&self.state));
        IS_BUSY.set(false);
        active::release_handlers();
        outcome
    }

    /// Takes the operation over and says so, or else delivers what must come before it.
    fn take(&self, state: &mut State, call: Call, event: &Event) -> Result<bool> {
        let context = call.context;
        if let Some((pe, parcels)) = Parcel::pack(self.runtime, event) {
            for parcel in parcels {
                self.accept(state, call, Stream { context, pe }, parcel)?;
            }
            return Ok(true);
        }
        let towards = |pes: Option<&[u32]>, stream: Stream| {
            stream.context == context && pes.is_none_or(|pes| pes.contains(&stream.pe))
        };
        match *event {
            Event::Fence(pes) => {
                state.backlog.fence(|stream| towards(pes, stream));
                // Stores, and the operations of handlers, don't pass through here.
                let (exposed, has_handlers) = (state.exposed.clone(), active::current().is_some());
                self.deliver(state, |entry| {
                    entry.is_fenced() && (has_handlers || exposed.contains(&entry.stream.pe))
                })
            }
            Event::Quiet(pes) => self.deliver(state, |entry| towards(pes, entry.stream)),
            // An atomic whose result is wanted now, or a faulty or empty operation.
            Event::Put { pe, .. } | Event::Atomic { pe, .. } => {
                let stream = Stream { context, pe };
                self.deliver(state, |entry| entry.stream == stream && entry.is_fenced())?;
                state.overtake();
                Ok(())
            }
            Event::Get { .. } => Ok(()),
            // What the program waits for may be the answer to what is held.
            Event::Wait { .. }
            | Event::Watch { .. }
            | Event::Lock { .. }
            | Event::Receive { .. } => {
                self.deliver(state, |entry| entry.item.fate.hold != Hold::Stubborn)
            }
            _ => {
                let completed = completed_by(event);
                self.deliver(state, |entry| completed(entry.stream.context))?;
                state.overtake();
                Ok(())
            }
        }
        .map(|()| false)
    }

    fn accept(
        &self,
        state: &mut State,
        call: Call,
        stream: Stream,
        mut parcel: Parcel,
    ) -> Result<()> {
        let fate = state.fates.next(call.site.number);
        let (due, is_ordered) = (Instant::now() + fate.delay, parcel.is_ordered());
        // SAFETY: the call is under way.
        let stays = fate.hold != Hold::None && unsafe { parcel.detach() };
        state.bytes += parcel.copied_bytes();
        let held = Held {
            parcel,
            fate,
            due,
            routine: call.site.routine,
        };
        self.is_holding.store(true, SeqCst);
        let number = state.backlog.push(stream, is_ordered, fate.rank, held);
        if !stays {
            return self.deliver(state, |entry| entry.number == number);
        }
        while state.backlog.len() > MOST_OPERATIONS || state.bytes > MOST_BYTES {
            let middle = state.backlog.middle();
            self.deliver(state, |entry| entry.number <= middle)?;
        }
        if state.alarm.is_none_or(|alarm| due < alarm) {
            state.alarm = Some(due);
            self.bell.notify_one();
        }
        Ok(())
    }

    fn deliver(&self, state: &mut State, chosen: impl Fn(&Entry<Held>) -> bool) -> Result<()> {
        self.deliver_naming(state, chosen)
            .map_err(|(_, error)| error)
    }

    /// Delivers the `chosen` operations, and those that fences put before them. Gives the first
    /// failure, with the routine that had started the operation.
    fn deliver_naming(
        &self,
        state: &mut State,
        chosen: impl Fn(&Entry<Held>) -> bool,
    ) -> std::result::Result<(), (&'static str, Box<Error>)> {
        let (mut outcome, mut has_paused) = (Ok(()), false);
        for entry in state.backlog.take(chosen) {
            let (held, pe) = (&entry.item, entry.stream.pe);
            let is_overtaken = entry.number < state.overtaken_below;
            if is_overtaken && held.fate.hold > Hold::Brief && !has_paused {
                #[expect(
                    clippy::disallowed_methods,
                    reason = "the delay is the fault that chaos injects"
                )]
                std::thread::sleep(PAUSE.min(held.due.saturating_duration_since(Instant::now())));
                has_paused = true;
            }
            state.bytes -= held.parcel.copied_bytes();
            // SAFETY: the program lends its buffers until a call that completes the operation, and
            // every such call comes here first.
            let mut sent = unsafe { held.parcel.send(self.runtime, pe) };
            // The network has seen the program's fence, but not this operation before it.
            if entry.is_fenced() {
                sent = sent.and_then(|()| self.runtime.fence_pe(pe));
            }
            if let (Err(error), Ok(())) = (sent, &outcome)
                && !error.is_death()
            {
                outcome = Err((held.routine, error));
            }
            state.overtaken_below = state.overtaken_below.max(entry.number);
        }
        self.is_holding.store(state.backlog.len() != 0, SeqCst);
        outcome
    }

    fn run_courier(&self) {
        active::hold_handlers();
        IS_BUSY.set(true);
        let mut state = locked(&self.state);
        while !ending::has_begun() {
            let now = Instant::now();
            let outcome = self.deliver_naming(&mut state, |entry| entry.item.due <= now);
            if let Err((routine, error)) = outcome
                && !ending::has_begun()
            {
                drop(state);
                ending::fail(routine, &error);
            }
            state.alarm = state.backlog.items().map(|held| held.due).min();
            let rest = state.alarm.map_or(Duration::MAX, |alarm| {
                alarm.saturating_duration_since(Instant::now())
            });
            // SAFETY: the backlog refers to nothing of the era.
            let rested =
                unsafe { crate::remains::while_resting(|| self.bell.wait_timeout(state, rest)) };
            state = rested.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl State {
    fn overtake(&mut self) {
        self.overtaken_below = self.backlog.next_number();
    }
}

/// Says of each context whether a collective, or another such call, completes its operations.
fn completed_by(event: &Event) -> fn(Handle) -> bool {
    use Collective::{Allocate, Barrier, Free, FullBarrier, Reallocate};
    match event {
        Event::Collective(_, Allocate { bytes: 0 } | Free { block: 0 }) => |_| false,
        // Nothing may land in memory that has gone back to the system.
        Event::Collective(_, FullBarrier | Free { .. } | Reallocate { .. })
        | Event::QuietEverything => |_| true,
        Event::Collective(_, Barrier | Allocate { .. })
        | Event::Unlock { .. }
        | Event::Start {
            completes: true, ..
        } => |context| context == DEFAULT_CONTEXT,
        _ => |_| false,
    }
}
