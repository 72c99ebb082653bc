//! How jobs start and end under each launcher.

use super::launchers::{Launcher, Site, under_each_launcher};
use farside_tests::{Build, Outcome, program, requires};

under_each_launcher!(on_one_node, on_two_nodes);

const PES: usize = 3;

fn on_one_node(site: &Site) {
    let hello = program("foreign/hello.c");
    let child = |outcome: &Outcome| outcome.stdout.matches("PE 0 of 1 maps 0\n").count();
    let outcome = site.run(site.job(1, PES).arg(&hello).arg(&hello));
    outcome.assert_success().assert_quiet();
    outcome.assert(
        child(&outcome) == 2 * PES,
        "every child to be a job of one PE",
    );
    for pe in 0..PES {
        outcome.assert_stdout_contains(&format!("PE {pe} of 3 maps 0 1 2\n"));
    }
    endings(site, 1);
    let deadlock = site.launch(1, PES, program("foreign/ending.c"), "deadlock 0");
    deadlock
        .assert_status(1)
        .assert_stderr_count("farside: deadlock", 1);
}

fn on_two_nodes(site: &Site) {
    let outcome = site.launch(2, PES, program("foreign/hello.c"), "");
    outcome.assert_success().assert_quiet();
    let places = [
        "PE 0 of 3 maps 0 2",
        "PE 1 of 3 maps 1",
        "PE 2 of 3 maps 0 2",
    ];
    outcome.assert(
        outcome.sorted_lines() == places,
        "PEs 0 and 2 to share a node",
    );
    endings(site, 2);
}

/// With no neighbour to notice, and a launcher that kills nobody.
#[test]
fn the_only_pe_of_a_node_fails_under_plain_srun() {
    let Some(site) = Site::new(Launcher::SlurmPmi2) else {
        return;
    };
    let end = |how| site.launch(2, 2, program("foreign/ending.c"), how);
    end("exit 3").assert_status(3);
    end("crash 0").assert_status(139);
    end("killed 0")
        .assert_failure()
        .assert_stderr_contains("PE 1");
}

#[test]
fn a_crowded_node_with_the_static_library_opens_no_port() {
    requires!("strace");
    let Some(site) = Site::new(Launcher::Hydra) else {
        return;
    };
    let hello = Build::new("foreign/hello.c")
        .flag("-static-libfarside")
        .compile();
    let outcome = site.launch(1, 130, &hello, "");
    let pes = outcome.stdout.matches(" of 130 maps 0 1 2 ").count();
    outcome
        .assert_success()
        .assert(pes == 130, "one job of 130");

    let strace = ["strace", "-fqq", "-e", "trace=socket,openat"];
    site.run(site.job(1, 2).args(strace).arg(&hello))
        .assert_success()
        .assert_stderr_contains("AF_UNIX")
        .assert_stderr_count("AF_INET", 0)
        .assert_stderr_count("libfabric", 0);
}

fn endings(site: &Site, nodes: usize) {
    let ending = program("foreign/ending.c");
    let end = |how| site.launch(nodes, PES, &ending, how);
    let orderly = |how, status, message: Option<&str>| {
        let outcome = end(how);
        outcome.assert_status(status);
        outcome.assert_stderr_count("farside: ", message.iter().count());
        outcome.assert_stderr_contains(message.unwrap_or_default());
        // Open MPI 5 may pass an unfinished line to the wrong stream.
        let output = format!("{}{}", outcome.stdout, outcome.stderr);
        let flushed = output.matches("<unflushed>").count();
        outcome.assert(flushed == PES, "every PE to flush its output");
        let is_quiet = outcome.stderr.replace("<unflushed>", "").is_empty();
        outcome.assert(is_quiet || status != 0, "no complaint from the launcher");
    };
    end("finalized 5")
        .assert_status(5)
        .assert_stderr_count("farside: ", 0);
    orderly("everybody 0", 0, None);
    orderly("global_exit 0", 0, None);
    orderly("global_exit 7", 7, None);
    orderly("exit 3", 3, Some("PE 2 exited with status 3"));
    orderly("mistake 0", 1, Some("PE 2: shmem_long_p at "));
    // The crashed PE races with its own helper thread and with the launcher. Hydra's jobs are quick.
    let crashes = if site.launcher == Launcher::Hydra {
        8
    } else {
        1
    };
    for _ in 0..crashes {
        orderly("crash 0", 139, Some("PE 2 crashed with SIGSEGV"));
    }
    // On several nodes, each may have a crash of its own to report.
    end("all_crash 0")
        .assert_status(139)
        .assert_stderr_contains("crashed with SIGSEGV");
    if site.launcher == Launcher::Hydra {
        let dumped = end("dump 0");
        dumped.assert_stderr_count("farside: PE 2 crashed with SIGSEGV", 1);
        let status = dumped.status.code();
        dumped.assert(matches!(status, Some(11 | 255)), "a death by the signal");
    }

    end("unheeded 7").assert_failure();

    let killed = end("killed 0");
    killed.assert_failure();
    // The others end the job before a PE can.
    if site.launcher == Launcher::SlurmPmi2 {
        killed.assert_stderr_count("farside: PE 2 was killed by a signal", 1);
    }
}
