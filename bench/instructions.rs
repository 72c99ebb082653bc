//! The Rust API's part of `cargo xtask instructions`, like `instructions.c`.

use farside::{Result, SymCell};
use std::hint::black_box;

const TIMES: usize = 4;

#[unsafe(no_mangle)]
#[inline(never)]
fn count_put(cell: &SymCell<u64>, pe: usize) -> Result<()> {
    cell.put(1, pe)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn count_get(cell: &SymCell<u64>, pe: usize) -> Result<u64> {
    cell.get(pe)
}

#[unsafe(no_mangle)]
#[inline(never)]
fn count_fetch_add(cell: &SymCell<u64>, pe: usize) -> Result<u64> {
    cell.fetch_add(1, pe)
}

fn main() -> Result<()> {
    let world = farside::init()?;
    let words = world.alloc::<u64>(1)?;
    for _ in 0..TIMES {
        let (cell, pe) = black_box((&words[0], 1));
        count_put(cell, pe)?;
        black_box((count_get(cell, pe)?, count_fetch_add(cell, pe)?));
    }
    world.barrier()
}
