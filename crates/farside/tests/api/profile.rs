use farside::test::Job;

#[test]
fn the_profiler_counts_calls_by_line_while_it_is_on() {
    // Only a job that fails has its output checked, so the trace goes to a full disk.
    let job = Job::new(1).flag("--trace=/dev/full");
    let summary = format!("profile.rs:{}, 70 calls", line!() + 5);
    job.fails_with(&summary, |world| {
        let word = world.alloc_var(0)?;
        for value in 0..100 {
            world.set_profiling(value >= 30);
            word.put(value, 0)?;
        }
        world.set_profiling(false);
        Ok(())
    });
}
