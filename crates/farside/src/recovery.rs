//! Crashes, and the repairs that let a job go on.

use crate::boundary::Call;
use crate::context::{Context, narrow};
use crate::error::Result;
use crate::world::{World, global_exit};
use crate::{heap, loan};
use farside_core::Runtime;
use farside_core::recovery::{self, Event};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

static IS_PENDING: AtomicBool = AtomicBool::new(false);

/// What a [crash handler](set_crash_handler) decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCrash {
    /// End the job with this status.
    Abort(u8),
    /// Make every blocking call fail with [`Crashed`](crate::ErrorKind::Crashed) until the repair.
    Break,
    /// Carry on. A call that waits for a dead PE then ends the job.
    Report,
}

/// What a [repair](World::repair) does about the dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    /// Renumber the survivors, in order.
    Shrink,
    /// Keep the numbers. Operations on the dead do nothing, and collectives leave them out.
    Blank,
    /// Start new processes under the old numbers.
    Replace,
}

/// Keeps this crate's view of crashes in step with the core's.
pub(crate) fn observe() {
    static OBSERVER: Once = Once::new();
    OBSERVER.call_once(|| {
        recovery::observe(|event| match event {
            Event::Interrupted => IS_PENDING.store(true, SeqCst),
            Event::Repaired => {
                IS_PENDING.store(false, SeqCst);
                loan::INTERRUPTED.store(false, Relaxed);
            }
        });
    });
}

/// Has `handler` called, on a thread of the library, with the numbers of the PEs in each crash.
///
/// It may come before [`init`](crate::init). With no handler, a crash outside
/// [`run_resilient`](World::run_resilient) ends the job. The handler should not communicate.
///
/// ```
/// use farside::{OnCrash, Repair, op::Sum};
///
/// farside::set_crash_handler(|_| OnCrash::Break)?;
/// let world = farside::init()?;
/// let survivors = loop {
///     let count = world.reduce_value(1, Sum);
///     // A crash may have failed the call on only some PEs, but this gives all the same answer.
///     if world.ft_barrier()? == 0 {
///         break count?;
///     }
///     world.repair(Repair::Shrink)?;
/// };
/// assert_eq!(survivors, world.n_pes());
/// # farside::Result::Ok(())
/// ```
#[track_caller]
pub fn set_crash_handler(
    handler: impl Fn(&[usize]) -> OnCrash + Send + Sync + 'static,
) -> Result<()> {
    observe();
    let handler = move |pes: &[u32]| {
        let decision = handler(&Vec::from_iter(pes.iter().map(|&pe| pe as usize)));
        IS_PENDING.store(true, SeqCst);
        match decision {
            OnCrash::Abort(status) => global_exit(status),
            OnCrash::Break => recovery::break_waits(),
            OnCrash::Report => {}
        }
    };
    Call::to("set_crash_handler").check(recovery::set_handler(Some(Box::new(handler))))
}

/// Takes the crash handler away.
#[track_caller]
pub fn clear_crash_handler() -> Result<()> {
    Call::to("clear_crash_handler").check(recovery::set_handler(None))
}

/// Whether this PE has heard of a crash that is not yet repaired. A long computation can poll it.
pub fn is_crash_pending() -> bool {
    IS_PENDING.load(SeqCst)
}

/// 1 in the process that first ran as this PE, 2 in its replacement, and so on.
pub fn incarnation() -> usize {
    recovery::incarnation() as usize
}

impl Context {
    /// Whether the team's PE `number` has crashed and has not been replaced.
    #[track_caller]
    pub fn has_crashed(&self, number: usize) -> Result<bool> {
        let ask = |runtime: &Runtime| {
            let pe = self.core(runtime)?.check_number("pe", narrow(number))?;
            Ok(runtime.has_crashed(pe))
        };
        Call::to("has_crashed").check(farside_core::lifecycle::active().and_then(ask))
    }
}

/// # Crashes
impl World {
    /// **Collective** over the survivors. A barrier that no crash interrupts, except to leave the
    /// body of a resilient run. It gives each the same number of crashed PEs not yet repaired.
    #[track_caller]
    pub fn ft_barrier(&self) -> Result<usize> {
        let call = Call::to("ft_barrier");
        self.check_no_loan(call)?;
        Ok(self.collective(call, |runtime, _| runtime.ft_barrier())? as usize)
    }

    /// **Collective** over the survivors. Completes or discards all traffic, frees the locks of the
    /// dead, and makes all teams usable again. Further crashes meanwhile are repaired too.
    ///
    /// A replacement starts at `main`, and joins by calling this with [`Repair::Replace`]. Until
    /// then it is catching up: its allocations give it the survivors' arrays, its collectives
    /// return what they did the first time, and its remote writes are dropped.
    #[track_caller]
    pub fn repair(&self, repair: Repair) -> Result<()> {
        let call = Call::to("repair");
        self.check_no_loan(call)?;
        let repair = match repair {
            Repair::Shrink => recovery::Repair::Shrink,
            Repair::Blank => recovery::Repair::Blank,
            Repair::Replace => recovery::Repair::Replace,
        };
        self.check_collective(call)?;
        call.run(|runtime| {
            // SAFETY: this crate keeps only handles, and marks the calls that run the program's functions.
            let outcome = unsafe { runtime.repair(repair) };
            heap::reconcile(call, runtime);
            outcome
        })
    }
}
