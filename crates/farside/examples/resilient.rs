//! Estimates pi in steps, and gets the same digits whichever PEs are killed. Try it with
//! `oshrun -n 4 --kill 2@0.2`.

#![forbid(unsafe_code)]

use farside::{Result, World, op::Sum};
use std::thread::sleep;
use std::time::Duration;

const STEPS: usize = 100;
const STRIPS: usize = 10_000;

/// `toil` takes the time that a real step would.
fn integrate(world: &World, toil: impl Fn(usize)) -> Result<f64> {
    let width = ((STEPS * STRIPS) as f64).recip();
    let mut state = (0usize, 0.0f64);
    world.run_resilient(&mut state, |state| {
        while let (step @ ..STEPS, area) = state {
            let strips = (*step * STRIPS..(*step + 1) * STRIPS).skip(world.my_pe());
            let middles = strips
                .step_by(world.n_pes())
                .map(|i| (i as f64 + 0.5) * width);
            let mine: f64 = middles.map(|x| 4.0 / (1.0 + x * x) * width).sum();
            toil(*step);
            *area += world.reduce_value(mine, Sum)?;
            *step += 1;
            if *step % 10 == 0 {
                world.checkpoint(state)?;
            }
        }
        Ok(())
    })?;
    Ok(state.1)
}

fn main() -> Result<()> {
    let world = farside::init()?;
    let pi = integrate(&world, |_| sleep(Duration::from_millis(10)))?;
    if world.my_pe() == 0 {
        println!("pi is about {pi:.10}");
    }
    Ok(())
}

#[test]
fn a_killed_pe_changes_nothing() {
    farside::test::Job::new(3)
        .flag("--kill=1@checkpoint:5")
        .run(|world| {
            // The victim waits for its kill, which undoes some steps.
            let toil = |step| {
                if (step, world.my_pe(), farside::incarnation()) == (45, 1, 1) {
                    sleep(Duration::MAX);
                }
            };
            assert!((integrate(world, toil)? - std::f64::consts::PI).abs() < 1e-10);
            assert_eq!(farside::incarnation(), [1, 2, 1][world.my_pe()]);
            Ok(())
        });
}
