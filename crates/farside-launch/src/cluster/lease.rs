//! How long the other end of a link has been silent.

use std::time::{Duration, Instant};

const LONGEST_BEAT: Duration = Duration::from_millis(500);

/// Counts silence only while this process runs. Time in which it was stopped, frozen or starved
/// says nothing about the other end, which may have been so too.
pub struct Lease {
    limit: Duration,
    silence: Duration,
    checked: Instant,
    heard: Instant,
}

impl Lease {
    pub fn new(limit: Duration, now: Instant) -> Self {
        Self {
            limit,
            silence: Duration::ZERO,
            checked: now,
            heard: now,
        }
    }

    pub fn limit(&self) -> Duration {
        self.limit
    }

    /// The time between heartbeats, and the longest time between checks.
    pub fn beat(&self) -> Duration {
        (self.limit / 10).min(LONGEST_BEAT)
    }

    pub fn last_heard(&self) -> Instant {
        self.heard
    }

    pub fn renew(&mut self, now: Instant) {
        *self = Self::new(self.limit, now);
    }

    pub fn has_run_out(&mut self, now: Instant) -> bool {
        self.silence += (now - self.checked).min(2 * self.beat());
        self.checked = now;
        self.silence >= self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beats_until_it_runs_out(lease: &mut Lease, mut now: Instant) -> usize {
        let runs_out = |_: &usize| {
            now += lease.beat();
            lease.has_run_out(now)
        };
        (1..100).find(runs_out).unwrap()
    }

    #[test]
    fn a_suspension_is_not_silence() {
        let start = Instant::now();
        let mut lease = Lease::new(Duration::from_secs(5), start);
        let later = start + Duration::from_secs(3600);
        assert!(!lease.has_run_out(later));
        assert_eq!(beats_until_it_runs_out(&mut lease, later), 8);
        lease.renew(later);
        assert_eq!(beats_until_it_runs_out(&mut lease, later), 10);
    }
}
