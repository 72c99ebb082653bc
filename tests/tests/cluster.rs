//! `oshrun` across nodes: virtual ones, and hosts that a real sshd or Slurm serves.

mod cluster {
    mod anywhere;
    mod fabric;
    mod faults;
    mod outages;
    mod slurm;
    mod ssh;
    mod virtual_nodes;

    #[allow(dead_code, reason = "the launcher's own tests use the rest")]
    #[path = "../launcher/support.rs"]
    mod support;
}
