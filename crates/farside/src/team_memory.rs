//! Arrays and locks that only a team's members have, and the use of the heaps.

use crate::atomic::AtomicInteger;
use crate::boundary::Call;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::locality::runtime;
use crate::sym::SymSlice;
use crate::team::Team;
use crate::wait::{Cmp, Waitable};
use crate::world::World;
use bytemuck::Pod;
use farside_core::Usage;
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

/// An array of which each member of a team has a copy. [`Team::alloc_on_team`] makes one.
///
/// Its methods take a member's number in the team, so they reach no other PE. Indexing past its
/// end panics. It can't be lent, and only [`Team::free_on_team`] frees it: dropping it leaks it.
///
/// ```
/// # let world = farside::init()?;
/// let node = world.shared();
/// let visits = node.alloc_on_team::<u32>(1)?;
/// visits.fetch_add(0, 1, 0)?;
/// node.barrier()?;
/// let mut total = [0];
/// visits.get(0, &mut total, 0)?;
/// assert_eq!(total[0] as usize, node.n_pes());
/// node.free_on_team(visits)?;
/// # farside::Result::Ok(())
/// ```
pub struct TeamArray<T: Pod> {
    team: Context,
    address: usize,
    len: usize,
    element: PhantomData<fn(T) -> T>,
}

/// A lock among the members of a team, whose state is on one of them. [`Team::alloc_team_lock`]
/// makes one.
#[derive(Debug)]
pub struct TeamLock(TeamArray<u64>);

/// Holds a [`TeamLock`]. Dropping it completes this PE's puts and atomics, and passes the lock on.
#[derive(Debug)]
#[must_use = "dropping the guard releases the lock"]
pub struct TeamLockGuard<'a>(&'a TeamLock);

/// How much of a heap there is on each PE, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUsage {
    /// What may be allocated in all.
    pub size: usize,
    /// What is, including arrays that some PE has yet to drop.
    pub used: usize,
}

impl World {
    /// The size and use of the heap behind [`alloc`](Self::alloc).
    pub fn heap_usage(&self) -> HeapUsage {
        let Usage { size, used } = runtime().heap_usage();
        HeapUsage { size, used }
    }

    /// The size and use of the heap behind this PE's [team arrays](TeamArray).
    pub fn team_heap_usage(&self) -> HeapUsage {
        let Usage { size, used } = runtime().team_heap_usage();
        HeapUsage { size, used }
    }
}

/// # Memory and locks of a team
impl Team {
    /// **Collective.** Allocates an array of `len` zeros on every member.
    #[track_caller]
    pub fn alloc_on_team<T: Pod>(&self, len: usize) -> Result<TeamArray<T>> {
        let call = Call::to("alloc_on_team");
        let bytes = len.saturating_mul(size_of::<T>()).max(1);
        let address = self.collective(call, |runtime, team| {
            runtime.allocate_on(team, 1, bytes, align_of::<T>(), true)
        })?;
        if address == 0 {
            let cause = format!("a member has no room for {len} of {}", type_name::<T>());
            return Err(Error::new(ErrorKind::OutOfMemory, call, cause));
        }
        Ok(TeamArray {
            team: self.context(),
            address,
            len,
            element: PhantomData,
        })
    }

    /// **Collective**, and a barrier. Frees an array that this team allocated.
    #[track_caller]
    pub fn free_on_team<T: Pod>(&self, array: TeamArray<T>) -> Result<()> {
        let call = Call::to("free_on_team");
        if array.team.handle() != self.handle() {
            return call.invalid("another team allocated the array");
        }
        self.collective(call, |runtime, team| runtime.free_on(team, array.address))
    }

    /// **Collective.** Allocates a lock that nobody holds.
    #[track_caller]
    pub fn alloc_team_lock(&self) -> Result<TeamLock> {
        self.alloc_on_team(1).map(TeamLock)
    }

    /// **Collective**, and a barrier. Frees a lock that this team allocated.
    #[track_caller]
    pub fn free_team_lock(&self, lock: TeamLock) -> Result<()> {
        self.free_on_team(lock.0)
    }
}

