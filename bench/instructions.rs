//! The Rust API's part of `cargo xtask instructions`, like `instructions.c`.

use farside::{Result, SymCell, SymSlice};
use std::hint::black_box;

const TIMES: usize = 4;
/// Only a loop shows whether each call's `Result` is tested on the inline path.
const LOOP: usize = 100;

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

#[unsafe(no_mangle)]
#[inline(never)]
fn count_put_loop(words: &SymSlice<u64>, pe: usize) -> Result<()> {
    (0..words.len()).try_for_each(|index| words[index].put(1, pe))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn count_get_loop(words: &SymSlice<u64>, pe: usize) -> Result<u64> {
    (0..words.len()).try_fold(0, |sum, index| Ok(sum + words[index].get(pe)?))
}

#[unsafe(no_mangle)]
#[inline(never)]
fn count_add_loop(words: &SymSlice<u64>, pe: usize) -> Result<()> {
    (0..words.len()).try_for_each(|index| words[index].atomic_add(1, pe))
}

fn main() -> Result<()> {
    let world = farside::init()?;
    let words = world.alloc::<u64>(LOOP)?;
    for _ in 0..TIMES {
        let (cell, pe) = black_box((&words[0], 1));
        count_put(cell, pe)?;
        black_box((count_get(cell, pe)?, count_fetch_add(cell, pe)?));
        let words = black_box(&words[..]);
        count_put_loop(words, pe)?;
        count_add_loop(words, pe)?;
        black_box(count_get_loop(words, pe)?);
    }
    world.barrier()
}
