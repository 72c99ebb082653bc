//! Telling a leak from the ups and downs of a busy job.

use super::usage::Quantity;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Growth {
    series: BTreeMap<(String, Quantity), Vec<u64>>,
    /// By round, the kills so far.
    kills: Vec<u64>,
}

/// A PE maps two more windows in each repair, until it has used this many arenas.
const ARENAS: usize = 64;
/// A repair leaves the old teams and network, since an interrupted thread may still be in them.
const BYTES_PER_REPAIR: u64 = 40 << 10;

/// How far the floor may rise, however long the run.
fn allowance(quantity: Quantity) -> u64 {
    match quantity {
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
    pub fn begin_round(&mut self, kills: u64) {
        self.kills.push(kills);
    }

    pub fn rounds(&self) -> usize {
        self.kills.len()
    }

    /// What the repairs between the second and the last quarter may add. Each takes a kill.
    fn remains(&self, owner: &str, quantity: Quantity) -> u64 {
        let (early, late) = (self.rounds() / 4, self.rounds() * 3 / 4);
        let is_pe = owner.starts_with("PE") && !owner.ends_with("supervisor");
        let each = match quantity {
            Quantity::Allocated | Quantity::Resident if is_pe => BYTES_PER_REPAIR,
            Quantity::Mappings if is_pe && early < ARENAS => 2,
            _ => 0,
        };
        each * (self.kills[late] - self.kills[early])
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
        let mut has_grown = false;
        for ((owner, quantity), series) in &self.series {
            let floor = |quarter: usize| {
                let part = series.len() * quarter / 4..series.len() * (quarter + 1) / 4;
                *series[part].iter().min().expect("there are enough rounds")
            };
            let (early, late) = (floor(1), floor(3));
            let name = format!("{quantity:?}").to_lowercase();
            table += "\n";
            table += &row(owner, &name, &early.to_string(), &late.to_string());
            if late > early + allowance(*quantity) + self.remains(owner, *quantity) {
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
    fn a_leak_is_growth_but_warming_up_and_spikes_are_not() {
        assert!(grows([10, 11, 12, 13, 14, 15, 16, 17]));
        assert!(!grows([3, 9, 20, 20, 20, 90, 20, 90]));
    }
}
