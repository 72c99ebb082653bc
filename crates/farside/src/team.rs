//! Teams, and how they are made.

use crate::boundary::Call;
use crate::context::{Context, narrow};
use crate::error::Result;
use farside_core::{Handle, INVALID, Runtime};
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;

/// An ordered set of PEs that includes this one, and runs collectives.
///
/// It has the methods of [`Context`] too. A team can move to another thread but can't be shared, so
/// its collectives never overlap. Dropping it waits for no other member.
///
/// Each collective on symmetric arrays has a form for private values and slices, which copies them
/// through symmetric memory. Every member names the same arrays.
///
/// ```
/// # let world = farside::init()?;
/// let (row, column) = world.split_2d(2)?;
/// let first_in_row = row.broadcast_value(world.my_pe(), 0)?;
/// assert_eq!(first_in_row, row.pe(0));
/// assert_eq!(column.collect_values(1u8)?.len(), column.n_pes());
/// # farside::Result::Ok(())
/// ```
pub struct Team {
    context: Context,
    /// Set while the program's own reduction runs inside a collective.
    pub(crate) is_reducing: Cell<bool>,
}

impl Call {
    /// A handler runs inside other calls, perhaps a collective on the same team.
    #[inline(always)]
    pub(crate) fn check_no_handler(self) -> Result<()> {
        match farside_core::active::is_in_handler() {
            true => self.invalid("a handler must not call a collective"),
            false => Ok(()),
        }
    }
}

impl Team {
    /// Takes charge of a handle, which no other `Team` may have.
    pub(crate) fn from_handle(handle: Handle) -> Self {
        Self {
            context: Context::from_handle(handle),
            is_reducing: Cell::new(false),
        }
    }

    /// Every collective that needs the core's team goes through here.
    #[inline(always)]
    pub(crate) fn collective<T>(
        &self,
        call: Call,
        body: impl FnOnce(&'static Runtime, &farside_core::Team) -> farside_core::Result<T>,
    ) -> Result<T> {
        self.check_collective(call)?;
        call.run(|runtime| body(runtime, self.core(runtime)?))
    }

    #[inline(always)]
    pub(crate) fn check_collective(&self, call: Call) -> Result<()> {
        if self.is_reducing.get() {
            call.fail("a reduction's function called a collective on the same team");
        }
        call.check_no_handler()
    }

    /// A context for other threads. It keeps the team's numbering alive.
    pub fn context(&self) -> Context {
        self.context.clone()
    }

    /// **Collective.** Completes this PE's puts and atomics, and waits for all members to do so.
    #[inline]
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.collective(Call::to("barrier"), |runtime, team| runtime.barrier(team))
    }

    /// **Collective.** Waits for all members, but not for puts and atomics in flight.
    #[inline]
    #[track_caller]
    pub fn sync(&self) -> Result<()> {
        self.collective(Call::to("sync"), |runtime, team| runtime.sync(team))
    }

    /// **Collective.** Makes a team of the `size` members at `start`, `start + stride` and so on.
    /// The other members get `None`.
    #[track_caller]
    pub fn split_strided(&self, start: usize, stride: isize, size: usize) -> Result<Option<Team>> {
        let call = Call::to("split_strided");
        let step = stride.try_into().unwrap_or(i32::MAX);
        let triplet = [narrow(start), step, narrow(size)];
        match self.collective(call, |runtime, team| {
            runtime.split_strided(team, triplet, 0)
        })? {
            Some(INVALID) => Ok(None),
            Some(handle) => Ok(Some(Self::from_handle(handle))),
            None => call.invalid(format!(
                "{size} PEs from {start} at a stride of {stride} do not fit a team of {}",
                self.n_pes()
            )),
        }
    }

    /// **Collective.** Lays the members out in rows of `width`, and gives this PE's row and column.
    #[track_caller]
    pub fn split_2d(&self, width: usize) -> Result<(Team, Team)> {
        let call = Call::to("split_2d");
        match self.collective(call, |runtime, team| {
            runtime.split_2d(team, narrow(width), [0; 2])
        })? {
            Some([row, column]) => Ok((Self::from_handle(row), Self::from_handle(column))),
            None => call.invalid("the width is 0"),
        }
    }

    /// **Collective.** Makes another team of the same PEs, such as for another thread.
    #[track_caller]
    pub fn duplicate(&self) -> Result<Team> {
        let copy = self.split_strided(0, 1, self.n_pes())?;
        Ok(copy.expect("every member is in the copy"))
    }
}

impl Deref for Team {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.context
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Team", f)
    }
}
