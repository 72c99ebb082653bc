use crate::{everywhere, ring};
use farside::{Cmp, ErrorKind, Sym};

fn address<T: farside::Pod>(array: &Sym<T>, me: usize) -> usize {
    array.as_ptr_on(me).unwrap() as usize
}

#[test]
fn memory_is_reused_only_after_every_pe_has_dropped_it() {
    everywhere(|world| {
        let (me, n) = (world.my_pe(), world.n_pes());
        let [kept, common, late] = [(); 3].map(|()| world.alloc_from(&[7u64; 100]).unwrap());
        let places = [&kept, &common, &late].map(|array| address(array, me));
        // The PEs have dropped different sets, with one array in common.
        let kept = (me == 0).then_some(kept);
        let late = (me == n - 1).then_some(late);
        drop(common);
        let fresh = world.alloc::<u64>(100)?;
        assert_eq!(
            (address(&fresh, me), fresh.to_vec()),
            (places[1], vec![0; 100])
        );
        let other = world.alloc::<u64>(100)?;
        assert!(!places.contains(&address(&other, me)));
        for array in kept.iter().chain(&late) {
            assert_eq!(array.get_vec(n / 2)?, [7; 100]);
        }
        drop(kept);
        std::mem::forget(late);
        assert_eq!(address(&world.alloc::<u64>(100)?, me), places[0]);
        world.reclaim()?;
        assert_ne!(address(&world.alloc::<u64>(100)?, me), places[2]);
        Ok(())
    });
}

#[test]
fn arrays_are_aligned_resized_and_refused_alike_on_all_pes() {
    everywhere(|world| {
        let (me, next, previous) = ring(world);
        assert_eq!(
            address(&world.alloc_aligned::<u8>(1, 1 << 16)?, me) % (1 << 16),
            0
        );
        let mut array = world.alloc::<usize>(2)?;
        array[1].put(me + 1, next)?;
        world.resize(&mut array, 4)?;
        assert_eq!(format!("{array:?}"), format!("[0, {}, 0, 0]", previous + 1));
        for len in [1 << 50, usize::MAX] {
            let refusal = world.resize(&mut array, len).unwrap_err();
            assert_eq!((refusal.kind(), array.len()), (ErrorKind::OutOfMemory, 4));
        }
        world.resize(&mut array, 0)?;
        assert!(array.is_empty());
        Ok(())
    });
}

#[test]
fn a_loan_holds_earlier_puts_and_keeps_peers_out_until_it_ends() {
    everywhere(|world| {
        let (me, next, previous) = ring(world);
        let (mut array, mut total) = (world.alloc::<usize>(30_000)?, world.alloc_var(0)?);
        let other = world.alloc_var(0)?;
        for round in 1..=5 {
            array.put(&vec![me + round; 30_000], next)?;
            world.lend((&mut array, [&mut total]), |(array, [total])| {
                other.put(round, next)?;
                other.wait_until(Cmp::Eq, round)?;
                if me == 0 {
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
                *total = array.iter().sum();
                Ok::<_, farside::Error>(())
            })??;
            assert_eq!(total.load(), 30_000 * (previous + round));
            assert_eq!(total.get(next)?, 30_000 * (me + round));
        }
        Ok(())
    });
}
