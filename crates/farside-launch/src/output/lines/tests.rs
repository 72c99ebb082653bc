use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn merger(is_terminal: bool, tags: &[&str]) -> Merger<Vec<u8>> {
    let mut merger = Merger::new(Vec::new(), is_terminal);
    for (id, tag) in tags.iter().enumerate() {
        merger.add_source(tag, id == 0);
    }
    merger
}

fn written(merger: &mut Merger<Vec<u8>>, now: Instant) -> String {
    merger.flush(now).unwrap();
    String::from_utf8(mem::take(merger.sink.get_mut())).unwrap()
}

#[test]
fn a_last_line_gets_a_newline_only_to_part_it_from_the_next() {
    let (mut merger, now) = (merger(false, &["", ""]), Instant::now());
    merger.feed(0, b"a", now).unwrap();
    merger.feed(1, b"b", now).unwrap();
    merger.close(0, now).unwrap();
    merger.close(1, now).unwrap();
    assert_eq!(written(&mut merger, now), "a\nb");
}

#[test]
fn a_prompt_holds_a_pipe_until_its_line_ends() {
    let (mut merger, now) = (merger(false, &["[0] ", "[1] "]), Instant::now());
    merger.feed(0, b"name? ", now).unwrap();
    assert_eq!(written(&mut merger, now), "");
    assert_eq!(merger.deadline(), Some(now + PROMPT_DELAY));
    assert_eq!(written(&mut merger, now + PROMPT_DELAY), "[0] name? ");
    merger.feed(1, b"news\n", now).unwrap();
    assert_eq!(merger.deadline(), None);
    merger.feed(0, b"thanks\n", now).unwrap();
    assert_eq!(written(&mut merger, now), "thanks\n[1] news\n");
}

#[test]
fn a_prompt_on_a_terminal_makes_way_and_returns_whole() {
    let (mut merger, now) = (merger(true, &["", ""]), Instant::now());
    merger.feed(1, b"working", now).unwrap();
    assert_eq!(written(&mut merger, now + PROMPT_DELAY), "working");
    merger.feed(0, b"news\n", now).unwrap();
    assert_eq!(merger.deadline(), Some(now + PROMPT_HOLD));
    assert_eq!(written(&mut merger, now + PROMPT_HOLD), "\nnews\n");
    merger.feed(1, b", done\n", now).unwrap();
    assert_eq!(written(&mut merger, now), "working, done\n");
}

/// A write: its source, the length of its text, whether a newline follows, and the length after.
fn any_write() -> impl Strategy<Value = (usize, usize, bool, usize)> {
    let length = || prop_oneof![0..4usize, 0..LINE_LIMIT / 2];
    (0..3usize, length(), prop::bool::weighted(0.2), length())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 64,
        ..Default::default()
    })]

    #[test]
    fn lines_arrive_whole_and_in_order(
        writes in prop::collection::vec(any_write(), 0..40),
        closing_order in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let (tags, letters) = (["0", "1", "2"], ["a", "b", "c"]);
        let (mut merger, mut now) = (merger(false, &tags), Instant::now());
        let (mut sent, mut output) = (vec![String::new(); 3], String::new());
        for (id, before, newline, after) in writes {
            let parts = [letters[id].repeat(before), letters[id].repeat(after)];
            let text = parts.join(if newline { "\n" } else { "" });
            merger.feed(id, text.as_bytes(), now).unwrap();
            prop_assert!(merger.sources[id].line.len() <= LINE_LIMIT);
            sent[id] += &text;
            now += PROMPT_DELAY / 2;
            output += &written(&mut merger, now);
        }
        for id in closing_order {
            merger.close(id, now).unwrap();
        }
        output += &written(&mut merger, now);
        prop_assert_eq!(output.lines().count(), sent.iter().flat_map(|s| s.lines()).count());
        for (tag, sent) in tags.iter().zip(&sent) {
            let received = output.lines().filter_map(|line| line.strip_prefix(tag));
            prop_assert!(received.eq(sent.lines()));
        }
    }
}

#[test]
fn a_new_source_takes_a_closed_ones_place_once_that_has_been_written() {
    let (mut merger, now) = (merger(false, &["", ""]), Instant::now());
    merger.feed(0, b"name? ", now).unwrap();
    assert_eq!(written(&mut merger, now + PROMPT_DELAY), "name? ");
    merger.feed(1, b"last words", now).unwrap();
    merger.close(1, now).unwrap();
    assert_eq!(merger.add_source("", false), 2);
    merger.feed(0, b"thanks\n", now).unwrap();
    assert_eq!(merger.add_source("", false), 3);
    merger.feed(3, b"news\n", now).unwrap();
    assert_eq!(merger.add_source("", false), 1);
    assert_eq!(written(&mut merger, now), "thanks\nlast words\nnews\n");
}
