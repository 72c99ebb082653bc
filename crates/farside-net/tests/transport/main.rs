//! The transport between real endpoints on loopback, and on a strict stand-in for hardware.
//!
//! They need a C compiler and libfabric with its headers. Set `FARSIDE_TEST_LIBFABRIC` to run
//! them on another build of the library.

mod congestion;
mod faults;
mod operations;
mod outages;
mod pe;
mod recovery;

use farside_net::Options;
use pe::{Pe, loopback};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

fn strict(provider: &str) -> Options {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transport");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let built = tempfile::NamedTempFile::new_in(folder)
            .unwrap()
            .into_temp_path();
        let status = std::process::Command::new("cc")
            .args([
                "-shared", "-fPIC", "-g", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread",
            ])
            .args([
                "strict_fabric.c",
                "-Wl,--version-script=strict_fabric.map",
                "-o",
            ])
            .arg(&built)
            .current_dir(source)
            .status();
        assert!(
            status.unwrap().success(),
            "the stand-in needs libfabric's headers"
        );
        let library = folder.join("libstrict_fabric.so");
        built.persist(&library).unwrap();
        library
    });
    Options {
        library: Some(LIBRARY.clone()),
        provider: Some(provider.into()),
        ..Options::default()
    }
}

fn rxm() -> Options {
    Options {
        provider: Some("tcp;ofi_rxm".into()),
        ..loopback()
    }
}

fn connect(pes: &[Pe]) {
    let cards: Vec<_> = pes.iter().map(|pe| pe.net.card()).collect();
    pes.iter().for_each(|pe| pe.net.connect(&cards).unwrap());
}

fn connected<const N: usize>(options: &Options) -> [Pe; N] {
    let pes = std::array::from_fn(|me| Pe::open(me, N, options));
    connect(&pes);
    pes
}

/// Runs `program` on three PEs, each a thread with an endpoint of its own, and closes them.
fn job(options: &Options, program: fn(&Pe)) {
    let pes = connected::<3>(options);
    std::thread::scope(|scope| {
        for pe in &pes {
            scope.spawn(move || {
                program(pe);
                pe.barrier();
                assert_eq!(pe.net.counters().rejected, 0);
                pe.net.close(pe).unwrap();
            });
        }
    });
}

#[test]
#[ignore = "needs an RDMA device: tests/soft-roce.sh makes one in a virtual machine"]
fn real_verbs() {
    use operations::*;
    let options = Options {
        provider: Some("verbs;ofi_rxm".into()),
        interface: None,
        ..loopback()
    };
    let programs = [
        transfers,
        blocks,
        atomics,
        ordering,
        floods,
        messages,
        locks,
        active_messages,
        remapping,
        everything,
        milestones,
    ];
    for program in programs {
        job(&options, program);
    }
}

/// Runs every program of `operations` under every named set of options.
macro_rules! matrix {
    ($programs:tt $($name:ident: $options:expr,)*) => {
        $(mod $name {
            use super::*;
            matrix!(@tests $programs $options);
        })*
    };
    (@tests [$($program:ident),*] $options:expr) => {
        $(#[test]
        fn $program() {
            job(&$options, operations::$program);
        })*
    };
}

matrix! {
    [transfers, blocks, atomics, ordering, floods, messages, locks, active_messages, remapping, everything, milestones]
    default_provider: loopback(),
    rxm: super::rxm(),
    basic_registration: Options { basic_registration: true, ..loopback() },
    without_rdma: Options { rdma: false, ..loopback() },
    smallest_buffers: Options { buffer_bytes: 1 << 20, ..loopback() },
    strict_verbs: strict("verbs;ofi_rxm"),
    strict_efa: strict("efa"),
    strict_cxi: strict("cxi"),
    strict_psm3: strict("psm3"),
    strict_and_little_pinned: Options { pin_limit: 5 << 20, ..strict("everything") },
}
