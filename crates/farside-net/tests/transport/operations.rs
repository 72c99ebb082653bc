//! Programs that must work on every provider. Each PE targets the next.

use crate::pe::{CONSTANTS, GLOBALS, HEAP_LEN, Mapping, Pe, heap};
use farside_net::Width::{Eight, Four};
use farside_net::*;
use rustix::mm::{self, MapFlags, ProtFlags};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Around the sizes of a word, a packet, the RDMA threshold and a pinned piece.
const SIZES: [usize; 13] = [
    0,
    1,
    2,
    4,
    8,
    9,
    943,
    8097,
    32_767,
    32_768,
    32_928,
    32_929,
    (4 << 20) + 77,
];

/// Bytes that differ for each seed, and don't repeat at any power of two.
pub fn pattern(seed: usize, len: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).map(|i| (i + seed * 3 + 1) as u8).collect();
    let mut bytes = period.repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

fn read(memory: &Mapping, offset: usize, len: usize) -> Vec<u8> {
    // SAFETY: Callers read only what no PE is writing.
    unsafe { (*memory.bytes(offset, len)).to_vec() }
}

fn neighbours(pe: &Pe) -> (usize, usize) {
    ((pe.me + pe.pes - 1) % pe.pes, (pe.me + 1) % pe.pes)
}

fn get(pe: &Pe, from: usize, at: Address, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    // SAFETY: A failure ends the test.
    unsafe { pe.net.get(from, at, &mut bytes[..], pe) }.unwrap();
    bytes
}

pub fn transfers(pe: &Pe) {
    let (left, right) = neighbours(pe);
    let offset = (4 << 20) - 3;
    for (region, memory) in [(HEAP, &pe.heap), (GLOBALS, &pe.globals)] {
        let at = Address {
            region,
            offset: offset as u64,
        };
        for len in SIZES {
            let (source, mut back) = (pattern(pe.me + len, len), vec![0; len]);
            if region == HEAP {
                pe.put(right, at, &source.clone()).unwrap();
            } else {
                // SAFETY: The source outlives the barrier.
                unsafe { pe.net.put_nbi(right, at, &source[..], pe) }.unwrap();
            }
            pe.barrier();
            assert!(
                read(memory, offset, len) == pattern(left + len, len),
                "put of {len}"
            );
            assert_eq!(
                [read(memory, offset - 1, 1), read(memory, offset + len, 1)],
                [[0], [0]]
            );
            assert!(get(pe, right, at, len) == source, "get of {len}");
            // SAFETY: The target outlives the barrier.
            unsafe { pe.net.get_nbi(right, at, &mut back[..], pe) }.unwrap();
            pe.barrier();
            assert!(back == source, "non-blocking get of {len}");
        }
    }
    assert!(
        get(
            pe,
            right,
            Address {
                region: CONSTANTS,
                offset: 0
            },
            1 << 17
        ) == [7; 1 << 17]
    );
}

pub fn blocks(pe: &Pe) {
    let (left, right) = neighbours(pe);
    for (len, count) in [(8, 5000), (3, 100), (1, 1), (40_000, 3), (8, 0)] {
        // Every second block of the source, backwards into every third of the target.
        let step = len as isize;
        let shape = Strided {
            len,
            count,
            local_stride: 2 * step,
            remote_stride: -3 * step,
        };
        let (top, source) = (3 * len * count, pattern(pe.me, 2 * len * count));
        // SAFETY: The source holds all the blocks.
        unsafe {
            pe.net
                .put_strided(right, heap(top), source.as_ptr(), shape, pe)
        }
        .unwrap();
        pe.barrier();
        let (theirs, mut back) = (pattern(left, source.len()), vec![0; source.len()]);
        // SAFETY: So does the target.
        unsafe {
            pe.net
                .get_strided(right, heap(top), back.as_mut_ptr(), shape, pe)
        }
        .unwrap();
        for block in 0..count {
            let place = 2 * len * block..2 * len * block + len;
            assert!(read(&pe.heap, top - 3 * len * block, len) == theirs[place.clone()]);
            assert!(back[place.clone()] == source[place.clone()]);
            assert!(back[place.end..][..len] == vec![0; len]);
        }
        pe.barrier();
    }
}

