//! Frees what a repair has replaced, once no thread can still be looking at it.
//!
//! Calls take no lock on the era's teams, link and post, and don't announce themselves. So a thread
//! that is stopped in the middle of one keeps its references for any length of time. But no
//! reference outlasts its call, and so an object that has been [retired](retire) is safe from a
//! thread that has since been outside all calls:
//!
//! | Thread | Is known to be outside |
//! |---|---|
//! | Any | Before it starts, and after it ends |
//! | The one that repairs | When it [sweeps](sweep), unless it is [inside a call](within_call) |
//! | One of the library's | [While it rests](while_resting) |
//! | Another of the program's | At the checkpoint after [a promise](note_promise) |

use crate::lifecycle::locked;
use farside_sys::threads::{self, Origin};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

static REMAINS: Mutex<Remains> = Mutex::new(Remains::new());

thread_local! {
    static IS_WITHIN_CALL: Cell<bool> = const { Cell::new(false) };
    static ID: u32 = threads::current_id();
}

/// Objects are numbered in the order of their retirement. A thread's *horizon* is the number of the
/// first that it may be looking at.
struct Remains {
    objects: VecDeque<Box<dyn Send>>,
    /// The number of the next one.
    retired: u64,
    /// By thread. A thread that takes over the id of another starts later, so it can use its horizon.
    horizons: BTreeMap<u32, u64>,
    /// That of threads which the last sweep did not find.
    newcomers: u64,
    /// What all the program's threads have reached.
    promised: u64,
    /// What they will have reached by the next checkpoint.
    promising: u64,
}

impl Remains {
    const fn new() -> Self {
        Self {
            objects: VecDeque::new(),
            retired: 0,
            horizons: BTreeMap::new(),
            newcomers: 0,
            promised: 0,
            promising: 0,
        }
    }

    fn push(&mut self, object: Box<dyn Send>) {
        self.objects.push_back(object);
        self.retired += 1;
    }

    /// Gives the objects that none of `threads` can see, which must be all that there are.
    fn take_unseen(&mut self, threads: &[(u32, Origin)]) -> Vec<Box<dyn Send>> {
        let horizon = |&(id, origin): &(u32, Origin)| {
            let known = self.horizons.get(&id).copied().unwrap_or(self.newcomers);
            match origin {
                Origin::Program => (id, known.max(self.promised)),
                Origin::Helper => (id, known),
                Origin::Adopted => (id, self.retired),
            }
        };
        self.horizons = threads.iter().map(horizon).collect();
        self.newcomers = self.retired;
        let least = self.horizons.values().copied().fold(self.retired, u64::min);
        let seen = (self.retired - least) as usize;
        let unseen = self.objects.len().saturating_sub(seen);
        self.objects.drain(..unseen).collect()
    }
}

/// Takes an object that no call which starts from now on can find, and drops it later.
pub(crate) fn retire(object: impl Send + 'static) {
    locked(&REMAINS).push(Box::new(object));
}

/// Likewise for a box, which can't be made one again while other threads refer to it.
///
/// # Safety
/// `pointer` must come from [`Box::into_raw`], and nothing else may free it.
pub(crate) unsafe fn retire_box<T: Send + 'static>(pointer: *mut T) {
    struct Owner<T>(*mut T);
    // SAFETY: it stands for a box of something that may be sent.
    unsafe impl<T: Send> Send for Owner<T> {}
    impl<T> Drop for Owner<T> {
        fn drop(&mut self) {
            // SAFETY: this owns the box, and a sweep has found that no thread refers to it.
            drop(unsafe { Box::from_raw(self.0) });
        }
    }
    retire(Owner(pointer));
}

/// Drops what no thread can be looking at. Without `/proc`, that is nothing.
///
/// # Safety
/// This thread must hold no reference to anything retired, unless it is [`within_call`].
pub(crate) unsafe fn sweep() {
    let mut remains = locked(&REMAINS);
    let Some(threads) = threads::roll() else {
        return;
    };
    if !IS_WITHIN_CALL.get() {
        let retired = remains.retired;
        remains.horizons.insert(threads::current_id(), retired);
    }
    let unseen = remains.take_unseen(&threads);
    drop(remains);
    drop(unseen);
}

/// Runs a function of the program's, or a call that takes one, since it might start a repair.
#[inline]
pub fn within_call<T>(call: impl FnOnce() -> T) -> T {
    let was_within = IS_WITHIN_CALL.replace(true);
    let outcome = call();
    IS_WITHIN_CALL.set(was_within);
    outcome
}

/// For a thread of the library, which otherwise holds back all that is retired in its life.
///
/// # Safety
/// The thread must hold no reference to an era's objects, and `rest` must take none or unwind.
pub(crate) unsafe fn while_resting<T>(rest: impl FnOnce() -> T) -> T {
    let id = ID.with(|id| *id);
    locked(&REMAINS).horizons.insert(id, u64::MAX);
    let outcome = rest();
    let mut remains = locked(&REMAINS);
    let retired = remains.retired;
    remains.horizons.insert(id, retired);
    outcome
}

/// Lets the first repair after the next checkpoint free what has been retired so far, whatever threads
/// the program has.
///
/// # Safety
/// Every call that a thread of the program is in now must return before that checkpoint.
pub unsafe fn note_promise() {
    let mut remains = locked(&REMAINS);
    remains.promising = remains.retired;
}

pub(crate) fn note_checkpoint() {
    let mut remains = locked(&REMAINS);
    remains.promised = remains.promising;
}

#[cfg(test)]
mod tests {
    use super::*;
    use Origin::{Adopted, Helper, Program};

    /// Retires an object, and counts those that a sweep frees.
    fn repair(remains: &mut Remains, threads: &[(u32, Origin)]) -> usize {
        remains.push(Box::new(()));
        remains.take_unseen(threads).len()
    }

    #[test]
    fn a_thread_holds_back_only_what_was_retired_in_its_life() {
        let remains = &mut Remains::new();
        assert_eq!(repair(remains, &[(1, Adopted)]), 1);
        assert_eq!(repair(remains, &[(2, Program)]), 0);
        assert_eq!(repair(remains, &[(2, Program)]), 0);
        assert_eq!(repair(remains, &[(3, Program)]), 2);
        assert_eq!(repair(remains, &[]), 2);
    }

    #[test]
    fn the_programs_promise_does_not_bind_the_librarys_threads() {
        let (remains, threads) = (&mut Remains::new(), [(1, Program), (2, Helper)]);
        assert_eq!(repair(remains, &threads), 0);
        remains.promised = remains.retired;
        assert_eq!(repair(remains, &threads), 0);
        remains.horizons.insert(2, u64::MAX);
        assert_eq!(repair(remains, &threads), 1);
        assert_eq!(repair(remains, &threads), 0);
    }
}
