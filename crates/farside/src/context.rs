//! A team's numbering and the ordering of operations, for any thread.

use crate::boundary::Call;
use crate::direct;
use crate::error::Result;
use farside_core::{Error as Status, Handle, Runtime, TEAM_SHARED, TEAM_WORLD, lifecycle};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::fence;

/// The part of a [`Team`](crate::Team) that threads may share and clone: its numbering, and the
/// ordering of puts and atomics.
///
/// All of a PE's contexts share one stream of operations, so a fence or quiet covers them all.
///
/// ```
/// # let world = farside::init()?;
/// let hits = world.alloc_var(0u64)?;
/// let context = world.context();
/// std::thread::scope(|threads| {
///     for _ in 0..4 {
///         threads.spawn(|| {
///             hits.atomic_add(1, context.pe(0))?;
///             context.quiet()
///         });
///     }
/// });
/// world.barrier()?;
/// assert_eq!(hits.get(0)?, 4 * world.n_pes() as u64);
/// # farside::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Context {
    handle: Handle,
    _membership: Option<Arc<Membership>>,
}

/// Leaves a team once neither it nor any of its contexts is left.
struct Membership(Handle);

impl Drop for Membership {
    fn drop(&mut self) {
        if let Ok(runtime) = lifecycle::active() {
            // SAFETY: only the team and its contexts use the handle. A failure here is a crash or
            // the job's end, which the next call reports.
            let _ = unsafe { runtime.destroy_team(self.0) };
        }
    }
}

impl Context {
    pub(crate) fn from_handle(handle: Handle) -> Self {
        let is_created = !matches!(handle, TEAM_WORLD | TEAM_SHARED);
        Self {
            handle,
            _membership: is_created.then(|| Arc::new(Membership(handle))),
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&self) -> Handle {
        self.handle
    }

    #[inline(always)]
    pub(crate) fn core<'r>(
        &'r self,
        runtime: &'r Runtime,
    ) -> farside_core::Result<&'r farside_core::Team> {
        match runtime.team(self.handle)? {
            Some(team) => Ok(team),
            None => Status::argument("the team is not valid"),
        }
    }

    /// The core's team, for a question that stays answerable while the job ends.
    #[inline]
    #[track_caller]
    fn members(&self) -> &farside_core::Team {
        let runtime = lifecycle::created().expect("a context comes from init");
        self.core(runtime)
            .expect("a rollback has undone the creation of this team")
    }

    /// This PE's number in the team.
    #[inline]
    #[track_caller]
    pub fn my_pe(&self) -> usize {
        self.members().my_pe() as usize
    }

    /// The number of PEs in the team.
    #[inline]
    #[track_caller]
    pub fn n_pes(&self) -> usize {
        self.members().n_pes() as usize
    }

    /// The world's number for the team's PE `number`, which is what puts, gets and atomics take.
    ///
    /// # Panics
    /// If the team has no such PE.
    #[track_caller]
    pub fn pe(&self, number: usize) -> usize {
        match self.translate(number, &Self::from_handle(TEAM_WORLD)) {
            Some(pe) => pe,
            None => panic!("there is no PE {number} in a team of {}", self.n_pes()),
        }
    }

    /// The number in `other` of this team's PE `number`, if both have it.
    #[track_caller]
    pub fn translate(&self, number: usize, other: &Context) -> Option<usize> {
        let pe = self.members().pe_at(number.try_into().ok()?)?;
        Some(other.members().number_of(pe)? as usize)
    }

    /// Orders this PE's earlier puts and atomics before its later ones to the same PE.
    #[inline(always)]
    #[track_caller]
    pub fn fence(&self) -> Result<()> {
        if direct::only_stores() {
            fence(Release);
            return Ok(());
        }
        direct::rejoin(order(Call::to("fence"), Runtime::fence))
    }

    /// Waits until all of this PE's puts and atomics so far have taken effect.
    #[inline(always)]
    #[track_caller]
    pub fn quiet(&self) -> Result<()> {
        if direct::only_stores() {
            fence(SeqCst);
            return Ok(());
        }
        direct::rejoin(order(Call::to("quiet"), Runtime::quiet))
    }

    /// Like [`quiet`](Self::quiet), for operations on these PEs of the team only.
    #[track_caller]
    pub fn quiet_pes(&self, numbers: &[usize]) -> Result<()> {
        Call::to("quiet_pes").run(|runtime| {
            let team = self.core(runtime)?;
            let check = |&number| team.check_number("pe", narrow(number));
            let pes: farside_core::Result<Vec<_>> = numbers.iter().map(check).collect();
            runtime.quiet_pes(&pes?)
        })
    }

    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(name);
        fields.field("my_pe", &self.my_pe());
        fields.field("n_pes", &self.n_pes()).finish()
    }
}

#[inline(never)]
fn order(call: Call, how: fn(&Runtime) -> farside_core::Result<()>) -> Result<()> {
    call.run(how)
}

/// A number for the core. One that does not fit is out of range either way.
#[inline(always)]
pub(crate) fn narrow(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Context", f)
    }
}