pub fn atomics(pe: &Pe) {
    let (net, (_, right)) = (&pe.net, neighbours(pe));
    for (width, offset, all) in [(Four, 0, u64::from(u32::MAX)), (Eight, 8, u64::MAX)] {
        for (atomic, old) in [
            (Atomic::Swap(u64::MAX), 0),
            (Atomic::Add(13), all),
            (Atomic::And(6), 12),
            (Atomic::Or(5), 4),
            (Atomic::Xor(3), 5),
            (
                Atomic::CompareSwap {
                    expected: 7,
                    new: 1,
                },
                6,
            ),
            (
                Atomic::CompareSwap {
                    expected: 6,
                    new: 9,
                },
                6,
            ),
            (Atomic::Fetch, 9),
        ] {
            assert_eq!(
                net.fetch_atomic(right, heap(offset), width, atomic, pe),
                Ok(old)
            );
        }
        assert_eq!(pe.get_word(right, heap(offset)), Ok(9));
    }
    // Two threads of each PE draw numbers from PE 0, which itself uses its CPU.
    let draw = || {
        let mut drawn = vec![0u64; 3000];
        for old in &mut drawn {
            if pe.me == 0 {
                *old = pe.word(16).fetch_add(1, SeqCst);
                continue;
            }
            let old = std::ptr::from_mut(old).cast();
            // SAFETY: The vector outlives the quiet.
            unsafe { net.fetch_atomic_nbi(0, heap(16), Eight, Atomic::Add(1), old, pe) }.unwrap();
        }
        net.quiet_pes(&[0], pe).unwrap();
        for old in drawn {
            net.atomic(0, heap(64 + old as usize * 4), Four, Atomic::Add(1), pe)
                .unwrap();
        }
    };
    std::thread::scope(|scope| (scope.spawn(draw), draw()).1);
    pe.barrier();
    assert!(pe.me != 0 || read(&pe.heap, 64, 18_000 * 4) == 1u32.to_le_bytes().repeat(18_000));
}

/// A fence orders packets and RDMA in all four combinations, and a signal follows its data.
pub fn ordering(pe: &Pe) {
    let (net, (left, right)) = (&pe.net, neighbours(pe));
    let lens = [8, 40_000];
    for round in 1..=48 {
        let (first, second) = (
            vec![0xFF; lens[round % 2]],
            pattern(pe.me + round, lens[round / 2 % 2]),
        );
        let signal = Atomic::Swap(round as u64);
        // SAFETY: The sources outlive the barrier.
        unsafe {
            net.put_nbi(right, heap(8), &first[..], pe).unwrap();
            net.fence(pe).unwrap();
            if round % 3 == 0 {
                net.put_signal(right, heap(8), &second[..], heap(0), signal, pe)
                    .unwrap();
            } else {
                net.put_nbi(right, heap(8), &second[..], pe).unwrap();
                net.fence(pe).unwrap();
                net.atomic(right, heap(0), Eight, signal, pe).unwrap();
            }
        }
        pe.until(|| pe.word(0).load(SeqCst) == round as u64);
        assert!(read(&pe.heap, 8, second.len()) == pattern(left + round, second.len()));
        pe.barrier();
    }
}

/// Everybody floods everybody with requests whose replies far exceed all buffers.
pub fn floods(pe: &Pe) {
    const GETS: usize = 600;
    const LEN: usize = 30_000;
    let (left, right) = neighbours(pe);
    // SAFETY: Nobody reads it before the barrier.
    unsafe { (*pe.heap.bytes(64, LEN)).copy_from_slice(&pattern(pe.me, LEN)) };
    pe.barrier();
    let target = Mapping::new(GETS * LEN);
    for i in 0..GETS {
        let to = [left, right][i % 2];
        // SAFETY: The target outlives the barrier.
        unsafe { pe.net.get_nbi(to, heap(64), target.bytes(i * LEN, LEN), pe) }.unwrap();
    }
    for i in 0..80_000 {
        pe.net
            .atomic([left, right][i % 2], heap(0), Eight, Atomic::Add(1), pe)
            .unwrap();
    }
    pe.barrier();
    assert_eq!(pe.word(0).load(SeqCst), 80_000);
    let expected = [pattern(left, LEN), pattern(right, LEN)];
    assert!((0..GETS).all(|i| read(&target, i * LEN, LEN) == expected[i % 2]));
}

