//! Folds one thread's accesses into few [`Touch`]es, which cover exactly the bytes accessed.
//!
//! Each call site has a slot. The hooks extend its run of adjacent addresses by themselves, by
//! moving the slot's entry in [`Ends`]. Runs of one length at a constant stride make one `Touch`.

use crate::check::Touch;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// These have twins in `farside-capi/hooks/hooks.h`.
const SLOTS: usize = 1024;
const SITE_SHIFT: u32 = 36;

/// No run is this long. An end that seems so is another site's, left by a hook that a signal
/// handler interrupted.
const TOO_LONG: usize = 1 << 46;
const RECENT: usize = 4096;

/// For each slot, its run's end plus its site's [`tag`], or 0.
pub(super) type Ends = [AtomicUsize; SLOTS];

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub address: usize,
    pub bytes: usize,
    pub is_store: bool,
    /// The site's accesses all have this size, and its hook extends runs.
    pub is_extensible: bool,
    pub site: usize,
    /// What a `Touch` names as its site.
    pub caller: usize,
    /// A `Touch` stays within one home.
    pub home: usize,
}

fn tag(site: usize) -> usize {
    site << SITE_SHIFT
}

fn slot_of(access: &Access) -> usize {
    // A copy both loads and stores at one site.
    let is_source = !access.is_extensible && !access.is_store;
    (access.site / 4 + usize::from(is_source) * SLOTS / 2) % SLOTS
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// 0 if the slot is free.
    site: usize,
    caller: usize,
    is_store: bool,
    home: usize,
    /// Where the unreported part of the run starts, if there is a run.
    start: Option<usize>,
    /// The earlier runs. Their stride wraps around if they descend.
    first: usize,
    block: usize,
    stride: usize,
    count: usize,
}

impl Slot {
    fn close_run(&mut self, end: usize, outlet: &mut Outlet<impl FnMut(Touch)>) {
        let Some(start) = self.start.filter(|_| end != 0) else {
            return;
        };
        let bytes = end.wrapping_sub(tag(self.site)).wrapping_sub(start);
        if (1..TOO_LONG).contains(&bytes) {
            self.start = Some(start + bytes);
            self.fold(start, bytes, outlet);
        }
    }

    fn fold(&mut self, start: usize, bytes: usize, outlet: &mut Outlet<impl FnMut(Touch)>) {
        let step = start.wrapping_sub(self.first);
        match self.count {
            1 if start <= self.first + self.block && self.first <= start + bytes => {
                let end = (start + bytes).max(self.first + self.block);
                self.first = self.first.min(start);
                self.block = end - self.first;
            }
            1 if bytes == self.block => (self.stride, self.count) = (step, 2),
            2.. if bytes == self.block && step == self.stride.wrapping_mul(self.count) => {
                self.count += 1;
            }
            _ => {
                self.drain(outlet);
                (self.first, self.block, self.stride, self.count) = (start, bytes, 0, 1);
            }
        }
    }

    fn drain(&mut self, outlet: &mut Outlet<impl FnMut(Touch)>) {
        let count = std::mem::take(&mut self.count);
        let nth = |n: usize| self.first.wrapping_add(self.stride.wrapping_mul(n));
        let single = |address| Touch {
            address,
            block: self.block,
            stride: self.block,
            count: 1,
            is_store: self.is_store,
            site: self.caller,
        };
        // Any two runs have a stride. Apart, they are more likely to have been reported already.
        if count <= 2 {
            return (0..count).for_each(|n| outlet.report(single(nth(n))));
        }
        outlet.report(Touch {
            stride: self.stride.cast_signed().unsigned_abs(),
            count,
            ..single(self.first.min(nth(count - 1)))
        });
    }
}

/// A `Touch` and the number of flushes before it.
type Reported = [usize; 6];

/// Drops most repetitions between two flushes.
struct Outlet<'a, F> {
    recent: &'a mut [Reported],
    flushes: usize,
    sink: F,
}

