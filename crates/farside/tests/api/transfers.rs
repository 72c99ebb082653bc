use crate::{everywhere, ring};
use farside::{Cmp, Signal, Strides};

#[test]
fn puts_and_gets_of_every_shape_arrive() {
    everywhere(|world| {
        let (me, next, previous) = ring(world);
        let pattern = |pe: usize| Vec::from_iter((0..50_000).map(|i| (i * 7 + pe) as u32));
        let (big, copy) = (world.alloc::<u32>(50_000)?, world.alloc::<u32>(50_000)?);
        let (odd, byte) = (world.alloc::<[u8; 3]>(4)?, world.alloc_var(9u8)?);
        let matrix = world.alloc::<i16>(12)?;
        big.put(&pattern(me), next)?;
        odd[3].put([me as u8, 2, 3], next)?;
        odd[4..].put(&[], next)?;
        byte.put(me as u8, next)?;
        let columns = Strides {
            count: 3,
            block: 2,
            dest: 4,
            source: 3,
        };
        matrix[1..].put_strided(&[1, 2, 0, 3, 4, 0, 5, me as i16], columns, next)?;
        world.barrier()?;

        assert_eq!(big.to_vec(), pattern(previous));
        assert_eq!(big.get_vec(next)?, pattern(me));
        assert_eq!(odd[2..=3].to_vec(), [[0; 3], [previous as u8, 2, 3]]);
        assert_eq!(odd[3].get(next)?, [me as u8, 2, 3]);
        assert_eq!(usize::from(byte.load()), previous);
        assert_eq!(
            matrix.to_vec(),
            [0, 1, 2, 0, 0, 3, 4, 0, 0, 5, previous as i16, 0]
        );
        let mut column = [-1; 5];
        matrix[2..].get_strided(&mut column, Strides::elements(3, 2, 4), next)?;
        assert_eq!(column, [2, -1, 4, -1, me as i16]);

        big[10..].get_into(&copy[10..], next)?;
        copy[..10].put_from(&big[..10], previous)?;
        world.quiet_pes(&[previous])?;
        world.sync()?;
        assert_eq!(copy.to_vec(), pattern(me));
        assert!(big.as_ptr_on(me).is_some() && big.as_ptr_on(world.n_pes()).is_none());
        Ok(())
    });
}

#[test]
fn a_scope_completes_its_operations_even_when_it_fails() {
    everywhere(|world| {
        let (me, next, previous) = ring(world);
        let (mine, inbox) = (world.alloc_from(&vec![me; 20_000])?, world.alloc(20_000)?);
        let words = world.alloc_from(&[10u32; 7])?;
        let (source, mut fetched, mut old) = (vec![me; 10_000], vec![0; 20_000], [0; 7]);
        let [a, b, c, d, e, f, g] = &mut old;
        let outcome = world.scope(|scope| {
            scope.put(&inbox[..10_000], &source, next)?;
            scope.put_from(&inbox[10_000..], &mine[10_000..], next)?;
            scope.get(&mut fetched, &mine, next)?;
            scope.atomic_fetch(a, &words[0], next)?;
            scope.swap(b, &words[1], 1, next)?;
            scope.compare_swap(c, &words[2], 10, 2, next)?;
            scope.fetch_add(d, &words[3], 3, next)?;
            scope.fetch_and(e, &words[4], 3, next)?;
            scope.fetch_or(f, &words[5], 3, next)?;
            scope.fetch_xor(g, &words[6], 3, next)?;
            Err::<(), _>(farside::Error::other("given up"))
        });
        assert_eq!(outcome.unwrap_err().to_string(), "given up");
        assert_eq!((fetched, old), (vec![next; 20_000], [10; 7]));
        world.sync()?;
        assert_eq!(inbox.to_vec(), vec![previous; 20_000]);
        assert_eq!(words.to_vec(), [10, 1, 2, 13, 2, 11, 9]);
        world.scope(|scope| scope.get_into(&inbox, &mine, next))?;
        assert_eq!(inbox.to_vec(), vec![next; 20_000]);
        Ok(())
    });
}

