//! Each model must pass as written, and fail once its atomics are relaxed.

use std::{Orderings, explore};

macro_rules! models {
    ($($model:ident),+ $(,)?) => {$(
        mod $model {
            use super::*;

            #[test]
            fn holds() {
                explore(Orderings::AsWritten, farside_loom::models::$model);
            }

            #[test]
            fn needs_its_orderings() {
                assert_fails(stringify!($model), farside_loom::models::$model);
            }
        }
    )+};
}

/// Runs in a child, since loom may abort the process when a model fails.
fn assert_fails(name: &str, model: fn()) {
    const IS_CHILD: &str = "FARSIDE_LOOM_RELAXED";
    if std::env::var_os(IS_CHILD).is_some() {
        return explore(Orderings::AllRelaxed, model);
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args([
            "--exact",
            "--nocapture",
            &format!("{name}::needs_its_orderings"),
        ])
        .envs([(IS_CHILD, "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stderr);
    let is_caught = ["Causality violation", "deadlock", "assertion"].map(|s| report.contains(s));
    assert!(
        !child.status.success() && is_caught.contains(&true),
        "{report}"
    );
}

models!(
    rounds_carry_payloads_and_reuse_slots,
    a_bed_loses_no_wake_up,
    a_bell_loses_no_ring,
    a_ticket_lock_excludes_and_orders,
    a_chain_gives_each_key_one_entry,
    a_handle_shows_a_whole_object_or_none,
    the_first_ending_stands_with_its_reason,
    a_seat_publishes_what_came_before,
    the_network_lock_excludes_and_orders,
    a_signal_follows_its_data,
);
