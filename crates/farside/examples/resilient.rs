//! Estimates pi in steps, and gets the same digits whichever PEs are killed. Try it with
//! `oshrun -n 4 --kill 2@0.2`.

#![forbid(unsafe_code)]

use farside::{Result, World, op::Sum};

const STEPS: usize = 100;
const STRIPS: usize = 10_000;

fn integrate(world: &World) -> Result<f64> {
    let width = ((STEPS * STRIPS) as f64).recip();
    let mut state = (0usize, 0.0f64);
    world.run_resilient(&mut state, |state| {
        while let (step @ ..STEPS, area) = state {
            let strips = (*step * STRIPS..(*step + 1) * STRIPS).skip(world.my_pe());
            let middles = strips
                .step_by(world.n_pes())
                .map(|i| (i as f64 + 0.5) * width);
            let mine: f64 = middles.map(|x| 4.0 / (1.0 + x * x) * width).sum();
            // As if that were hard work.
            std::thread::sleep(std::time::Duration::from_millis(10));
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
    let pi = integrate(&world)?;
    if world.my_pe() == 0 {
        println!("pi is about {pi:.10}");
    }
    Ok(())
}

#[test]
fn a_killed_pe_changes_nothing() {
    farside::test::Job::new(3)
        .flag("--kill=1@0.8")
        .run(|world| {
            assert!((integrate(world)? - std::f64::consts::PI).abs() < 1e-10);
            assert_eq!(farside::incarnation(), [1, 2, 1][world.my_pe()]);
            Ok(())
        });
}
