//! `cargo xtask`: tests, lints, generation, benchmarks and packages.

mod abi;
mod bench;
mod dist;
mod generate;
mod instructions;
mod lint;
mod packages;
mod process;
mod python;
mod test;

use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build and install Farside under the target directory, and run every test
    Test {
        /// Filters and flags for `cargo test`, such as `--test linking lto`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Check the Rust, C, shell and Python sources
    Lint,
    /// Write the headers and wrappers from the API table
    Generate {
        /// Write nothing, and fail if they or the library's exports differ from the table
        #[arg(long)]
        check: bool,
    },
    /// Check that the C ABI and the Rust API have only grown
    Abi {
        /// Add what is new to the baselines
        #[arg(long)]
        extend: bool,
    },
    /// Count the instructions of the fast paths, and compare them with their budgets
    Instructions {
        /// Set the budgets from the counts
        #[arg(long)]
        update: bool,
    },
    /// Run a long job with kills, and fail if it hangs, errs or grows
    Soak {
        #[arg(long, default_value_t = 20)]
        minutes: u32,
        /// Chooses the kills
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Compare speed with Open MPI and the hardware's floor, and measure memory
    Bench(bench::Options),
    /// Build a wheel and a Debian package
    Dist(dist::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test { arguments } => test::run(&arguments),
        Task::Lint => lint::run().map(|()| ExitCode::SUCCESS),
        Task::Generate { check } => generate::run(check).map(|()| ExitCode::SUCCESS),
        Task::Abi { extend } => abi::run(extend).map(|()| ExitCode::SUCCESS),
        Task::Instructions { update } => instructions::run(update).map(|()| ExitCode::SUCCESS),
        Task::Soak { minutes, seed } => {
            let duration = Duration::from_secs(60) * minutes;
            println!("{}", farside_tests::soak::run(duration, seed));
            Ok(ExitCode::SUCCESS)
        }
        Task::Bench(options) => bench::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Dist(options) => dist::run(&options).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("xtask: {error:#}");
        ExitCode::FAILURE
    })
}
