//! Each thread's table of runs, which any thread on the same timeline can empty.

use super::runs::{Access, Ends, Runs};
use crate::check;
use crate::observe::Site;
use farside_sys::biased::{Biased, ThreadMark};
use farside_sys::threads::ExitHandler;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, compiler_fence};

/// In place of a timeline: the table's thread has ended, and another may have it.
const VACANT: u64 = u64::MAX;

/// A variable of the hooks that points at a table's ends, and what it held before.
type Loan = (usize, usize);

struct Contents {
    runs: Runs,
    loans: Vec<Loan>,
}

/// Tables form a list that only grows, so that a flush walks it without a lock.
struct Table {
    ends: Ends,
    /// Sites that are known to be on a line of the program, by hash.
    own_sites: [AtomicUsize; 1024],
    timeline: AtomicU64,
    contents: Biased<Contents>,
    next: OnceLock<Box<Table>>,
}

impl Table {
    fn caller_of(&self, site: usize) -> usize {
        let known = &self.own_sites[site / 4 % self.own_sites.len()];
        if known.load(Relaxed) == site {
            return site;
        }
        let caller = Site::behind(site);
        if caller == site {
            known.store(site, Relaxed);
        }
        caller
    }
}

static FIRST: OnceLock<Box<Table>> = OnceLock::new();
static AT_EXIT: ExitHandler = ExitHandler::new(vacate);

struct Local {
    table: Cell<Option<&'static Table>>,
    /// Set while a table is locked, against signal handlers, and for good once the thread ends.
    is_deaf: Cell<bool>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            table: Cell::new(None),
            is_deaf: Cell::new(false),
        }
    };
}

fn unless_deaf(body: impl FnOnce(&Local, ThreadMark)) {
    LOCAL.with(|local| {
        if !local.is_deaf.replace(true) {
            compiler_fence(SeqCst);
            // SAFETY: the variable is this thread's.
            body(local, unsafe { ThreadMark::of(local) });
            compiler_fence(SeqCst);
            local.is_deaf.set(false);
        }
    });
}

#[cold]
fn claim() -> &'static Table {
    let (timeline, mut link) = (check::timeline().into(), &FIRST);
    AT_EXIT.arm();
    loop {
        let table = link.get_or_init(|| {
            Box::new(Table {
                ends: [const { AtomicUsize::new(0) }; _],
                own_sites: [const { AtomicUsize::new(0) }; _],
                timeline: AtomicU64::new(VACANT),
                contents: Biased::new(Contents {
                    runs: Runs::new(),
                    loans: Vec::new(),
                }),
                next: OnceLock::new(),
            })
        });
        let claim = table
            .timeline
            .compare_exchange(VACANT, timeline, AcqRel, Relaxed);
        if claim.is_ok() {
            return table;
        }
        link = &table.next;
    }
}

/// # Safety
/// `variable` is the calling thread's, and lasts as long as it.
pub(super) unsafe fn record(mut access: Access, variable: *mut *const AtomicUsize) {
    unless_deaf(|local, me| {
        let table = local.table.get().unwrap_or_else(claim);
        local.table.set(Some(table));
        access.caller = table.caller_of(access.site);
        let record = |contents: &mut Contents| {
            // SAFETY: passed on from the caller. Tables are never freed.
            let before = unsafe { variable.replace(table.ends.as_ptr()) };
            if before != table.ends.as_ptr() {
                contents.loans.push((variable as usize, before as usize));
            }
            contents.runs.record(&table.ends, access, check::touched);
        };
        // SAFETY: the thread is deaf, and so locks no table meanwhile.
        unsafe { table.contents.with(me, record) }
    });
}

pub(super) fn flush(timeline: u32) {
    unless_deaf(|local, me| {
        let tables = std::iter::successors(FIRST.get(), |table| table.next.get());
        let is_wanted = |table: &Table| table.timeline.load(Relaxed) == timeline.into();
        for table in tables.filter(|table| is_wanted(table)) {
            let is_owner = local
                .table
                .get()
                .is_some_and(|own| std::ptr::eq(own, &**table));
            let flush = |contents: &mut Contents| {
                // It may have changed hands before it was locked.
                if is_wanted(table) {
                    let sink = |touch| check::touched_by(timeline, touch);
                    contents.runs.flush(&table.ends, is_owner, sink);
                }
            };
            // SAFETY: the thread is deaf, and so locks no table meanwhile.
            unsafe { table.contents.with(me, flush) }
        }
    });
}

/// Call it while the thread is still on its old timeline.
pub(super) fn move_to(timeline: u32) {
    unless_deaf(|local, me| {
        let Some(table) = local.table.get() else {
            return;
        };
        let relabel = |contents: &mut Contents| {
            contents.runs.flush(&table.ends, true, check::touched);
            table.timeline.store(timeline.into(), Release);
        };
        // SAFETY: the thread is deaf, and so locks no table meanwhile.
        unsafe { table.contents.with(me, relabel) }
    });
}

extern "C" fn vacate(_: *mut std::ffi::c_void) {
    unless_deaf(|local, me| {
        let Some(table) = local.table.take().filter(|_| check::is_on()) else {
            return;
        };
        let vacate = |contents: &mut Contents| {
            for (variable, before) in contents.loans.drain(..) {
                let variable = variable as *mut *const AtomicUsize;
                // SAFETY: it is in this thread's static storage, which outlasts even a `dlclose`.
                // After one it may be another library's, and then holds something else.
                unsafe {
                    if variable.read() == table.ends.as_ptr() {
                        variable.write(before as *const AtomicUsize);
                    }
                }
            }
            contents.runs.flush(&table.ends, true, check::touched);
            table.timeline.store(VACANT, Release);
        };
        // SAFETY: the thread is deaf, and so locks no table meanwhile.
        unsafe { table.contents.with(me, vacate) }
    });
    LOCAL.with(|local| local.is_deaf.set(true));
}
