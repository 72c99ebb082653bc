//! Waits that must not end early, because a peer or the provider still uses the caller's memory.

use crate::{Interrupted, Network, Wait};
use std::time::Duration;

/// Carries on where the caller's loop gives up. It suits only what a peer's progress thread does
/// unaided, so that the wait is short, or ends with the peer's failure.
pub(crate) struct Steadfast<'a>(pub &'a Network, pub Option<&'a dyn Wait>);

impl Wait for Steadfast<'_> {
    fn may_spin(&self) -> bool {
        self.1.is_some_and(Wait::may_spin)
    }

    fn wait(&self, pe: usize, done: &mut dyn FnMut() -> bool) -> Result<(), Interrupted> {
        let Self(network, callers) = self;
        if callers.is_some_and(|callers| callers.wait(pe, done).is_ok()) {
            return Ok(());
        }
        loop {
            let seen = network.progress();
            if done() {
                return Ok(());
            }
            network.sleep(seen, Duration::from_millis(10));
        }
    }
}
