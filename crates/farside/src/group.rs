//! Groups: teams that their members create alone.

use crate::boundary::Call;
use crate::context::{Context, narrow};
use crate::error::Result;
use crate::set::Set;
use crate::team::Team;
use farside_core::{Handle, INVALID};
use std::fmt;
use std::ops::Deref;

/// The [`Team`] of a [`Set`]'s PEs, in ascending order, which no other PE helps to create.
///
/// ```
/// # let world = farside::init()?;
/// let evens = world.set()?.strided(0, 2, world.n_pes().div_ceil(2))?;
/// if let Some(group) = world.create_group(&evens)? {
///     assert_eq!(group.my_pe(), world.my_pe() / 2);
///     assert_eq!(group.reduce_value(1, farside::op::Sum)?, evens.len());
/// }
/// # farside::Result::Ok(())
/// ```
pub struct Group(Team);

impl Context {
    /// **Collective** over `set` alone, and a barrier among its PEs. Any other PE gets `None` at
    /// once. The set holds the world's numbers, whichever team this is.
    ///
    /// Threads may create groups of different sets at the same time. One thread must create
    /// overlapping groups in an order that their common members share.
    #[track_caller]
    pub fn create_group(&self, set: &Set) -> Result<Option<Group>> {
        let call = Call::to("create_group");
        call.check_no_handler()?;
        let made = call.run(|runtime| runtime.create_group(&set.0));
        made.map(Group::from_handle)
    }
}

impl Group {
    fn from_handle(handle: Handle) -> Option<Self> {
        (handle != INVALID).then(|| Self(Team::from_handle(handle)))
    }

    /// **Collective**, and a barrier. Gives the members of each color a group, and none for `None`.
    #[track_caller]
    pub fn split_color(&self, color: Option<usize>) -> Result<Option<Group>> {
        let call = Call::to("split_color");
        let color = core_color(call, color)?;
        let made = self.collective(call, |runtime, group| runtime.split_group(group, color));
        made.map(Self::from_handle)
    }

    /// **Collective**, and a barrier. Makes another group of the same PEs, such as for another thread.
    #[track_caller]
    pub fn duplicate(&self) -> Result<Group> {
        let made = self.collective(Call::to("duplicate"), |runtime, group| {
            runtime.duplicate_group(group)
        });
        made.map(|handle| Self(Team::from_handle(handle)))
    }

    /// **Collective.** A barrier, after which the group is dropped. Dropping alone waits for nobody.
    #[track_caller]
    pub fn free(self) -> Result<()> {
        self.barrier()
    }
}

pub(crate) fn core_color(call: Call, color: Option<usize>) -> Result<i32> {
    match color {
        None => Ok(-1),
        Some(color) if color <= i32::MAX as usize => Ok(narrow(color)),
        Some(color) => call.invalid(format!("the color {color} is above {}", i32::MAX)),
    }
}

impl Deref for Group {
    type Target = Team;

    #[inline(always)]
    fn deref(&self) -> &Team {
        &self.0
    }
}

impl From<Group> for Team {
    fn from(group: Group) -> Self {
        group.0
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("Group", f)
    }
}
