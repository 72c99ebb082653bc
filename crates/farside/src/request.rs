//! Transfers and collectives that each have a request of their own.

use crate::boundary::Call;
use crate::context::narrow;
use crate::error::Result;
use crate::locality::runtime;
use crate::op::Op;
use crate::reduce::{fits_lane, reduce_lanes};
use crate::sym::SymSlice;
use crate::team::Team;
use crate::transfer::elements;
use bytemuck::Pod;
use farside_core::Completion::ByQuiet;
use farside_core::{Fold, Runtime, Strides};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

/// Starts operations, each of which gives a [`Request`]. All are complete when [`Team::requests`]
/// returns, and until then their arrays stay borrowed.
///
/// The collectives progress while the program computes, and any number may be in flight. All members
/// start them in the same order, which need not match that of the team's blocking collectives.
pub struct Requests<'env> {
    team: &'env Team,
    open: RefCell<BTreeMap<u64, farside_core::Request>>,
    started: Cell<u64>,
    /// Invariant, so that no borrow can be shorter than the call of `requests`.
    borrows: PhantomData<Cell<&'env ()>>,
}

/// An operation that may still be under way. `B` is the buffer that its completion gives back.
pub struct Request<'r, B = ()> {
    open: &'r RefCell<BTreeMap<u64, farside_core::Request>>,
    number: u64,
    /// It is made only once the library has let go of it.
    buffer: Box<dyn FnOnce() -> B + 'r>,
}

impl Team {
    /// Runs `body`, and then waits for every operation that it started, even if it fails or panics.
    ///
    /// ```
    /// use farside::op::Sum;
    /// # let world = farside::init()?;
    /// let (mine, total) = (world.alloc_from(&[2, 3])?, world.alloc(2)?);
    /// world.requests(|start| {
    ///     let sum = start.reduce(&total, &mine, Sum)?;
    ///     let expected = 3 * world.n_pes(); // This overlaps with the reduction.
    ///     sum.wait()?;
    ///     assert_eq!(total[1].load(), expected);
    ///     Ok(())
    /// })?;
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn requests<'env, R>(
        &'env self,
        body: impl FnOnce(&Requests<'env>) -> Result<R>,
    ) -> Result<R> {
        let call = Call::to("requests");
        let requests = Requests {
            team: self,
            open: RefCell::default(),
            started: Cell::new(0),
            borrows: PhantomData,
        };
        let outcome = body(&requests);
        let drained = requests.drain(call);
        outcome.and_then(|value| drained.map(|()| value))
    }
}

/// Returns only once the library has let go of the operation's buffers.
fn settle<T>(call: Call, outcome: farside_core::Result<T>) -> Result<T> {
    match call.check(outcome) {
        Err(error) if !error.is_crash() => call.fail(error.to_string()),
        outcome => outcome,
    }
}

impl<B> Request<'_, B> {
    /// Waits for the operation.
    #[track_caller]
    pub fn wait(self) -> Result<B> {
        let pending = self.open.borrow_mut().remove(&self.number);
        if let Some(mut pending) = pending {
            settle(Call::to("wait"), runtime().wait_request(&mut pending))?;
        }
        Ok((self.buffer)())
    }

    /// Whether the operation is complete, so that [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn test(&self) -> Result<bool> {
        let call = Call::to("test");
        let mut open = self.open.borrow_mut();
        let test = |pending| settle(call, runtime().test_request(pending));
        open.get_mut(&self.number).map_or(Ok(true), test)
    }
}