#[test]
fn atomics_and_locks_hold_among_threads_and_pes() {
    everywhere(|world| {
        let (me, next, _) = ring(world);
        let (count, guarded) = (world.alloc_var(0i64)?, world.alloc_var(0.0)?);
        let (lock, context) = (world.alloc_lock()?, world.context());
        let work = || {
            for _ in 0..20 {
                count.atomic_add(-1, 0)?;
                count.fetch_add(3, 0)?;
                let _guard = lock.lock()?;
                guarded.put(guarded.get(0)? + 1.0, 0)?;
            }
            context.quiet()
        };
        std::thread::scope(|threads| {
            let other = threads.spawn(work);
            work().and(other.join().unwrap())
        })?;
        world.barrier()?;
        assert_eq!(count.atomic_fetch(0)?, 80 * world.n_pes() as i64);
        assert_eq!(guarded.atomic_fetch(0)?, 40.0 * world.n_pes() as f64);

        let guard = if me == 0 { lock.try_lock()? } else { None };
        assert_eq!(guard.is_some(), me == 0);
        world.barrier()?;
        assert!(lock.try_lock()?.is_none());
        world.barrier()?;
        guard.map_or(Ok(()), |guard| guard.unlock())?;

        let (word, float) = (world.alloc_var(-2i32)?, world.alloc_var(0.5f32)?);
        assert_eq!(float.swap(-1.5, next)?, 0.5);
        assert_eq!(word.compare_swap(7, 0, next)?, -2);
        assert_eq!(word.compare_swap(-2, 0b1100, next)?, -2);
        assert_eq!(word.fetch_and(0b0110, next)?, 0b1100);
        assert_eq!(word.fetch_or(0b0001, next)?, 0b0100);
        assert_eq!(word.fetch_xor(0b0011, next)?, 0b0101);
        word.atomic_or(0b11000, next)?;
        world.fence()?;
        word.atomic_and(0b10111, next)?;
        world.fence()?;
        word.atomic_xor(0b00101, next)?;
        world.barrier()?;
        assert_eq!((word.load(), float.load()), (0b10011, -1.5));
        Ok(())
    });
}

#[test]
fn waits_see_signals_and_the_data_before_them() {
    everywhere(|world| {
        let ((me, next, previous), n) = (ring(world), world.n_pes());
        let (data, signal) = (world.alloc::<usize>(1000)?, world.alloc_var(0)?);
        let (short, flags) = (world.alloc_var(0i16)?, world.alloc::<i64>(n)?);
        data[..500].put_signal(&[me; 500], &signal, Signal::Set(5), next)?;
        world.fence()?;
        let rest = [me; 500];
        world
            .scope(|scope| scope.put_signal(&data[500..], &rest, &signal, Signal::Add(2), next))?;
        assert_eq!(signal.wait_until(Cmp::Gt, 5)?, 7);
        assert_eq!(data.to_vec(), [previous; 1000]);
        short.put(-3, next)?;
        assert_eq!(short.wait_until(Cmp::Lt, 0)?, -3);
        assert!(short.test(Cmp::Le, -3)? && !short.test(Cmp::Ge, 0)? && !short.test(Cmp::Ne, -3)?);

        let mut pending = flags.watch(Cmp::Ne, 0);
        assert!(!pending.test_all()? && pending.test_any()?.is_none());
        world.barrier()?;
        (0..n).try_for_each(|pe| flags[me].atomic_set(-1 - me as i64, pe))?;
        let mut seen = Vec::new();
        while let Some(pe) = pending.wait_any()? {
            pending.exclude(pe);
            seen.push(pe);
        }
        seen.sort();
        assert_eq!(seen, Vec::from_iter(0..n));
        let values = Vec::from_iter((0..n).map(|pe| -1 - pe as i64));
        flags.watch_each(Cmp::Eq, &values).wait_all()?;
        assert_eq!(flags.watch(Cmp::Lt, -1).test_some()?, seen[1..]);
        assert_eq!(flags.watch(Cmp::Eq, -1).wait_some()?, [0]);
        Ok(())
    });
}
