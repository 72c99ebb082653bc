//! Telling a leak from the ups and downs of a busy job.

use crate::usage::Quantity;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Growth {
    series: BTreeMap<(String, Quantity), Vec<u64>>,
    /// By round, the kills so far.
    kills: Vec<u64>,
    provider_leaks: bool,
}

/// The `net` provider of libfabric 1.17 loses up to 1 KiB with a PE's endpoint, and as much with each
/// connection that it accepts from the other four.
const PROVIDERS_LEAK: u64 = 5 << 10;

/// How far the floor may rise, however long the run.
fn allowance(quantity: Quantity, has_kills: bool) -> u64 {
    match quantity {
        // Queues keep their greatest size, but only until the next repair.
        Quantity::Allocated if has_kills => 48 << 10,
        Quantity::Allocated => 128 << 10,
        Quantity::Resident => 2 << 20,
        Quantity::Shared => 512 << 10,
        Quantity::Mappings => 8,
        Quantity::Descriptors => 3,
        // The program's two workers come and go.
        Quantity::Threads => 2,
        Quantity::Processes => 1,
    }
}

impl Growth {
    pub fn new(provider_leaks: bool) -> Self {
        Self {
            provider_leaks,
            ..Self::default()
        }
    }

    pub fn begin_round(&mut self, kills: u64) {
        self.kills.push(kills);
    }

    pub fn rounds(&self) -> usize {
        self.kills.len()
    }

    /// What the provider may lose between the second and the last quarter. Each repair takes a kill.
    fn excused(&self, owner: &str, quantity: Quantity) -> u64 {
        let (early, late) = (self.rounds() / 4, self.rounds() * 3 / 4);
        let is_pe = owner.starts_with("PE") && !owner.ends_with("supervisor");
        let is_memory = matches!(quantity, Quantity::Allocated | Quantity::Resident);
        match self.provider_leaks && is_pe && is_memory {
            true => PROVIDERS_LEAK * (self.kills[late] - self.kills[early]),
            false => 0,
        }
    }

    pub fn note(&mut self, owner: &str, quantity: Quantity, value: u64) {
        let series = self.series.entry((owner.into(), quantity)).or_default();
        series.push(value);
    }

    /// Gives a table, and whether anything has grown. The first quarter of the run fills caches.
    /// A leak raises the least value of the last quarter above that of the second.
    pub fn judge(&self) -> (String, bool) {
        let row = |owner: &str, quantity: &str, early: &str, late: &str| {
            format!("{owner:18}{quantity:12}{early:>12}{late:>12}")
        };
        let mut table = row("Least of", "", "2nd quarter", "4th quarter");
        let (mut has_grown, has_kills) = (false, self.kills.first() != self.kills.last());
        for ((owner, quantity), series) in &self.series {
            let floor = |quarter: usize| {
                let part = series.len() * quarter / 4..series.len() * (quarter + 1) / 4;
                *series[part].iter().min().expect("there are enough rounds")
            };
            let (early, late) = (floor(1), floor(3));
            let name = format!("{quantity:?}").to_lowercase();
            table += "\n";
            table += &row(owner, &name, &early.to_string(), &late.to_string());
            if late > early + allowance(*quantity, has_kills) + self.excused(owner, *quantity) {
                table += "  GROWS";
                has_grown = true;
            }
        }
        (table, has_grown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(descriptors: [u64; 8]) -> bool {
        let mut growth = Growth::default();
        for count in descriptors {
            growth.begin_round(growth.rounds() as u64);
            growth.note("PE 0", Quantity::Descriptors, count);
        }
        growth.judge().1
    }

    #[test]
    fn a_repair_may_leave_only_what_the_provider_leaks() {
        let grows = |provider_leaks, rounds, each: u64| {
            let mut growth = Growth::new(provider_leaks);
            for round in 0..rounds {
                growth.begin_round(round);
                growth.note("PE 0", Quantity::Allocated, round * each);
            }
            growth.judge().1
        };
        assert!(grows(true, 8, 20 << 10) && grows(false, 700, 200));
        assert!(!grows(true, 700, 4 << 10));
    }

    #[test]
    fn a_leak_is_growth_but_warming_up_and_spikes_are_not() {
        assert!(grows([10, 11, 12, 13, 14, 15, 16, 17]));
        assert!(!grows([3, 9, 20, 20, 20, 90, 20, 90]));
    }
}
