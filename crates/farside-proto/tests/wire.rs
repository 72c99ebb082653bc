//! The decoder on good records and on arbitrary bytes.

use farside_proto::wire::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fmt::Debug;

fn encoded(record: &impl Record) -> Vec<u8> {
    let mut bytes = vec![0xAB; record.head_len() + record.payload_len()];
    record.encode(&mut bytes[..record.head_len()]);
    bytes
}

/// Whatever decodes must take exactly its own length, and survive a round trip.
fn decode_all<R: Record + PartialEq + Debug>(mut body: &[u8]) {
    loop {
        let before = body.len();
        let Ok((record, payload)) = R::decode(&mut body) else {
            assert_eq!(body.len(), before);
            return;
        };
        assert!(record.head_len() <= MAX_HEAD_LEN);
        assert_eq!(payload.len(), record.payload_len());
        assert_eq!(before - body.len(), record.head_len() + payload.len());
        assert_eq!(R::decode(&mut &encoded(&record)[..]).unwrap().0, record);
    }
}

fn requests(number: u64, len: u16) -> Vec<Request> {
    let at = Address {
        region: number as u8,
        offset: number % MAX_REGION_LEN,
    };
    let blocks = Blocks {
        len,
        count: 3,
        stride: number as i64,
    };
    let (channel, tag, token) = (number, !number, (number >> 7) as u32);
    let key = Some(Key {
        key: number,
        start: !number,
    });
    let mut all = vec![
        Request::Put { at, len },
        Request::Get { at, len },
        Request::PutBlocks { at, blocks },
        Request::GetBlocks { at, blocks },
        Request::Key { at },
        Request::Lock { at, token },
        Request::Letter { channel, tag, len },
        Request::Offer {
            channel,
            tag,
            len: number / 3,
            token,
            key,
        },
        Request::Offer {
            channel,
            tag,
            len: 0,
            token,
            key: None,
        },
        Request::Pull {
            token,
            offset: number,
            len,
        },
        Request::Taken { token },
        Request::TryLock { at },
        Request::Unlock { at },
        Request::Grant { token },
        Request::Rekey { token },
        Request::ActivePart { token, len },
        Request::ActiveEnd {
            handler: at.region,
            token,
        },
        Request::Lease {
            at,
            len: !token,
            write: len > 9,
            token,
        },
        Request::EndLease { token },
        Request::Active {
            handler: at.region,
            len,
        },
    ];
    let simple = [
        Atomic::Swap,
        Atomic::Add,
        Atomic::And,
        Atomic::Or,
        Atomic::Xor,
    ];
    let others = [
        Atomic::Fetch,
        Atomic::MaskSwap {
            mask: number,
            new: !number,
        },
        Atomic::CompareSwap {
            expected: number,
            new: !number,
        },
    ];
    for atomic in simple.map(|make| make(number)).into_iter().chain(others) {
        for (width, fetch) in [(Width::Four, true), (Width::Eight, false)] {
            all.push(Request::Atomic {
                at,
                width,
                atomic,
                fetch,
            });
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn requests_decode_whole_or_not_at_all(number: u64, len in 0u16..20) {
        for request in requests(number, len) {
            let bytes = encoded(&request);
            prop_assert_eq!(Request::decode(&mut &bytes[..]).unwrap().0, request);
            for cut in 0..bytes.len() {
                prop_assert_eq!(Request::decode(&mut &bytes[..cut]), Err(Malformed::Truncated));
            }
        }
    }

    /// Small bytes are favoured, since they make known codes and lengths that fit.
    #[test]
    fn arbitrary_bodies(body in prop::collection::vec(prop_oneof![Just(0), 0u8..24, any::<u8>()], 0..300)) {
        for start in 0..body.len() {
            decode_all::<Request>(&body[start..]);
            decode_all::<Reply>(&body[start..]);
        }
    }

    #[test]
    fn a_header_needs_the_whole_secret(secret: u128, bit in 0..128, words: [u32; 5], flags: [bool; 4]) {
        let [source, sequence, received, handled, taken] = words;
        let [requests, wants_answer, goodbye, wants_repeats] = flags;
        let header = Header { source, sequence, received, handled, taken, requests, wants_answer, goodbye, wants_repeats };
        let bytes = header.encode(secret);
        prop_assert_eq!(Header::claimed_source(&bytes), Some(source));
        prop_assert_eq!(Header::decode(&bytes, secret), Ok((header, &[][..])));
        prop_assert_eq!(Header::decode(&bytes, secret ^ 1u128 << bit), Err(Malformed::WrongSecret));
        prop_assert_eq!(Header::decode(&bytes[..HEADER_LEN - 1], secret), Err(Malformed::Truncated));
    }
}
