//! Each function is one model.

use crate::futex;
use crate::shipped::bed::Bed;
use crate::shipped::bell::Bell;
use crate::shipped::board::{Cause, Ending, Header, Phase, Seat};
use crate::shipped::chain::{Chain, Entry};
use crate::shipped::handles::Table;
use crate::shipped::network_lock::Lock;
use crate::shipped::slot::Slot;
use crate::shipped::tickets::Counters;
use crate::shipped::word::Operation;
use crate::support::{Plain, spin_until, together, zeroed};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

/// The third round writes over the first one's payloads, which nobody has acknowledged.
pub fn rounds_carry_payloads_and_reuse_slots() {
    let mailbox = (zeroed::<[Slot; 4]>(), <[Plain; 4]>::default());
    together(2, mailbox, |(slots, payloads), rank| {
        for round in 1..=3 {
            let [mine, theirs] = [rank, 1 - rank].map(|rank| Slot::index(round, rank, 2));
            payloads[mine].set(round.into());
            slots[mine].stamp(round, rank, round.into());
            assert_eq!(spin_until(|| slots[theirs].code(round)), 1 - rank);
            let seen = [slots[theirs].amount(), payloads[theirs].get()];
            assert_eq!(seen, [round.into(); 2]);
        }
    });
}

/// The bed alone must order the news, which is why that is relaxed.
pub fn a_bed_loses_no_wake_up() {
    futex::boot();
    together(
        3,
        (Bed::new(), AtomicBool::new(false)),
        |(bed, news), rank| {
            if rank == 0 {
                news.store(true, Relaxed);
                return bed.wake_sleepers();
            }
            loop {
                let (alarm, _) = bed.lie_down();
                if news.load(Relaxed) {
                    return;
                }
                bed.sleep(alarm, Duration::MAX);
            }
        },
    );
}

/// The first ringer may stall until the sleeper has seen its ring and lain down again.
pub fn a_bell_loses_no_ring() {
    futex::boot();
    let shared = zeroed::<(Bell, [AtomicBool; 2])>();
    together(3, shared, |(bell, news), rank| {
        if let Some(news) = news.get(rank as usize) {
            news.store(true, Relaxed);
            return bell.ring();
        }
        loop {
            let rings = bell.rings();
            if news.iter().all(|news| news.load(Relaxed)) {
                return;
            }
            bell.sleep(rings, Duration::MAX);
        }
    });
}

pub fn a_ticket_lock_excludes_and_orders() {
    let shared = together(
        2,
        (zeroed::<Counters>(), Plain::default()),
        |(lock, count), rank| {
            for turn in 0..2 {
                if turn != rank || !lock.try_take() {
                    let ticket = lock.take_ticket();
                    spin_until(|| lock.is_serving(ticket).then_some(()));
                }
                count.increment();
                assert!(lock.pass_on().is_some());
            }
        },
    );
    assert_eq!((shared.1.get(), shared.0.pass_on()), (4, None));
}

/// Two PEs want one key, and a third adds another to the same chain.
pub fn a_chain_gives_each_key_one_entry() {
    let directory = zeroed::<(Chain, [Entry; 3], [AtomicU64; 3])>();
    let shared = together(3, directory, |(chain, entries, found), rank| {
        let entry_at = |offset: u64| Ok::<_, ()>(&entries[offset as usize - 1]);
        let key = [u64::from(rank / 2) + 1; 3];
        let offset = chain.find_or_add(key, entry_at, || Ok(u64::from(rank) + 1));
        found[rank as usize].store(offset.unwrap(), Relaxed);
    });
    let [first, second, third] = shared.2.each_ref().map(|found| found.load(Relaxed));
    assert!(first == second && third == 3);
}

/// The handle travels with no ordering, and takes over the slot of a stale one.
pub fn a_handle_shows_a_whole_object_or_none() {
    let table = Table::<Plain>::default();
    let stale = table.insert(Plain::default(), false);
    // SAFETY: no thread uses it.
    drop(unsafe { table.remove(stale) });
    together(
        2,
        (table, stale, AtomicUsize::new(0)),
        |(table, stale, shown), rank| {
            if rank == 1 {
                let object = Plain::default();
                object.set(7);
                return shown.store(table.insert(object, false), Relaxed);
            }
            assert!(table.get(*stale).is_none());
            let object = spin_until(|| table.get(shown.load(Relaxed)));
            assert_eq!(object.get(), 7);
        },
    );
}

pub fn the_first_ending_stands_with_its_reason() {
    let board = (zeroed::<Header>(), <[Plain; 2]>::default());
    together(2, board, |(header, reasons), pe| {
        reasons[pe as usize].set(1);
        let (cause, status) = (Cause::Mistake, 1);
        let won = header.post_ending(Ending { cause, pe, status });
        let first = header.ending().unwrap().pe;
        assert_eq!((won, reasons[first as usize].get()), (first == pe, 1));
    });
}

pub fn a_seat_publishes_what_came_before() {
    let board = (zeroed::<Seat>(), <[Plain; 3]>::default());
    together(2, board, |(seat, written), rank| {
        if rank == 1 {
            seat.testify("no");
            written[0].set(1);
            seat.set_phase(Phase::Finalized);
            written[1].set(1);
            seat.set_leaving(3);
            written[2].set(1);
            return seat.set_exited(3);
        }
        assert!(seat.testimony().is_none_or(|text| text == "no"));
        let seen = [
            &|| seat.phase() == Phase::Finalized,
            &|| seat.leaving_status().is_some(),
            &|| seat.exit_status().is_some(),
        ] as [&dyn Fn() -> bool; 3];
        for (is_seen, data) in seen.iter().zip(written) {
            assert!(!is_seen() || data.get() == 1);
        }
    });
}

pub fn the_network_lock_excludes_and_orders() {
    let lock = together(2, Lock::new(Plain::default()), |lock, _| {
        (0..2).for_each(|_| lock.lock().increment());
    });
    assert_eq!(lock.lock().get(), 4);
}

/// As in a put with a signal, which a wait then sees.
pub fn a_signal_follows_its_data() {
    let memory = (AtomicU64::new(0), <[Plain; 2]>::default());
    together(2, memory, |(word, data), rank| {
        let word = std::ptr::from_ref(word).cast_mut().cast();
        // SAFETY: the word is valid and aligned.
        let apply = |operation: Operation| unsafe { operation.apply(word, 8) };
        for (step, update) in [(1, Operation::Set(1)), (2, Operation::Add(1))] {
            if rank == 1 {
                data[step - 1].set(1);
                apply(update);
            } else {
                spin_until(|| (apply(Operation::Fetch) >= step as u64).then_some(()));
                assert_eq!(data[step - 1].get(), 1);
            }
        }
    });
}
