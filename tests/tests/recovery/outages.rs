//! Hosts that are stopped and resumed, or cut off, in the middle of the workload. They come back
//! while the job goes on without them, and it must give the crash-free result.
//!
//! `FARSIDE_CAMPAIGN_OUTAGES` sets the number of jobs, and `FARSIDE_CAMPAIGN_SEED` the schedule.

use super::campaign::{Dice, setting};
use farside_tests::network::Network;
use farside_tests::{Running, Signal, program, requires};
use std::thread::sleep;
use std::time::Duration;

const STEPS: &str = "60";
const PAUSE: &str = "30000";

struct Story<'a> {
    network: &'a Network,
    job: &'a Running,
    dice: &'a mut Dice,
}

impl Story<'_> {
    fn await_another(&self, text: &str) {
        let count = |job: &Running| job.stderr().matches(text).count();
        let before = count(self.job);
        self.job
            .wait_until(text, |job| count(job) > before || job.has_exited());
    }

    /// Comes to a random moment after the next checkpoint.
    fn go_on(&mut self) {
        self.await_another("saved");
        sleep(Duration::from_micros(self.dice.below(30_000)));
    }

    fn cut_briefly(&mut self, host: usize) {
        self.network.cut(host);
        sleep(Duration::from_millis(self.dice.below(300)));
        self.network.mend(host);
    }

    fn cut_until_lost(&mut self, host: usize) {
        self.network.cut(host);
        self.await_another("lost node");
        self.network.mend(host);
        self.await_another("recovered");
    }

    /// The PEs resume first, so for a whole checkpoint nothing but the fence keeps them out.
    fn stop_until_replaced(&mut self, host: usize) {
        let host = self.network.node(host);
        host.signal(Signal::STOP, |name| !name.starts_with("sshd"));
        self.await_another("recovered");
        assert!(host.signal(Signal::CONT, |name| name == "workload") > 0);
        self.go_on();
        host.signal(Signal::CONT, |_| true);
    }
}

#[test]
fn hosts_that_come_back_change_nothing() {
    requires!("namespaces", "sshd", "libfabric");
    let workload = program("recovery/workload.c");
    let network = Network::new(3).with_sshd();
    let job = workload.job(5).timeout(180);
    let job = job.flags(["--host=n1,n2,n3", "--node-timeout=2"]);
    let job = network.head().enter(job);
    let calm = job.clone().args([STEPS, "0"]).run();
    let digest = calm.assert_success().sorted_lines();
    let mut dice = Dice(setting("FARSIDE_CAMPAIGN_SEED", 1));
    for _ in 0..setting("FARSIDE_CAMPAIGN_OUTAGES", 1) {
        let first = dice.below(3) as usize;
        let second = (first + 1 + dice.below(2) as usize) % 3;
        let mut losses = [Story::stop_until_replaced, Story::cut_until_lost];
        losses.rotate_left(dice.below(2) as usize);
        let job = job.clone().args([STEPS, PAUSE, "saved"]).spawn();
        let mut story = Story {
            network: &network,
            job: &job,
            dice: &mut dice,
        };
        story.go_on();
        story.cut_briefly(1 + second);
        for (lose, host) in losses.into_iter().zip([first, second]) {
            story.go_on();
            lose(&mut story, 1 + host);
        }
        let outcome = job.wait();
        outcome.assert_success();
        outcome.assert(outcome.sorted_lines() == digest, digest[0]);
        for host in 0..3 {
            let is_lost = outcome.stderr.contains(&format!("lost node n{}", 1 + host));
            let is_due = is_lost == [first, second].contains(&host);
            outcome.assert(is_due, "the loss of the two silent hosts alone");
        }
    }
}