impl<F: FnMut(Touch)> Outlet<'_, F> {
    fn report(&mut self, touch: Touch) {
        let site = touch.site << 1 | usize::from(touch.is_store);
        let (address, block) = (touch.address, touch.block);
        let entry = [
            address,
            block,
            touch.stride,
            touch.count,
            site,
            self.flushes,
        ];
        let hash = (address ^ site.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = &mut self.recent[hash >> (usize::BITS - RECENT.ilog2())];
        if std::mem::replace(place, entry) != entry {
            (self.sink)(touch);
        }
    }
}

pub(super) struct Runs {
    slots: Box<[Slot]>,
    used: Vec<usize>,
    recent: Box<[Reported]>,
    flushes: usize,
}

impl Runs {
    pub fn new() -> Self {
        Self {
            slots: vec![Slot::default(); SLOTS].into(),
            used: Vec::with_capacity(SLOTS),
            recent: vec![Reported::default(); RECENT].into(),
            flushes: 0,
        }
    }

    /// Only the thread whose hooks use `ends` may call this.
    pub fn record(&mut self, ends: &Ends, access: Access, sink: impl FnMut(Touch)) {
        let outlet = &mut Outlet {
            recent: &mut self.recent,
            flushes: self.flushes,
            sink,
        };
        let index = slot_of(&access);
        let (slot, end) = (&mut self.slots[index], &ends[index]);
        if slot.site == 0 {
            self.used.push(index);
        }
        slot.close_run(end.load(Relaxed), outlet);
        let owner = (access.site, access.caller, access.is_store, access.home);
        if (slot.site, slot.caller, slot.is_store, slot.home) != owner {
            slot.drain(outlet);
            (slot.site, slot.caller, slot.is_store, slot.home) = owner;
        }
        slot.start = access.is_extensible.then_some(access.address);
        if access.is_extensible {
            let first_end = access.address + access.bytes;
            end.store(first_end.wrapping_add(tag(access.site)), Relaxed);
        } else {
            end.store(0, Relaxed);
            slot.fold(access.address, access.bytes, outlet);
        }
    }

