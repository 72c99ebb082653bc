//! The one event hook, through which the checker, the profiler or chaos sees the program's calls.
//!
//! Under a tool the inline table stays empty and [`lifecycle`](crate::lifecycle) takes its slow path,
//! which notes where each call comes from. Without one, an operation pays for one test of a flag.

mod event;
mod site;

pub(crate) use event::{Blocks, Collective, Event, Fetched, Gathering};
pub use site::Origin;
pub(crate) use site::Site;

use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::objects::DEFAULT_CONTEXT;
use crate::runtime::Runtime;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Carries out the operation, and gives its result as [`Event`] describes. It works only once.
pub(crate) type Perform<'a> = &'a mut dyn FnMut() -> Result<u64>;

pub(crate) trait Tool: Sync {
    /// Runs in place of the operation. Whatever the runtime is asked to do meanwhile on this thread
    /// raises no event. An operation that is not performed gives zero.
    fn around(
        &self,
        runtime: &'static Runtime,
        call: Call,
        event: &Event,
        perform: Perform,
    ) -> Result<()>;
}

/// The program's call of which an event is part.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub site: &'static Site,
    pub context: Handle,
    /// The `pSync` array of a collective over an active set, and the width of its elements.
    pub sync: Option<(usize, usize)>,
}

static IS_ON: AtomicBool = AtomicBool::new(false);
static TOOL: OnceLock<(&'static dyn Tool, &'static Runtime)> = OnceLock::new();

thread_local! {
    /// The thread's latest call. The library's own threads never have one.
    static CALL: Cell<Option<Call>> = const { Cell::new(None) };
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Starts the tool that the launcher asks for, if any, at the first initialization.
pub(crate) fn start(runtime: &'static Runtime) -> Result<()> {
    let Some(choice) = farside_sys::settings::TOOL.text().filter(|_| !is_on()) else {
        return Ok(());
    };
    let tool: &'static dyn Tool = match choice.as_str() {
        "check" => crate::check::start(runtime)?,
        "profile" => crate::profile::start(runtime)?,
        chaos if chaos.starts_with("chaos:") => {
            crate::chaos::start(runtime, &chaos["chaos:".len()..])?
        }
        _ => return Error::argument(format!("this library has no tool called {choice:?}")),
    };
    let _ = TOOL.set((tool, runtime));
    IS_ON.store(true, Relaxed);
    Ok(())
}

#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Notes the start of a call. Without an origin, it counts as more of the thread's last one.
pub(crate) fn enter(origin: Option<Origin>) {
    let last = CALL.get();
    let site = origin.map(Site::of).or(last.map(|call| call.site));
    CALL.set(site.map(|site| Call {
        site,
        context: DEFAULT_CONTEXT,
        sync: last.and_then(|call| call.sync),
    }));
}

/// Says that the call under way is on `context`, which the operations themselves have no use for.
#[inline(always)]
pub fn on_context(context: Handle) {
    if is_on() {
        amend(|call| call.context = context);
    }
}

/// Gives the `pSync` of the thread's next event, which a later call of the same routine raises.
#[inline(always)]
pub fn with_sync(array: usize, width: usize) {
    if is_on() {
        amend(|call| call.sync = Some((array, width)));
    }
}

#[cold]
#[inline(never)]
fn amend(change: impl FnOnce(&mut Call)) {
    if let Some(mut call) = CALL.get() {
        change(&mut call);
        CALL.set(Some(call));
    }
}

/// Whether an operation is the program's own, and no part of another.
#[cold]
#[inline(never)]
pub(crate) fn is_outermost() -> bool {
    !IS_INSIDE.get() && CALL.get().is_some()
}

/// Runs `body` so that it raises no events.
pub(crate) fn unobserved<T>(body: impl FnOnce() -> T) -> T {
    let was_inside = IS_INSIDE.replace(true);
    let outcome = body();
    IS_INSIDE.set(was_inside);
    outcome
}

/// Runs a callback so that its calls raise events, and leaves the call around it as it was.
pub(crate) fn as_the_programs<T>(callback: impl FnOnce() -> T) -> T {
    let (call, was_inside) = (CALL.take(), IS_INSIDE.replace(false));
    let outcome = callback();
    CALL.set(call);
    IS_INSIDE.set(was_inside);
    outcome
}

/// What an operation gives.
pub(crate) trait Outcome {
    const NONE: Self;
    fn code(&self) -> u64 {
        0
    }
}

impl Outcome for () {
    const NONE: Self = ();
}

impl<const N: usize> Outcome for [Handle; N] {
    const NONE: Self = [0; N];
}

macro_rules! numbers {
    ($($type:ty = $none:expr),*) => {
        $(impl Outcome for $type {
            const NONE: Self = $none;
            fn code(&self) -> u64 {
                *self as u64
            }
        })*
    };
}

numbers!(bool = false, u32 = 0, u64 = 0, usize = 0);

#[cold]
#[inline(never)]
pub(crate) fn raise<T: Outcome>(event: Event, operation: impl FnOnce() -> Result<T>) -> Result<T> {
    let (mut operation, mut outcome) = (Some(operation), T::NONE);
    dispatch(&event, &mut || {
        if let Some(operation) = operation.take() {
            outcome = operation()?;
        }
        Ok(outcome.code())
    })?;
    Ok(outcome)
}

fn dispatch(event: &Event, perform: Perform) -> Result<()> {
    let call = CALL.get();
    CALL.set(call.map(|call| Call { sync: None, ..call }));
    unobserved(|| match TOOL.get().zip(call) {
        Some((&(tool, runtime), call)) => tool.around(runtime, call, event, perform),
        None => perform().map(drop),
    })
}

/// Starts an operation. Under a tool, it raises `$event` and returns what `$again`, a call of the
/// same operation, gives. The arguments are moved so that the usual path keeps them in registers.
macro_rules! observed {
    ($event:expr, $again:expr) => {
        if $crate::observe::is_on() && $crate::observe::is_outermost() {
            #[allow(unused_imports, reason = "each event needs only some")]
            use $crate::observe::{Blocks, Collective, Event, Fetched, Gathering};
            return $crate::observe::raise($event, move || $again);
        }
    };
}
pub(crate) use observed;
