use farside::op::Sum;
use farside::test::{Job, run};
use farside::{ErrorKind, Result, Strides};
use std::time::Duration;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    let line = std::panic::Location::caller().line();
    let text = error.to_string();
    assert!(
        text.contains(&format!("mistakes.rs:{line}: ")) && text.contains(cause),
        "{text}"
    );
}

#[test]
fn bad_arguments_are_errors_that_name_the_line_and_leave_the_job_sound() {
    run(2, |world| {
        let (me, a) = (world.my_pe(), world.alloc::<u32>(5)?);
        assert_refused(farside::init(), "has a World already");
        assert_refused(a[0].put(1, 2), "the job has PEs 0 to 1");
        assert_refused(a[0].fetch_add(1, 1 << 32), "4294967296");
        assert_refused(a.put(&[1], 0), "has 5 elements");
        let (wide, tight) = (Strides::elements(3, 3, 1), Strides::elements(1, 0, 1));
        assert_refused(a.put_strided(&[1; 3], wide, 0), "do not fit");
        assert_refused(a.get_strided(&mut [1], tight, 0), "less than a block");
        assert_refused(world.broadcast_value(1, 2), "root is 2");
        assert_refused(world.fcollect(&a, &a[..3]), "bring 3 each");
        assert_refused(world.alltoall(&a, &a), "do not divide");
        assert_refused(world.reduce(&a[1..], &a[..4], Sum), "overlap");
        assert_refused(world.split_strided(1, 1, 2), "do not fit");
        assert_refused(world.split_2d(0), "width");
        assert_refused(world.alloc_aligned::<u8>(1, 3), "power of two");
        assert_refused(world.alloc::<u8>(me), "different lengths");
        if me == 0 {
            assert_refused(world.alloc::<u32>(2), "different types");
        } else {
            assert_refused(world.alloc::<f32>(2), "asks for 2 of f32");
        }
        world.barrier()?;
        assert_eq!(a.to_vec(), [0; 5]);
        Ok(())
    });
}

#[test]
fn pes_that_disagree_end_the_job() {
    for job in [Job::new(2), Job::new(2).flag("--virtual-nodes=2")] {
        job.fails_with("PEs lend different arrays", |world| {
            let mut arrays = [world.alloc::<u8>(1)?, world.alloc(1)?];
            world.lend(&mut arrays[world.my_pe()], |_| panic!("it was lent"))
        });
        job.fails_with("different collectives", |world| {
            let mut array = world.alloc::<u8>(1)?;
            world.lend(&mut array, |_| match world.my_pe() {
                0 => world.barrier(),
                _ => Ok(()),
            })?
        });
        job.fails_with("PEs name different arrays", |world| {
            let arrays = [world.alloc::<u8>(1)?, world.alloc(1)?];
            world.broadcast(&arrays[world.my_pe()], &arrays[0], 0)
        });
        job.fails_with("different arrays or types", |world| match world.my_pe() {
            0 => world.collect_values(1u32).map(drop),
            _ => world.collect_values(1f32).map(drop),
        });
        job.fails_with("different sizes", |world| {
            world.reduce_slice(&mut vec![0u8; 65536 << world.my_pe()], Sum)
        });
        job.fails_with("dest is too short", |world| {
            let (dest, source) = (world.alloc::<u8>(3)?, world.alloc(2)?);
            world.collect(&dest, &source).map(drop)
        });
    }
    Job::new(2).fails_with("called a collective on the same team", |world| {
        let meddle = |a: u8, _| world.barrier().map_or(0, |()| a);
        world.reduce_value(1, meddle).map(drop)
    });
}

#[test]
fn a_panic_or_an_error_on_one_pe_ends_the_job() {
    Job::new(3).fails_with("the len is 2 but the index is 2", |world| {
        let array = world.alloc::<u8>(2)?;
        array[world.my_pe()].put(1, 0)?;
        world.barrier()
    });
    Job::new(2).fails_with("PE 1 panicked", |world| {
        if world.my_pe() == 1 {
            std::thread::spawn(|| panic!("lost"));
            std::thread::sleep(Duration::MAX);
        }
        world.barrier()
    });
    Job::new(2).fails_with("Error: no input", |world| match world.my_pe() {
        0 => world.barrier(),
        _ => Err(farside::Error::other("no input")),
    });
    // Without the hook, catching the panic must still not give the array back.
    Job::new(2).fails_with("in the loan", |world| {
        drop(std::panic::take_hook());
        let mut array = world.alloc::<u8>(1)?;
        let lend = || world.lend(&mut array, |_| panic!("in the loan"));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(lend)).is_err());
        Ok(())
    });
}

#[test]
#[should_panic(expected = "only on PE 1")]
fn the_helper_reports_a_failure_on_any_pe() {
    run(2, |world| {
        assert!(world.my_pe() != 1, "only on PE 1");
        Ok(())
    });
}

#[test]
#[should_panic(expected = "took more than")]
fn the_helper_ends_a_job_that_takes_too_long() {
    Job::new(2).timeout(Duration::from_millis(300)).run(|_| {
        std::thread::sleep(Duration::MAX);
        Ok(())
    });
}
