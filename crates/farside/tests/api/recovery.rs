use farside::op::Sum;
use farside::test::{Job, run};
use farside::{Cmp, OnCrash, Repair, Result, World};
use std::sync::Mutex;

/// Kills this process, if it is the first to be `victim`.
fn crash_if(world: &World, victim: usize) {
    if world.my_pe() == victim && farside::incarnation() == 1 {
        let mut kill = std::process::Command::new("sh");
        kill.args(["-c", "kill -KILL $PPID"]).status().unwrap();
        std::thread::sleep(std::time::Duration::MAX);
    }
}

fn replace_pe_1(world: &World) -> Result<()> {
    if farside::incarnation() == 1 {
        world.ft_barrier()?;
        crash_if(world, 1);
        assert_eq!(world.ft_barrier()?, 1);
    }
    world.repair(Repair::Replace)
}

fn jobs() -> [Job; 2] {
    [Job::new(4), Job::new(4).flag("--virtual-nodes=2")]
}

#[test]
fn a_crash_is_an_error_until_a_repair_of_any_kind() {
    static DEAD: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let survive = |world: &World, repair| -> Result<()> {
        farside::set_crash_handler(move |pes| {
            DEAD.lock().unwrap().extend(pes);
            if repair == Repair::Blank {
                OnCrash::Report
            } else {
                OnCrash::Break
            }
        })?;
        let launched_as = world.my_pe();
        let (mut array, team) = (world.alloc_from(&[launched_as])?, world.duplicate()?);
        if farside::incarnation() == 1 {
            assert_eq!(world.ft_barrier()?, 0);
            crash_if(world, 1);
            if repair != Repair::Blank {
                assert!(world.barrier().unwrap_err().is_crash());
            }
            assert_eq!(world.ft_barrier()?, 1);
            assert!(farside::is_crash_pending() && world.has_crashed(1)? && !world.has_crashed(0)?);
            assert_eq!(*DEAD.lock().unwrap(), [1]);
        }
        world.repair(repair)?;
        assert!(!farside::is_crash_pending());
        let expected: &[usize] = match repair {
            Repair::Shrink => &[1, 3, 4],
            Repair::Blank => &[1, 0, 3, 4],
            Repair::Replace => &[1, 2, 3, 4],
        };
        assert_eq!(team.collect_values(launched_as + 1)?, expected);
        world.lend(&mut array, |array| array[0] += 10)?;
        assert_eq!(array[0].get(world.n_pes() - 1)?, 13);
        assert_eq!(
            world.reduce_value(world.alloc_var(1)?.load(), Sum)?,
            3 + usize::from(repair == Repair::Replace)
        );
        Ok(())
    };
    for job in jobs() {
        for repair in [Repair::Shrink, Repair::Blank, Repair::Replace] {
            job.run(|world| survive(world, repair));
        }
    }
    Job::new(2).fails_with("PE 1", |world| {
        farside::set_crash_handler(|_| OnCrash::Abort(9))?;
        world.ft_barrier()?;
        crash_if(world, 1);
        std::thread::sleep(std::time::Duration::MAX);
        Ok(())
    });
}

#[test]
fn a_crash_in_a_loan_keeps_peers_out_until_the_repair() {
    run(3, |world| {
        farside::set_crash_handler(|_| OnCrash::Break)?;
        let (mut array, inside) = (world.alloc::<u64>(1)?, world.alloc_var(0u32)?);
        let outcome = world.lend(&mut array, |_| {
            assert!(!world.repair(Repair::Shrink).unwrap_err().is_crash());
            inside.atomic_add(1, 2).unwrap();
            if world.my_pe() == 2 {
                inside.wait_until(Cmp::Eq, 3).unwrap();
            }
            crash_if(world, 2);
        });
        assert!(outcome.unwrap_err().is_crash());
        assert!(array[0].put(1, 0).unwrap_err().is_crash());
        assert!(array[0].fetch_add(1, 1).unwrap_err().is_crash());
        world.repair(Repair::Shrink)?;
        array[0].atomic_add(1, 0)?;
        world.barrier()?;
        assert_eq!(array[0].get(0)?, 2);
        Ok(())
    });
}

