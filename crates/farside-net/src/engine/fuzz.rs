//! Arbitrary packets that carry the right secret must stay inside symmetric memory.

use super::{Engine, Peer, Phase};
use crate::memory::Memory;
use crate::os::Pages;
use crate::{Cause, Options, Region};
use farside_proto::wire::{Address, Atomic, Blocks, Header, Record, Request, Width};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rustix::mm::{MprotectFlags, mprotect};
use std::cell::RefCell;

/// A multiple of every page size.
const LEN: usize = 1 << 16;

/// Numbers near the edges that the checks must get right.
fn edgy() -> impl Strategy<Value = i64> {
    let len = LEN as i64;
    prop_oneof![
        -20..20i64,
        len - 20..len + 20,
        -len..len,
        any::<i64>(),
        Just(i64::MIN)
    ]
}

fn record() -> impl Strategy<Value = Vec<u8>> {
    let numbers = (
        0..14,
        0..3u8,
        edgy(),
        edgy(),
        0..40u16,
        0..5u16,
        any::<bool>(),
    );
    let request = numbers.prop_map(|(kind, region, offset, stride, len, count, flag)| {
        let at = Address {
            region,
            offset: offset as u64,
        };
        let (blocks, token) = (Blocks { len, count, stride }, count.into());
        let width = if flag { Width::Four } else { Width::Eight };
        let request = match kind {
            0 => Request::Put { at, len },
            1 => Request::Get {
                at,
                len: stride as u16,
            },
            2 => Request::PutBlocks { at, blocks },
            3 => Request::GetBlocks { at, blocks },
            4 => Request::Atomic {
                at,
                width,
                atomic: Atomic::Add(1),
                fetch: count > 2,
            },
            5 => Request::Key { at },
            6 => Request::Grant { token },
            7 => Request::Lock { at, token },
            8 => Request::TryLock { at },
            9 => Request::Unlock { at },
            10 => Request::Lease {
                at,
                len: len.into(),
                write: flag,
                token,
            },
            11 => Request::ActivePart { token, len },
            12 => Request::Rekey { token },
            _ => Request::Pull {
                token,
                offset: at.offset,
                len,
            },
        };
        let mut bytes = vec![0; request.encoded_len()];
        request.encode(&mut bytes[..request.head_len()]);
        bytes
    });
    prop_oneof![4 => request, 1 => prop::collection::vec(prop_oneof![0..24u8, any::<u8>()], 0..50)]
}

#[test]
fn no_packet_reaches_outside_symmetric_memory() {
    // A heap and a read-only region, between pages that fault.
    let pages = Pages::new(5 * LEN).unwrap();
    let part = |index: usize| pages.start.wrapping_add(index * LEN);
    for (index, access) in [0, 2, 4]
        .map(|i| (i, MprotectFlags::empty()))
        .into_iter()
        .chain([(3, MprotectFlags::READ)])
    {
        // SAFETY: The pages are ours.
        unsafe { mprotect(part(index).cast(), LEN, access) }.unwrap();
    }
    let regions = [1, 3].map(|index| Region {
        start: part(index),
        len: LEN,
        writable: index == 1,
    });
    let options = Options {
        interface: Some("lo".into()),
        ..Options::default()
    };
    let mut engine = Engine::new(0, 1, 7, Memory::new(regions.into()).unwrap(), options).unwrap();
    engine.set_heap_len(LEN).unwrap();
    engine.phase = Phase::Connected;

    let state = RefCell::new((engine, [0; 2]));
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 5000,
        failure_persistence: None,
        ..Default::default()
    };
    let packets = (
        prop::collection::vec(record(), 1..3),
        prop::bool::weighted(0.9),
    );
    let outcome = TestRunner::new(config).run(&packets, |(records, requests)| {
        let (engine, outcomes) = &mut *state.borrow_mut();
        // A peer that has parted is served, but its replies are never sent.
        engine.peers[0] = Peer {
            said_goodbye: true,
            heard_goodbye: true,
            ..Peer::default()
        };
        let header = Header {
            requests,
            wants_answer: true,
            ..Header::default()
        };
        let secret = engine.secret(0, engine.nonce);
        engine.receive(&[&header.encode(secret)[..], &records.concat()].concat());
        engine.answer_watches();
        let failure = &engine.peers[0].failure;
        prop_assert!(matches!(failure, None | Some(Cause::Protocol(_))));
        prop_assert_eq!(engine.free_buffers.len(), engine.limits.send_buffers);
        outcomes[usize::from(failure.is_some())] += 1;
        Ok(())
    });
    outcome.unwrap();
    assert!(state.borrow().1.iter().all(|&count| count > 200));
}
