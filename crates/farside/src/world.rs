//! Joining the job, and ending it.

use crate::boundary::Call;
use crate::error::Result;
use crate::staging;
use crate::team::Team;
use farside_core::{TEAM_SHARED, TEAM_WORLD, ending, lifecycle, profile};
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The status of a Rust program that panics.
pub(crate) const PANIC_STATUS: u8 = 101;

static EXISTS: AtomicBool = AtomicBool::new(false);

/// The team of all PEs, which also allocates symmetric memory.
///
/// It has the methods of [`Team`] and [`Context`](crate::Context). A PE has one, which threads
/// can't share: give them arrays, a [context](Team::context) or a team of their own.
pub struct World {
    team: Team,
    shared: Team,
    /// How many calls of `lend` are in progress.
    pub(crate) loans: Cell<usize>,
}

/// **Collective**, the first time. Joins the job, which is this process alone if no launcher
/// started it.
///
/// There is no call to finalize: a PE that exits with status 0 waits for the others. In a job of
/// several PEs this adds to the panic hook, so that a panic on any thread ends the job with status
/// 101. A program that catches panics can take the hook away again.
///
/// # Errors
/// If the job can't start, or this PE's [`World`] exists already.
#[track_caller]
pub fn init() -> Result<World> {
    let call = Call::to("init");
    if EXISTS.swap(true, Acquire) {
        return call.invalid("this PE has a World already: pass it on, or drop it first");
    }
    let world = World {
        team: Team::from_handle(TEAM_WORLD),
        shared: Team::from_handle(TEAM_SHARED),
        loans: Cell::new(0),
    };
    call.check(lifecycle::initialize_until_exit())?;
    call.run(staging::prepare)?;
    if world.n_pes() > 1 {
        end_job_on_panic();
    }
    Ok(world)
}

/// Unwinding could wait for threads that wait for other PEs, and a lost thread would go unnoticed.
fn end_job_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            if let Some(runtime) = lifecycle::created() {
                ending::say(format_args!("PE {} panicked", runtime.my_pe()));
            }
            global_exit(PANIC_STATUS)
        }));
    });
}

/// Ends every PE of the job with `status`, whatever they are doing. No destructors run.
pub fn global_exit(status: u8) -> ! {
    ending::global_exit(status)
}

impl World {
    /// The team of the PEs that share this one's node, and so its memory.
    pub fn shared(&self) -> &Team {
        &self.shared
    }

    /// Says whether `oshrun --profile` counts this PE's calls from now on, as it does at first.
    pub fn set_profiling(&self, is_on: bool) {
        profile::control(is_on.into());
    }
}

impl Deref for World {
    type Target = Team;

    #[inline(always)]
    fn deref(&self) -> &Team {
        &self.team
    }
}

impl Drop for World {
    fn drop(&mut self) {
        EXISTS.store(false, Release);
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("World", f)
    }
}
