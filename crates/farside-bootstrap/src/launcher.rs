//! The conversation with a launcher, as rounds in which every PE says one thing to all.

use crate::detect::Protocol;
use crate::error::{Error, Result};
use crate::pmi::Pmi;
use crate::pmix::Pmix;
use farside_sys::roster::MAX_PES;
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a launcher may take over a request on the way out.
pub(crate) const PARTING_TIME: Duration = Duration::from_secs(1);
/// How often a waiting PE asks whether to go on.
const GLANCE: Duration = Duration::from_millis(20);

/// The first byte of a PE's contribution to a round.
const STAYING: u8 = 1;
const LEAVING: u8 = 0;

/// A launcher's key-value store, and its control over the job.
pub(crate) trait Client: Send + Sync {
    /// Publishes this PE's value, and enters a barrier without waiting.
    fn contribute(&self, key: &str, value: &[u8]) -> Result<()>;
    /// Whether the barrier completes within about `limit`.
    fn await_barrier(&self, limit: Duration) -> Result<bool>;
    fn get(&self, key: &str, rank: u32) -> Result<Vec<u8>>;
    fn abort(&self, status: u8);
    fn leave(&self, also_for_mpi: bool);
    /// See [`Launcher::may_trip_on_signals`].
    fn may_trip_on_signals(&self) -> bool;
    /// What a child of `fork` must close, or the launcher would miss this process's death.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}

pub struct Launcher {
    client: Box<dyn Client>,
    rank: u32,
    size: u32,
    rounds: Mutex<Rounds>,
}

#[derive(Default)]
struct Rounds {
    begun: u32,
    /// This PE is in the latest round's barrier.
    is_waiting: bool,
    /// Some PE is leaving, so there will be no further round.
    is_last: bool,
}

impl Launcher {
    pub fn connect(protocol: Protocol) -> Result<Self> {
        let (client, rank, size): (Box<dyn Client>, _, _) = match protocol {
            Protocol::Pmi { fd, rank, size } => (Box::new(Pmi::connect(fd, rank)?), rank, size),
            Protocol::Pmix => {
                let (client, rank, size) = Pmix::connect()?;
                (Box::new(client), rank, size)
            }
        };
        if size > MAX_PES {
            return Err(Error::TooLarge(size));
        }
        Ok(Self {
            client,
            rank,
            size,
            rounds: Mutex::default(),
        })
    }

    pub fn rank(&self) -> u32 {
        self.rank
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// Collective: gives every PE's `value`, by PE. It waits as long as `is_wanted`.
    pub fn exchange(&self, value: &[u8], is_wanted: impl Fn() -> bool) -> Result<Vec<Vec<u8>>> {
        let mut rounds = locked(&self.rounds);
        if rounds.is_waiting || rounds.is_last {
            return Err(Error::Abandoned);
        }
        self.begin(&mut rounds, &[&[STAYING], value].concat())?;
        self.finish(&mut rounds, is_wanted)?;
        let key = key(rounds.begun);
        let read = |rank| match self.client.get(&key, rank)?.split_first() {
            Some((&STAYING, value)) => Ok(value.to_vec()),
            _ => Err(Error::Left(rank)),
        };
        let values = (0..self.size).map(read).collect();
        rounds.is_last = matches!(values, Err(Error::Left(_)));
        values
    }

    /// Says that this PE is leaving, and whether all the others do so while it `is_wanted`. PEs
    /// that are in an exchange get an error instead. Calling it again resumes the wait.
    pub fn await_all_leaving(&self, is_wanted: impl Fn() -> bool) -> bool {
        let mut rounds = locked(&self.rounds);
        let has_begun = rounds.is_last || rounds.is_waiting;
        if !has_begun && self.begin(&mut rounds, &[LEAVING]).is_err() {
            return false;
        }
        rounds.is_last = true;
        self.finish(&mut rounds, is_wanted).is_ok()
    }

    /// Asks the launcher to kill the whole job.
    pub fn abort(&self, status: u8) {
        self.client.abort(status);
    }

    /// Tells the launcher that this process may exit. If MPI is still initialized, that is left
    /// to `MPI_Finalize`, unless this is `also_for_mpi`.
    pub fn leave(&self, also_for_mpi: bool) {
        self.client.leave(also_for_mpi);
    }

    /// When a signal ends a process, Hydra kills the rest at once. If one of them was just leaving,
    /// Hydra then fails itself, and the job's status is lost.
    pub fn may_trip_on_signals(&self) -> bool {
        self.client.may_trip_on_signals()
    }

    /// What a child of `fork` must close.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.client.descriptor()
    }

    fn begin(&self, rounds: &mut Rounds, value: &[u8]) -> Result<()> {
        self.client.contribute(&key(rounds.begun + 1), value)?;
        rounds.begun += 1;
        rounds.is_waiting = true;
        Ok(())
    }

    fn finish(&self, rounds: &mut Rounds, is_wanted: impl Fn() -> bool) -> Result<()> {
        while rounds.is_waiting {
            rounds.is_waiting = !self.client.await_barrier(GLANCE)?;
            if rounds.is_waiting && !is_wanted() {
                return Err(Error::Abandoned);
            }
        }
        Ok(())
    }
}

fn key(round: u32) -> String {
    format!("farside-{round}")
}

/// A panic aborts the process, so poison carries no news.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