pub fn messages(pe: &Pe) {
    let (net, (left, right)) = (&pe.net, neighbours(pe));
    // SAFETY: Every buffer outlives its message.
    unsafe {
        for len in SIZES {
            let (bytes, mut target) = (pattern(pe.me, len), vec![0; len + 1]);
            let sendings = [1, 2].map(|tag| net.start_send(right, 5, tag, &bytes[..], pe).unwrap());
            pe.until(|| net.arrived(5).iter().any(|envelope| envelope.tag == 2));
            assert_eq!(
                net.arrived(5),
                [1, 2].map(|tag| Envelope {
                    source: left,
                    tag,
                    len
                })
            );
            assert_eq!(net.arrived(4), []);
            if len > 0 {
                let refused = net.receive_into(left, 5, 2, &mut target[2..], pe);
                assert_eq!(refused, Err(Error::TooLong { len, room: len - 1 }));
            }
            assert_eq!(net.receive_into(left, 5, 2, &mut target[..], pe), Ok(len));
            assert!(target[..len] == pattern(left, len) && target[len] == 0);
            assert!(net.receive(left, 5, 1, pe).unwrap() == pattern(left, len));
            sendings
                .into_iter()
                .for_each(|sending| sending.finish(pe).unwrap());
            pe.barrier();
        }
        // More than the receiver will queue: the rest stays with the sender, and keeps its order.
        let all: Vec<_> = (0..400).map(|i| pattern(i, 800)).collect();
        let sendings: Vec<_> = all
            .iter()
            .map(|bytes| net.start_send(right, 6, 0, &bytes[..], pe).unwrap())
            .collect();
        pe.until(|| net.arrived(6).len() == all.len());
        assert!(
            all.iter()
                .all(|bytes| net.receive(left, 6, 0, pe).unwrap() == *bytes)
        );
        sendings
            .into_iter()
            .for_each(|sending| sending.finish(pe).unwrap());
    }
}

/// The home PE uses the lock's word directly.
pub fn locks(pe: &Pe) {
    let net = &pe.net;
    // The half being served wraps, and must not carry into the tickets.
    let start = u64::from(u32::MAX - 5);
    pe.word(0).store(start << 32 | start, SeqCst);
    pe.barrier();
    for _ in 0..30 {
        if pe.me == 0 {
            // SAFETY: It is the low half of an aligned word of the heap.
            let serving = unsafe { AtomicU32::from_ptr(pe.word(0).as_ptr().cast()) };
            let ticket = (pe.word(0).fetch_add(1 << 32, SeqCst) >> 32) as u32;
            pe.until(|| serving.load(SeqCst) == ticket);
            let count = pe.word(8).load(SeqCst);
            net.progress();
            pe.word(8).store(count + 1, SeqCst);
            // A third count lives on a PE that is often the next holder.
            let count = pe.get_word(1, heap(24)).unwrap();
            pe.put(1, heap(24), &(count + 1).to_le_bytes()).unwrap();
            let is_released = net.hand_over(heap(0));
            net.quiet(pe).unwrap();
            if !is_released {
                serving.fetch_add(1, SeqCst);
            }
        } else {
            net.acquire(0, heap(0), pe).unwrap();
            pe.put(
                0,
                heap(8),
                &(pe.get_word(0, heap(8)).unwrap() + 1).to_le_bytes(),
            )
            .unwrap();
            if pe.me == 1 {
                pe.word(24).store(pe.word(24).load(SeqCst) + 1, SeqCst);
            }
            // A second count lives on a third PE, and is up to date for the next holder too.
            let count = pe.get_word(2, heap(16)).unwrap();
            if count % 3 != 2 || pe.me == 1 {
                pe.put(2, heap(16), &(count + 1).to_le_bytes()).unwrap();
            } else {
                net.fetch_atomic(2, heap(16), Eight, Atomic::Add(1), pe)
                    .unwrap();
            }
            net.release(0, heap(0), pe).unwrap();
        }
    }
    pe.barrier();
    assert_eq!(pe.get_word(0, heap(8)), Ok(90));
    assert_eq!(pe.get_word(0, heap(0)), Ok(84 << 32 | 84));
    assert_eq!(pe.get_word(2, heap(16)), Ok(60));
    assert_eq!(pe.get_word(1, heap(24)), Ok(60));
}

pub fn active_messages(pe: &Pe) {
    let (net, (left, right)) = (&pe.net, neighbours(pe));
    let (longest, replies) = (net.max_active_len(), Arc::new(AtomicU64::new(0)));
    net.register(1, move |request| {
        assert_eq!(request.source, left);
        assert!(request.reply(200, &vec![0; longest + 1]).is_err());
        request
            .reply(200, &vec![request.payload[0]; longest])
            .unwrap();
        assert!(request.reply(200, &[]).is_err());
    });
    let count = replies.clone();
    net.register(200, move |reply| {
        assert!(reply.payload == vec![count.fetch_add(1, SeqCst) as u8; longest]);
        assert!(reply.reply(1, &[]).is_err());
    });
    pe.barrier();
    (0..500).for_each(|i| net.send_active(right, 1, &[i as u8], pe).unwrap());
    pe.until(|| replies.load(SeqCst) == 500);
    pe.barrier();
    assert_eq!(
        (net.counters().active_sent, net.counters().active_handled),
        (1000, 1000)
    );
}

