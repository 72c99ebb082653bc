//! Heat spreads down a plate whose top edge is hot. Each PE owns a band of rows, computes on it as
//! a plain slice, and puts its edge rows into its neighbours' halos.

#![forbid(unsafe_code)]

use farside::{Result, World, op::Sum};

const WIDTH: usize = 64;
const HEIGHT: usize = 48;
const STEPS: usize = 100;

/// One Jacobi step over all rows but the first and the last.
fn relax(old: &[f64], new: &mut [f64]) {
    let rows = old.windows(3 * WIDTH).step_by(WIDTH);
    for (around, new) in rows.zip(new[WIDTH..].chunks_mut(WIDTH)) {
        let (above, row, below) = (around, &around[WIDTH..], &around[2 * WIDTH..]);
        for x in 1..WIDTH - 1 {
            new[x] = 0.25 * (above[x] + below[x] + row[x - 1] + row[x + 1]);
        }
    }
}

/// The heat in the whole plate.
fn simulate(world: &World) -> Result<f64> {
    let (me, n) = (world.my_pe(), world.n_pes());
    assert!(n <= HEIGHT, "each PE needs a row");
    let rows_of = |pe: usize| (pe + 1) * HEIGHT / n - pe * HEIGHT / n;
    let row = |y: usize| y * WIDTH..(y + 1) * WIDTH;
    let (rows, len) = (rows_of(me), (HEIGHT.div_ceil(n) + 2) * WIDTH);
    let (mut old, mut new) = (world.alloc::<f64>(len)?, world.alloc::<f64>(len)?);
    if me == 0 {
        old[row(0)].fill(100.0);
        new[row(0)].fill(100.0);
    }

    for _ in 0..STEPS {
        world.lend((&mut old, &mut new), |(old, new)| {
            relax(&old[..(rows + 2) * WIDTH], new);
        })?;
        if me > 0 {
            new[row(rows_of(me - 1) + 1)].put_from(&new[row(1)], me - 1)?;
        }
        if me + 1 < n {
            new[row(0)].put_from(&new[row(rows)], me + 1)?;
        }
        std::mem::swap(&mut old, &mut new);
    }

    let heat = world.lend(&mut old, |band| band[WIDTH..][..rows * WIDTH].iter().sum())?;
    world.reduce_value(heat, Sum)
}

fn main() -> Result<()> {
    let world = farside::init()?;
    let heat = simulate(&world)?;
    if world.my_pe() == 0 {
        println!("heat after {STEPS} steps: {heat:.3}");
    }
    Ok(())
}

#[test]
fn any_number_of_pes_gives_the_serial_answer() {
    let mut old = vec![0.0; (HEIGHT + 2) * WIDTH];
    old[..WIDTH].fill(100.0);
    let mut new = old.clone();
    for _ in 0..STEPS {
        relax(&old, &mut new);
        std::mem::swap(&mut old, &mut new);
    }
    let expected: f64 = old[WIDTH..].iter().sum();
    assert!(expected > 1000.0);
    for pes in [1, 2, 5] {
        farside::test::run(pes, |world| {
            assert!((simulate(world)? - expected).abs() < 1e-6);
            Ok(())
        });
    }
}
