//! The shortest run of `cargo xtask soak`.

use farside_tests::{requires, soak};
use std::time::Duration;

#[test]
fn a_job_of_everything_survives_kills_and_does_not_grow() {
    requires!("libfabric");
    println!("{}", soak::run(Duration::ZERO, 1));
}
