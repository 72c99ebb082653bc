//! Counts the last digits of squares. The PEs take work from a shared counter, and add to a table
//! that is spread over all of them.

#![forbid(unsafe_code)]

use farside::{Result, World};

const BINS: usize = 10;
const NUMBERS: usize = 10_000;
const BATCH: usize = 100;

fn count(world: &World) -> Result<Vec<u64>> {
    let n = world.n_pes();
    let next = world.alloc_var(0usize)?;
    let table = world.alloc::<u64>(BINS.div_ceil(n))?;
    while let first @ ..NUMBERS = next.fetch_add(BATCH, 0)? {
        for bin in (first..first + BATCH).map(|number| number * number % BINS) {
            table[bin / n].atomic_add(1, bin % n)?;
        }
    }
    world.barrier()?;
    (0..BINS).map(|bin| table[bin / n].get(bin % n)).collect()
}

fn main() -> Result<()> {
    let world = farside::init()?;
    let counts = count(&world)?;
    if world.my_pe() == 0 {
        println!("{counts:?}");
    }
    Ok(())
}

#[test]
fn every_number_is_counted_once() {
    farside::test::run(4, |world| {
        let tenths = [1, 2, 0, 0, 2, 1, 2, 0, 0, 2];
        assert_eq!(count(world)?, tenths.map(|tenths| tenths * 1000));
        Ok(())
    });
}
