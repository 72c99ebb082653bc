use super::*;
use crate::cluster::messages::{Down, Up};
use proptest::prelude::*;

#[test]
fn stray_text_among_the_frames_is_noticed() {
    let mut decoder = Decoder::default();
    decoder.feed(&[&encode(&7u8)[..], b"You have mail.\n"].concat());
    assert_eq!(decoder.next(), Ok(Some(7u8)));
    assert_eq!(decoder.next::<u8>(), Err(Garbled));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn frames_follow_any_noise_in_pieces_of_any_size(
        noise in prop::collection::vec(any::<u8>(), 0..300),
        sent in prop::collection::vec(".{0,20}", 0..4),
        piece in 1..200usize,
    ) {
        let bytes = [noise, greeting(), sent.iter().flat_map(encode).collect()].concat();
        let (mut decoder, mut version, mut received) = (Decoder::default(), None, Vec::<String>::new());
        for piece in bytes.chunks(piece) {
            decoder.feed(piece);
            version = version.or_else(|| decoder.greeting());
            while version.is_some() && let Some(text) = decoder.next().unwrap() {
                received.push(text);
            }
        }
        prop_assert_eq!(version.as_deref(), Some(VERSION));
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn any_whole_frame_is_a_message_or_garbled(body in prop::collection::vec(prop_oneof![0..8u8, any::<u8>()], 0..60)) {
        let len = body.len() as u32;
        let frame = [&len.to_le_bytes()[..], &(!len).to_le_bytes(), &body].concat();
        let mut decoder = Decoder::default();
        decoder.feed(&frame.repeat(2));
        prop_assert!(!matches!(decoder.next::<Up>(), Ok(None)));
        prop_assert!(!matches!(decoder.next::<Down>(), Ok(None)));
    }
}
