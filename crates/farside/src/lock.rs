//! Locks across the job.

use crate::boundary::Call;
use crate::error::Result;
use crate::sym::Sym;
use crate::world::World;

/// A lock that all PEs and their threads share, granted first come, first served.
///
/// ```
/// # let world = farside::init()?;
/// let (lock, total) = (world.alloc_lock()?, world.alloc_var(0.0)?);
/// {
///     let _guard = lock.lock()?;
///     total.put(total.get(0)? + 0.5, 0)?;
/// }
/// world.barrier()?;
/// assert_eq!(total.get(0)?, 0.5 * world.n_pes() as f64);
/// # farside::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Lock(Sym<u64>);

/// Holds a [`Lock`]. Dropping it completes this PE's puts and atomics, and passes the lock on.
#[derive(Debug)]
#[must_use = "dropping the guard releases the lock"]
pub struct LockGuard<'a>(&'a Lock);

impl World {
    /// **Collective.** Allocates a lock that nobody holds.
    #[track_caller]
    pub fn alloc_lock(&self) -> Result<Lock> {
        self.allocate(Call::to("alloc_lock"), 1, 1).map(Lock)
    }
}

impl Lock {
    /// Waits for the lock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> Result<LockGuard<'_>> {
        Call::to("lock").run(|runtime| runtime.set_lock(self.0.address()))?;
        Ok(LockGuard(self))
    }

    /// Takes the lock if nobody holds it or waits for it.
    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> Result<Option<LockGuard<'_>>> {
        let taken = Call::to("try_lock").run(|runtime| runtime.try_lock(self.0.address()))?;
        Ok(taken.then(|| LockGuard(self)))
    }

    #[inline]
    #[track_caller]
    fn release(&self) -> Result<()> {
        Call::to("unlock").run(|runtime| runtime.clear_lock(self.0.address()))
    }
}

impl LockGuard<'_> {
    /// Releases the lock as dropping does, and reports a crash that interrupts that.
    #[inline]
    #[track_caller]
    pub fn unlock(self) -> Result<()> {
        std::mem::ManuallyDrop::new(self).0.release()
    }
}

impl Drop for LockGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        // After a crash, the next call reports it.
        let _ = self.0.release();
    }
}