impl<T: Pod> TeamArray<T> {
    /// This never leaves the module, where it could be used with any PE.
    fn elements(&self) -> &SymSlice<T> {
        // SAFETY: the teams' zone is mapped for good on every PE, and nothing in it is ever lent.
        unsafe { SymSlice::at(self.address, self.len) }
    }

    #[track_caller]
    fn pe(&self, call: Call, member: usize) -> Result<usize> {
        match self.team.n_pes() {
            size if member < size => Ok(self.team.pe(member)),
            size => call.invalid(format!("there is no PE {member} in a team of {size}")),
        }
    }

    /// The number of elements on each member.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A copy of this PE's own elements.
    pub fn to_vec(&self) -> Vec<T> {
        self.elements().to_vec()
    }

    /// Writes `source` on `member`, from `index` on. It arrives by the next quiet or barrier.
    #[track_caller]
    pub fn put(&self, index: usize, source: &[T], member: usize) -> Result<()> {
        let pe = self.pe(Call::to("put"), member)?;
        self.elements()[index..][..source.len()].put(source, pe)
    }

    /// Fills `dest` from `member`'s elements, from `index` on.
    #[track_caller]
    pub fn get(&self, index: usize, dest: &mut [T], member: usize) -> Result<()> {
        let pe = self.pe(Call::to("get"), member)?;
        self.elements()[index..][..dest.len()].get(dest, pe)
    }
}

impl<T: AtomicInteger> TeamArray<T> {
    /// [`SymCell::fetch_add`](crate::SymCell::fetch_add) on an element of `member`'s.
    #[track_caller]
    pub fn fetch_add(&self, index: usize, value: T, member: usize) -> Result<T> {
        self.elements()[index].fetch_add(value, self.pe(Call::to("fetch_add"), member)?)
    }

    /// [`SymCell::swap`](crate::SymCell::swap) on an element of `member`'s.
    #[track_caller]
    pub fn swap(&self, index: usize, value: T, member: usize) -> Result<T> {
        self.elements()[index].swap(value, self.pe(Call::to("swap"), member)?)
    }

    /// [`SymCell::compare_swap`](crate::SymCell::compare_swap) on an element of `member`'s.
    #[track_caller]
    pub fn compare_swap(&self, index: usize, expected: T, value: T, member: usize) -> Result<T> {
        self.elements()[index].compare_swap(
            expected,
            value,
            self.pe(Call::to("compare_swap"), member)?,
        )
    }
}

impl<T: Waitable> TeamArray<T> {
    /// Waits until this PE's own element at `index` compares so with `value`.
    #[track_caller]
    pub fn wait_until(&self, index: usize, comparison: Cmp, value: T) -> Result<()> {
        self.elements()[index]
            .wait_until(comparison, value)
            .map(drop)
    }
}

/// Shows this PE's own elements.
impl<T: Pod + fmt::Debug> fmt::Debug for TeamArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.elements().fmt(f)
    }
}

impl TeamLock {
    /// Waits for the lock, which is granted first come, first served.
    #[track_caller]
    pub fn lock(&self) -> Result<TeamLockGuard<'_>> {
        Call::to("lock")
            .run(|runtime| runtime.set_team_lock(self.0.team.handle(), self.0.address))?;
        Ok(TeamLockGuard(self))
    }

    /// Takes the lock if nobody holds it or waits for it.
    #[track_caller]
    pub fn try_lock(&self) -> Result<Option<TeamLockGuard<'_>>> {
        let taken = Call::to("try_lock")
            .run(|runtime| runtime.try_team_lock(self.0.team.handle(), self.0.address))?;
        Ok(taken.then(|| TeamLockGuard(self)))
    }
}

impl Drop for TeamLockGuard<'_> {
    fn drop(&mut self) {
        let TeamLock(word) = self.0;
        // After a crash, the next call reports it.
        let _ = Call::to("unlock")
            .run(|runtime| runtime.clear_team_lock(word.team.handle(), word.address));
    }
}