/// Defines the methods that start a reduction or a scan.
macro_rules! folds {
    ($($name:ident = $fold:ident;)*) => {$(
        #[doc = concat!("**Collective.** Starts [`Team::", stringify!($name), "`], for elements of 1, 2, 4, 8, 16, 32 or 64 bytes.")]
        #[doc = "`op` may run on another thread."]
        #[track_caller]
        pub fn $name<T: Pod>(&self, dest: &'env SymSlice<T>, source: &'env SymSlice<T>, op: impl Op<T> + Send + 'static) -> Result<Request<'_>> {
            self.fold(Call::to(stringify!($name)), dest, source, op, Fold::$fold)
        }
    )*};
}

impl<'env> Requests<'env> {
    fn start<'r, B>(
        &'r self,
        call: Call,
        start: impl FnOnce(&'static Runtime) -> farside_core::Result<farside_core::Request>,
        buffer: impl FnOnce() -> B + 'r,
    ) -> Result<Request<'r, B>> {
        let (pending, number) = (settle(call, start(runtime()))?, self.started.get());
        self.started.set(number + 1);
        if !pending.is_complete() {
            self.open.borrow_mut().insert(number, pending);
        }
        Ok(Request {
            open: &self.open,
            number,
            buffer: Box::new(buffer),
        })
    }

    fn drain(&self, call: Call) -> Result<()> {
        let wait = |mut pending| settle(call, runtime().wait_request(&mut pending));
        let mut outcome = Ok(());
        for pending in self.open.take().into_values() {
            outcome = wait(pending).and(outcome);
        }
        outcome
    }

    /// For a transfer on the world's `pe` that has been started.
    fn track<'r, B>(
        &'r self,
        call: Call,
        pe: usize,
        buffer: impl FnOnce() -> B + 'r,
    ) -> Result<Request<'r, B>> {
        self.start(
            call,
            |runtime| runtime.start_quiet(Some(runtime.check_pe(narrow(pe))?)),
            buffer,
        )
    }

    /// Starts writing `source` to `dest` on the world's `pe`. It is complete once it has arrived.
    #[track_caller]
    pub fn put<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env [T],
        pe: usize,
    ) -> Result<Request<'_>> {
        let call = Call::to("put");
        // SAFETY: the source is borrowed until the request is complete.
        unsafe { dest.put_raw(call, source, pe, ByQuiet)? };
        self.track(call, pe, || ())
    }

    /// Starts reading `source` on the world's `pe` into `dest`, which the request gives back.
    #[track_caller]
    pub fn get<T: Pod>(
        &self,
        dest: &'env mut [T],
        source: &'env SymSlice<T>,
        pe: usize,
    ) -> Result<Request<'_, &'env mut [T]>> {
        let (call, dest) = (Call::to("get"), std::ptr::from_mut(dest));
        // SAFETY: the destination is borrowed until the request is complete.
        unsafe { source.get_raw(call, dest, pe, ByQuiet)? };
        // SAFETY: this is the borrow that the caller gave up, made again after completion.
        self.track(call, pe, move || unsafe { &mut *dest })
    }

    /// Starts a quiet, of this PE's operations so far.
    #[track_caller]
    pub fn quiet(&self) -> Result<Request<'_>> {
        self.start(
            Call::to("quiet"),
            |runtime| runtime.start_quiet(None),
            || (),
        )
    }

    /// Starts a fence, which orders the operations so far before those that follow its completion.
    #[track_caller]
    pub fn fence(&self) -> Result<Request<'_>> {
        self.start(Call::to("fence"), Runtime::start_fence, || ())
    }

    /// **Collective.** Arrives at a split-phase [barrier](Team::barrier).
    #[track_caller]
    pub fn barrier(&self) -> Result<Request<'_>> {
        let team = self.team.handle();
        self.start(
            Call::to("barrier"),
            |runtime| runtime.start_barrier("a non-blocking barrier", team),
            || (),
        )
    }

    /// **Collective.** Arrives at a split-phase [sync](Team::sync).
    #[track_caller]
    pub fn sync(&self) -> Result<Request<'_>> {
        let team = self.team.handle();
        self.start(
            Call::to("sync"),
            |runtime| runtime.start_sync("a non-blocking sync", team),
            || (),
        )
    }

    /// `body` takes the addresses of the destination and the source.
    fn collective<T: Pod>(
        &self,
        call: Call,
        arrays: [&'env SymSlice<T>; 2],
        body: impl Fn(&Runtime, &farside_core::Team, usize, usize) -> farside_core::Result<()>
        + Send
        + 'static,
    ) -> Result<Request<'_>> {
        call.check_access()?;
        let [dest, source] = arrays.map(SymSlice::address);
        let body =
            move |runtime: &Runtime, team: &farside_core::Team| body(runtime, team, dest, source);
        let team = self.team.handle();
        self.start(
            call,
            |runtime| runtime.start_collective("a non-blocking collective", team, body),
            || (),
        )
    }

    /// **Collective.** Starts [`Team::broadcast`].
    #[track_caller]
    pub fn broadcast<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
        root: usize,
    ) -> Result<Request<'_>> {
        let (call, all) = (Call::to("broadcast"), elements::<T>(source.len()));
        call.same_len(dest.len(), source.len())?;
        call.run(|runtime| self.team.core(runtime)?.check_number("root", narrow(root)))?;
        self.collective(call, [dest, source], move |runtime, team, dest, source| {
            runtime.broadcast(team, dest, source, all, narrow(root), true)
        })
    }

    /// **Collective.** Starts [`Team::fcollect`].
    #[track_caller]
    pub fn fcollect<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
    ) -> Result<Request<'_>> {
        let (call, each) = (Call::to("fcollect"), elements::<T>(source.len()));
        call.same_len(dest.len(), source.len().saturating_mul(self.team.n_pes()))?;
        self.collective(call, [dest, source], move |runtime, team, dest, source| {
            runtime.fcollect(team, dest, source, each)
        })
    }

    /// **Collective.** Starts [`Team::collect`].
    #[track_caller]
    pub fn collect<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
    ) -> Result<Request<'_>> {
        let (call, room, count) = (
            Call::to("collect"),
            dest.len() * size_of::<T>(),
            source.len(),
        );
        self.collective(call, [dest, source], move |runtime, team, dest, source| {
            runtime
                .collect_within(team, (dest, room), source, elements::<T>(count))
                .map(drop)
        })
    }

    /// **Collective.** Starts [`Team::alltoall`].
    #[track_caller]
    pub fn alltoall<T: Pod>(
        &self,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
    ) -> Result<Request<'_>> {
        let (call, members, len) = (Call::to("alltoall"), self.team.n_pes(), source.len());
        call.same_len(dest.len(), len)?;
        if !len.is_multiple_of(members) {
            return call.invalid(format!("{len} elements do not divide among {members} PEs"));
        }
        let (strides, run) = (Strides { dest: 1, source: 1 }, elements::<T>(len / members));
        self.collective(call, [dest, source], move |runtime, team, dest, source| {
            runtime.alltoall(team, dest, source, strides, run)
        })
    }

    folds! {
        reduce = Total;
        inclusive_scan = InclusiveScan;
        exclusive_scan = ExclusiveScan;
    }

    fn fold<T: Pod>(
        &self,
        call: Call,
        dest: &'env SymSlice<T>,
        source: &'env SymSlice<T>,
        op: impl Op<T> + Send + 'static,
        fold: Fold,
    ) -> Result<Request<'_>> {
        let count = source.len();
        call.same_len(dest.len(), count)?;
        if !fits_lane::<T>() {
            return call.invalid(format!(
                "an element has {} bytes, which is no power of two up to 64",
                size_of::<T>()
            ));
        }
        // SAFETY: both arrays hold this many lanes, and are borrowed until the request is complete.
        self.collective(
            call,
            [dest, source],
            move |runtime, team, dest, source| unsafe {
                reduce_lanes::<T, _>(runtime, team, [dest, source], count, &op, fold)
            },
        )
    }
}

/// For a `body` that unwinds. The program never owns a `Requests`, so it can't forget one.
impl Drop for Requests<'_> {
    fn drop(&mut self) {
        let _ = self.drain(Call::to("requests"));
    }
}

impl fmt::Debug for Requests<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Requests").finish_non_exhaustive()
    }
}

impl<B> fmt::Debug for Request<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}
