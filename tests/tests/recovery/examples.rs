//! The examples give the same results with kills as without.

use farside_tests::{Build, Outcome, Program, root};

fn example(name: &str) -> Program {
    Build::new(root().join(format!("examples/{name}.c"))).compile()
}

/// Kills these PEs a third of the way through a run like `calm`. A machine's load can move a kill
/// outside the part that is protected, which must then end the job cleanly, and is tried again.
fn survived(program: &Program, arguments: &[&str], victims: &[u32], calm: &Outcome) -> Outcome {
    let mut outcomes = [3, 2, 5, 9, 4, 17].into_iter().map(|fraction| {
        let at = calm.elapsed.as_secs_f64() / f64::from(fraction);
        let kills = victims
            .iter()
            .flat_map(|pe| ["--kill".into(), format!("{pe}@{at:.3}")]);
        let outcome = program.job(4).flags(kills).args(arguments).run();
        outcome.assert(
            matches!(outcome.status.code(), Some(0 | 137))
                || outcome.stderr.contains("can't recover"),
            "success or a clean end",
        );
        outcome
    });
    let has_survived = |outcome: &Outcome| {
        outcome.status.success()
            && victims
                .iter()
                .all(|pe| outcome.stderr.contains(&format!("PE {pe} was killed")))
    };
    outcomes
        .find(has_survived)
        .expect("one run at least survives its kills")
}

/// The calm run's last line, which must be the same after the kills as far as its first comma.
fn result_despite_kills(name: &str, arguments: &[&str], victims: &[u32]) -> String {
    let program = example(name);
    let calm = program.job(4).args(arguments).run();
    calm.assert_success().assert_quiet();
    let result = calm
        .stdout
        .lines()
        .last()
        .unwrap()
        .split(',')
        .next()
        .unwrap();
    survived(&program, arguments, victims, &calm).assert_stdout_contains(result);
    result.into()
}

#[test]
fn heat_rolls_back() {
    let result = result_despite_kills("heat_resilient", &["512", "512", "3000"], &[0, 2]);
    assert!(result.ends_with(": correct"), "{result}");
}

#[test]
fn workers_take_over_lost_tasks() {
    assert_eq!(
        result_despite_kills("workers", &["100"], &[1, 3]),
        "148933 primes below 2000000"
    );
}

#[test]
fn the_solver_shrinks() {
    let result = result_despite_kills("shrinking", &["200"], &[0, 2]);
    let error: f64 = result.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(error < 1e-9, "{result}");
}

#[test]
fn a_checksum_rebuilds_a_band() {
    let (size, rows) = (1200, 256);
    let input = |matrix: i64, index: usize| {
        ((matrix * 7919 + index as i64) as u64).wrapping_mul(2_654_435_761) % 1000
    };
    let mut digest = 0u64;
    for k in 0..size {
        // The digest weighs C's cells linearly, so each row of B comes down to two sums.
        let row = (0..size).map(|j| (input(-1, k * size + j), j as u64));
        let (sum, moment) = row.fold((0, 0), |(sum, moment), (b, j)| (sum + b, moment + b * j));
        for (pe, i) in (0..3).flat_map(|pe| (0..rows).map(move |i| (pe, i))) {
            let weight = (i * size) as u64 + pe as u64 + 1;
            digest =
                digest.wrapping_add(input(pe, i * size + k).wrapping_mul(weight * sum + moment));
        }
    }
    let result = result_despite_kills("checksums", &["1200"], &[1]);
    assert_eq!(result, format!("digest of the product: {digest:016x}"));
}
