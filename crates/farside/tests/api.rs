//! The safe API on real PEs, on one node and across two.

#![forbid(unsafe_code)]

mod api {
    mod active;
    mod collectives;
    mod groups;
    mod memory;
    mod messages;
    mod mistakes;
    mod profile;
    mod proposals;
    mod recovery;
    mod tags;
    mod transfers;
}

use farside::test::Job;
use farside::{Result, World};

/// Runs `body` alone, on one node, under chaos, and across nodes of unequal size.
#[track_caller]
fn everywhere(body: impl Fn(&World) -> Result<()>) {
    Job::new(1).run(&body);
    Job::new(4).run(&body);
    Job::new(3).flag("--chaos=1").run(&body);
    Job::new(3).flag("--virtual-nodes=2").run(&body);
}

/// This PE, the next and the one before.
fn ring(world: &World) -> (usize, usize, usize) {
    let (me, n) = (world.my_pe(), world.n_pes());
    (me, (me + 1) % n, (me + n - 1) % n)
}