    /// Reports everything. If the caller is not the owner of `ends`, a hook may be about to put
    /// back a run that is taken away here, so the slots stay in use for the next flush to find it.
    pub fn flush(&mut self, ends: &Ends, is_owner: bool, sink: impl FnMut(Touch)) {
        let outlet = &mut Outlet {
            recent: &mut self.recent,
            flushes: self.flushes,
            sink,
        };
        for &index in &self.used {
            let (slot, end) = (&mut self.slots[index], &ends[index]);
            if end.load(Relaxed) != 0 {
                slot.close_run(end.swap(0, Relaxed), outlet);
            }
            slot.drain(outlet);
            if is_owner {
                *slot = Slot::default();
            }
        }
        if is_owner {
            self.used.clear();
        }
        self.flushes += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    const BASE: usize = 1 << 45;

    struct Thread {
        ends: Box<Ends>,
        runs: Runs,
        touches: Vec<Touch>,
    }

    impl Thread {
        fn new() -> Self {
            Self {
                ends: Box::new([const { AtomicUsize::new(0) }; SLOTS]),
                runs: Runs::new(),
                touches: Vec::new(),
            }
        }

        /// What the hooks do.
        fn access(&mut self, access: Access) {
            let end = &self.ends[slot_of(&access)];
            let key = access.address.wrapping_add(tag(access.site));
            if access.is_extensible && end.load(Relaxed).wrapping_sub(key) <= access.bytes {
                end.store(key + access.bytes, Relaxed);
            } else {
                self.runs
                    .record(&self.ends, access, |touch| self.touches.push(touch));
            }
        }

        fn flush(&mut self, is_owner: bool) -> Vec<Touch> {
            self.runs
                .flush(&self.ends, is_owner, |touch| self.touches.push(touch));
            std::mem::take(&mut self.touches)
        }
    }

    fn load(site: usize, offset: usize) -> Access {
        Access {
            address: BASE + offset,
            bytes: 8,
            is_store: false,
            is_extensible: true,
            site,
            caller: site,
            home: BASE,
        }
    }

    fn shapes(touches: Vec<Touch>) -> Vec<[usize; 4]> {
        let shape = |t: Touch| [t.address - BASE, t.block, t.stride, t.count];
        touches.into_iter().map(shape).collect()
    }

    #[test]
    fn regular_loops_make_one_touch() {
        let of = |offsets: &mut dyn Iterator<Item = usize>| {
            let mut thread = Thread::new();
            offsets.for_each(|offset| thread.access(load(0x1000, offset)));
            shapes(thread.flush(true))
        };
        let rows = &mut (0..50).flat_map(|i| (1..9).map(move |j| i * 80 + j * 8));
        assert_eq!(of(rows), [[8, 64, 80, 50]]);
        assert_eq!(of(&mut (0..50).rev().map(|i| i * 8)), [[0, 400, 400, 1]]);
        assert_eq!(of(&mut (0..50).rev().map(|i| i * 24)), [[0, 8, 24, 50]]);
        assert_eq!(of(&mut (0..500).map(|i| i % 5 * 24)), [[0, 8, 24, 5]]);
    }

    #[test]
    fn a_touch_stays_in_one_home() {
        let mut thread = Thread::new();
        for home in (0..4).map(|pe| pe * 4096) {
            let access = load(0x1000, home);
            thread.access(Access { home, ..access });
        }
        assert_eq!(thread.flush(true).len(), 4);
    }

    #[test]
    fn a_run_put_back_after_another_threads_flush_is_reported_from_there() {
        let (mut thread, access) = (Thread::new(), load(0x1000, 0));
        thread.access(access);
        let seen_by_hook = thread.ends[slot_of(&access)].load(Relaxed);
        assert_eq!(shapes(thread.flush(false)), [[0, 8, 8, 1]]);
        thread.ends[slot_of(&access)].store(seen_by_hook + 8, Relaxed);
        thread.access(load(0x1000, 16));
        assert_eq!(shapes(thread.flush(false)), [[8, 16, 16, 1]]);
    }

    #[test]
    fn an_end_stored_over_a_signal_handlers_run_reports_nothing_untouched() {
        for (interrupted, handler) in [(0x1000, 0x2000), (0x2000, 0x1000)] {
            let (mut thread, access) = (Thread::new(), load(interrupted, 800));
            thread.access(access);
            let seen_by_hook = thread.ends[slot_of(&access)].load(Relaxed);
            thread.access(load(handler, 0));
            thread.ends[slot_of(&access)].store(seen_by_hook + 8, Relaxed);
            assert_eq!(shapes(thread.flush(true)), [[800, 8, 8, 1]]);
        }
    }

    /// A loop at one of a few sites, some of which share a slot.
    fn any_loop() -> impl Strategy<Value = Vec<Access>> {
        let shape = (0..6usize, 512..600usize, -3..4isize, 1..6isize, 1..20usize);
        shape.prop_map(|(site, start, step, count, length)| {
            let is_extensible = site < 4;
            let bytes = if is_extensible { 1 << site } else { length };
            let nth = |n: isize| Access {
                bytes,
                is_extensible,
                is_store: if is_extensible { site } else { length } % 2 == 1,
                ..load(
                    0x5555_0000 + site % 2 * 8 + site / 2 * 4096,
                    start.wrapping_add_signed(n * step * bytes.cast_signed()),
                )
            };
            (0..count).map(nth).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn exactly_the_accessed_bytes_are_reported(
            phases in prop::collection::vec((prop::collection::vec(any_loop(), 0..20), any::<bool>()), 1..4)
        ) {
            let mut thread = Thread::new();
            for (loops, is_owner) in phases {
                let (mut accessed, mut reported) = (BTreeSet::new(), BTreeSet::new());
                for a in loops.concat() {
                    thread.access(a);
                    accessed.extend((0..a.bytes).map(|i| (a.site, a.is_store, a.address + i)));
                }
                for t in thread.flush(is_owner) {
                    prop_assert!(t.stride >= t.block);
                    for start in (0..t.count).map(|n| t.address + n * t.stride) {
                        reported.extend((0..t.block).map(|i| (t.site, t.is_store, start + i)));
                    }
                }
                prop_assert_eq!(reported, accessed);
            }
        }
    }
}