/// Registrations stay right when private buffers are replaced and the heap shrinks and grows.
pub fn remapping(pe: &Pe) {
    const LEN: usize = 1 << 20;
    let ((left, right), private, offset) = (neighbours(pe), Mapping::new(LEN), 20 << 20);
    for round in 0..4 {
        let (access, flags) = (
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE | MapFlags::FIXED,
        );
        // SAFETY: This swaps the pages of our own mapping, which no operation is using.
        unsafe {
            mm::mmap_anonymous(private.0.start.cast(), LEN, access, flags).unwrap();
            (*private.bytes(0, LEN)).copy_from_slice(&pattern(pe.me + round, LEN));
            pe.net
                .put(right, heap(offset), private.bytes(0, LEN), pe)
                .unwrap();
        }
        pe.barrier();
        assert!(read(&pe.heap, offset, LEN) == pattern(left + round, LEN));
        // Both of these are unmapped or freed while the network lives on.
        let (mapped, allocated) = (Mapping::new(LEN), get(pe, right, heap(offset), LEN));
        // SAFETY: The buffers outlive the message.
        unsafe {
            let sending = pe.net.start_send(right, 0, 0, &allocated[..], pe).unwrap();
            pe.net
                .receive_into(left, 0, 0, mapped.bytes(0, LEN), pe)
                .unwrap();
            sending.finish(pe).unwrap();
        }
        assert!(read(&mapped, 0, LEN) == pattern(left + round, LEN));
        pe.barrier();
        let kept = pe.net.set_heap_len(4096).unwrap();
        assert_eq!(kept, if pe.net.pins_memory() { 4 << 20 } else { 4096 });
        assert!(matches!(
            pe.put(right, heap(offset), &[1]),
            Err(Error::Invalid(_))
        ));
        pe.net.set_heap_len(HEAP_LEN).unwrap();
        pe.barrier();
    }
}

/// Private memory, which is replaced at the same address between rounds.
pub fn everything(pe: &Pe) {
    const LEN: usize = (4 << 20) + 77;
    let (next, previous) = neighbours(pe);
    let private = Mapping::new(LEN);
    let anywhere = Address {
        region: EVERYTHING,
        offset: private.0.start as u64,
    };
    assert!(matches!(
        pe.put(next, anywhere, &[1]),
        Err(Error::Invalid(_))
    ));
    // SAFETY: The PEs name only each other's private mappings.
    unsafe { pe.net.expose_everything() };
    pe.word(0).store(anywhere.offset, SeqCst);
    pe.barrier();
    let at = Address {
        offset: pe.get_word(next, heap(0)).unwrap(),
        ..anywhere
    };
    for len in [8, LEN, LEN] {
        let (access, flags) = (
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE | MapFlags::FIXED,
        );
        // SAFETY: The mapping is ours, and idle.
        unsafe { mm::mmap_anonymous(private.0.start.cast(), LEN, access, flags) }.unwrap();
        pe.barrier();
        let (bytes, mut back) = (pattern(pe.me, len), vec![0; len]);
        pe.put(next, at, &bytes).unwrap();
        pe.net.quiet(pe).unwrap();
        // SAFETY: The buffer outlives the call.
        unsafe { pe.net.get(next, at, &mut back[..], pe) }.unwrap();
        pe.barrier();
        assert!(back == bytes && read(&private, 0, len) == pattern(previous, len));
    }
    pe.barrier();
}

pub fn milestones(pe: &Pe) {
    let (net, next) = (&pe.net, neighbours(pe).0);
    let (bytes, mut back) = (pattern(next, 1 << 20), vec![0; 1 << 20]);
    // SAFETY: Both buffers stay until their milestones have passed.
    unsafe {
        net.put_nbi(next, heap(0), &bytes[..], pe).unwrap();
        net.fence_pe(next, pe).unwrap();
        net.atomic(
            next,
            heap(0),
            Four,
            Atomic::MaskSwap {
                mask: 0xFF00,
                new: 0x7777,
            },
            pe,
        )
        .unwrap();
        net.pass(&net.milestone(Some(next)).unwrap(), pe).unwrap();
        net.get_nbi(next, heap(0), &mut back[..], pe).unwrap();
    }
    let milestone = net.milestone(None).unwrap();
    pe.until(|| net.has_passed(&milestone).unwrap());
    assert!(back[..2] == [bytes[0], 0x77] && back[2..] == bytes[2..]);
}
