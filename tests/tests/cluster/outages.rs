//! A link that goes down and comes back under a job that is using it.

use farside_tests::network::Network;
use farside_tests::{program, requires};
use std::time::Duration;

#[test]
fn a_job_stays_exact_through_outages() {
    requires!("namespaces", "sshd", "libfabric");
    let network = Network::new(2).with_sshd();
    let job = program("cluster/traffic.c").job(2).flag("--host=n1,n2");
    let job = job.flag("--node-timeout=20").open_stdin();
    let mut job = network.head().enter(job).spawn();
    let mut rounds = 0;
    let mut see_a_round = || {
        rounds += 1;
        job.write_stdin(".");
        job.wait_for_stdout("exact", rounds);
    };
    see_a_round();

    network.cut(2);
    std::thread::sleep(Duration::from_secs(2));
    network.mend(2);
    see_a_round();

    let flap = "ip link set eth0 down; sleep 1; ip link set eth0 up";
    network.node(2).shell(flap, &[]);
    see_a_round();

    job.close_stdin();
    job.wait().assert_success().assert_quiet();
}
