use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

type Bits = u128;

fn listed(bits: Bits) -> Vec<u32> {
    (0..Bits::BITS).filter(|pe| bits >> pe & 1 != 0).collect()
}

fn set_of(bits: Bits) -> Set {
    listed(bits).into_iter().collect()
}

/// Noise, or a few progressions, which take the short cuts.
fn bits() -> impl Strategy<Value = Bits> {
    let progression = (0..100u32, 1..13u32, 0..70u32).prop_map(|(first, stride, len)| {
        let pes = (0..len).map(|index| first + index * stride);
        pes.filter_map(|pe| (1 as Bits).checked_shl(pe))
            .sum::<Bits>()
    });
    let progressions = prop::collection::vec(progression, 0..4)
        .prop_map(|all| all.into_iter().fold(0, |a, b| a ^ b));
    prop_oneof![1 => any::<Bits>(), 6 => progressions]
}

/// The fewest progressions into which the list can be cut, by trying every cut.
fn fewest_runs(pes: &[u32]) -> usize {
    let mut fewest = vec![0; pes.len() + 1];
    for end in 1..=pes.len() {
        let is_run = |&start: &usize| pes[start..end].windows(3).all(|w| w[0] + w[2] == 2 * w[1]);
        let starts = (0..end).rev().take_while(is_run);
        fewest[end] = starts.map(|start| fewest[start] + 1).min().unwrap();
    }
    fewest[pes.len()]
}

fn assert_is(set: &Set, bits: Bits) {
    assert_eq!(set.iter().collect::<Vec<_>>(), listed(bits));
    assert_eq!(*set, set_of(bits));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_algebra_matches_a_bit_set(a in bits(), b in bits()) {
        let (x, y) = (set_of(a), set_of(b));
        assert_is(&x.union(&y), a | b);
        assert_is(&x.intersection(&y), a & b);
        assert_is(&x.difference(&y), a & !b);
    }

    #[test]
    fn the_form_is_the_simplest_and_indices_match_a_list(a in bits()) {
        let (set, list) = (set_of(a), listed(a));
        assert_eq!(set.runs().len(), fewest_runs(&list));
        assert_eq!(set.size() as usize, list.len());
        for n in 0..130 {
            assert_eq!(set.pe(n), list.get(n as usize).copied());
            assert_eq!(set.index_of(n), list.binary_search(&n).ok().map(|at| at as u32));
        }
    }

    #[test]
    fn selections_match_a_list(a in bits(), start in -1..40i64, stride in -4..7i64, size in -1..14i64) {
        let (set, list) = (set_of(a), listed(a));
        let pick = |index: i64| list.get(usize::try_from(index).ok()?).copied();
        let strided: Option<Set> = (0..size).map(|step| pick(start + step * stride)).collect();
        let is_sound = size >= 0 && (stride != 0 || size < 2);
        assert_eq!(set.strided(start, stride, size).ok(), strided.filter(|_| is_sound));
        let range: Option<Set> = (start..=start + size).map(pick).collect();
        assert_eq!(set.range(start, start + size).ok(), range.filter(|_| size >= 0));
    }
}

/// Walking over these sets' PEs would take minutes.
#[test]
fn the_cost_follows_the_runs_and_not_the_pes() {
    let all = Set::all(u32::MAX);
    let every = |first: i64, stride: i64| {
        let size = (i64::from(u32::MAX) - first + stride - 1) / stride;
        all.strided(first, stride, size).unwrap()
    };
    let (evens, odds) = (every(0, 2), every(1, 2));
    for _ in 0..100 {
        assert_eq!(evens.union(&odds), all);
        assert_eq!(evens.union(&every(6, 10)), evens);
        assert_eq!(all.difference(&evens), odds);
        assert_eq!(evens.difference(&odds), evens);
        assert_eq!(every(1, 6).intersection(&every(3, 10)), every(13, 30));
        assert_eq!(every(5, 65_521).intersection(&every(5, 65_537)).size(), 2);
        assert_eq!(all.difference(&every(9, 1 << 30)).runs().len(), 5);
        assert_eq!(evens.union(&every(9, 1 << 30)).size(), evens.size() + 4);
    }
}

#[test]
fn extreme_selections_are_refused() {
    let all = Set::all(4);
    assert!(all.strided(0, i64::MAX, i64::MAX).is_err());
    assert!(all.strided(3, i64::MIN, 2).is_err());
    assert!(all.range(i64::MIN, i64::MAX).is_err());
    assert_eq!(all.strided(3, i64::MIN, 1), Ok([3].into_iter().collect()));
}