#[test]
fn a_resilient_run_gives_the_answer_of_an_undisturbed_one() {
    for job in jobs() {
        job.run(|world| {
            let (me, n) = (world.my_pe(), world.n_pes());
            // Freed before the crash, so a replacement gets scratch space for it.
            let size = world.broadcast_value(world.alloc_var(100)?.load(), 0)?;
            let mut state = (0usize, vec![0usize; 3], world.alloc::<usize>(size)?);
            let (mut attempts, mut places) = (0, Vec::new());
            world.run_resilient(&mut state, |state| {
                attempts += 1;
                let temporary = world.alloc::<u8>(1 << 20)?;
                places.push(temporary.as_ptr_on(me));
                while let (step @ ..12, sums, array) = state {
                    array[*step].atomic_add(*step + me, (me + 1) % n)?;
                    sums[*step % 3] += world.reduce_value(*step, Sum)?;
                    match *step {
                        5 => crash_if(world, 0),
                        10 => crash_if(world, 3),
                        _ => {}
                    }
                    world.lend(array, |array| array[50] += 1)?;
                    *step += 1;
                    if *step % 4 == 0 {
                        world.checkpoint(state)?;
                    }
                }
                Ok(())
            })?;
            let (_, sums, array) = state;
            assert_eq!(attempts, [2, 3, 3, 1][me]);
            assert!(
                places.iter().all(|place| *place == places[0]),
                "a crash leaked memory"
            );
            assert_eq!((sums, array[50].load()), (vec![18 * n, 22 * n, 26 * n], 12));
            assert_eq!(
                array[..12].to_vec(),
                Vec::from_iter((0..12).map(|step| step + (me + n - 1) % n))
            );
            Ok(())
        });
    }
}

#[test]
fn a_rollback_restores_the_state_and_touches_nothing_else() {
    static COUNTER: Mutex<u64> = Mutex::new(0);
    run(2, |world| {
        let (array, mut private) = (world.alloc_from(&[1, 2, 3])?, vec![4.0, 5.0]);
        assert!(!world.rollback(&mut private)?);
        let refusal = world.checkpoint(&mut *COUNTER.lock().unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("in a static"));
        world.checkpoint(&mut (&array[1..], &mut private))?;
        array.fill(0);
        let mut moved = vec![0.0; 2];
        private.fill(9.0);
        drop(world.alloc::<u8>(64)?);
        assert!(world.rollback(&mut (&array[1..], &mut moved))?);
        assert_eq!(
            (array.to_vec(), moved, private),
            (vec![0, 2, 3], vec![4.0, 5.0], vec![9.0; 2])
        );
        let refusal = world.rollback(&mut (&array[1..], [0.0; 3])).unwrap_err();
        assert!(
            refusal.to_string().contains("\"state.1\" has 16 bytes"),
            "{refusal}"
        );
        assert_eq!(world.alloc::<u8>(64)?.len(), 64);
        Ok(())
    });
    Job::new(2).fails_with("allocation was undone", |world| {
        world.checkpoint(&mut ())?;
        let _kept = world.alloc::<u8>(1)?;
        world.rollback(&mut ()).map(drop)
    });
    Job::new(2).fails_with("its body failed: no input", |world| {
        world.run_resilient(&mut (), |()| match world.my_pe() {
            0 => world.barrier(),
            _ => Err(farside::Error::other("no input")),
        })
    });
}

#[test]
fn a_replacement_gets_no_array_that_overlaps_another() {
    Job::new(2).fails_with("do not fit the array", |world| {
        farside::set_crash_handler(|_| OnCrash::Break)?;
        let len = [8, 1000][farside::incarnation() - 1];
        let _arrays = (world.alloc::<u64>(len)?, world.alloc::<u64>(8)?);
        replace_pe_1(world)
    });
}

#[test]
fn a_replacements_scratch_team_is_never_taken_for_a_later_one() {
    run(2, |world| {
        farside::set_crash_handler(|_| OnCrash::Break)?;
        let scratch = Some(world.duplicate()?).filter(|_| farside::incarnation() > 1);
        replace_pe_1(world)?;
        let team = world.duplicate()?;
        drop(scratch);
        assert_eq!(team.reduce_value(1, Sum)?, 2);
        Ok(())
    });
}
