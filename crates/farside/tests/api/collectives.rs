use crate::everywhere;
use farside::op::{And, Max, Min, Or, Product, Sum, Xor};
use farside::{Result, Team, World};

#[test]
fn data_moves_between_arrays_and_private_values() {
    everywhere(|world| {
        let (me, n) = (world.my_pe(), world.n_pes());
        // Within a mailbox, exactly a staging room, and several rooms.
        for len in [0, 3, 8192, 20_000] {
            let of = |pe: usize| Vec::from_iter((0..len).map(|i| i * 10 + pe));
            let all = Vec::from_iter((0..n).flat_map(of));
            let (source, dest) = (world.alloc_from(&of(me))?, world.alloc(len * n)?);
            world.broadcast(&dest[..len], &source, n - 1)?;
            assert_eq!(dest[..len].to_vec(), of(n - 1));
            world.fcollect(&dest, &source)?;
            assert_eq!(dest.to_vec(), all);
            let total = world.collect(&dest, &source[..len / (me + 1)])?;
            let parts = Vec::from_iter((0..n).map(|pe| of(pe)[..len / (pe + 1)].to_vec()));
            assert_eq!(dest[..total].to_vec(), parts.concat());
            assert_eq!(world.collect_slices(&parts[me])?, parts);
            let mut private = of(me);
            world.broadcast_slice(&mut private, n / 2)?;
            assert_eq!(private, of(n / 2));

            let run = |from: usize, to: usize| vec![from * 100 + to; len];
            let outgoing = world.alloc_from(&Vec::from_iter((0..n).flat_map(|to| run(me, to))))?;
            world.alltoall(&dest, &outgoing)?;
            assert_eq!(
                dest.to_vec(),
                Vec::from_iter((0..n).flat_map(|from| run(from, me)))
            );
        }
        assert_eq!(
            world.broadcast_value([me as u8; 3], n - 1)?,
            [n as u8 - 1; 3]
        );
        assert_eq!(world.collect_values(me)?, Vec::from_iter(0..n));
        let (dest, source) = (world.alloc(2 * n)?, world.alloc_from(&vec![me + 1; 3 * n])?);
        world.alltoall_strided(&dest, &source, 2, 3, 1)?;
        assert_eq!(
            dest.to_vec(),
            Vec::from_iter((1..=n).flat_map(|value| [value, 0]))
        );
        Ok(())
    });
}

/// Sums arrays of `N` words with a closure, in every form.
fn check_own_operator<const N: usize>(world: &World, len: usize) -> Result<()> {
    let (me, n) = (world.my_pe(), world.n_pes());
    let modulus = 1000 + n as u32;
    let add = |a: [u32; N], b: [u32; N]| std::array::from_fn(|i| (a[i] + b[i]) % modulus);
    let of = |pe: usize| Vec::from_iter((0..len).map(|i| [((i + pe * 77) % 1000) as u32; N]));
    let over = |pes: usize| {
        let pairwise = |a: Vec<_>, b| a.into_iter().zip(b).map(|(a, b)| add(a, b)).collect();
        (0..pes).map(of).fold(vec![[0; N]; len], pairwise)
    };
    let (source, dest) = (world.alloc_from(&of(me))?, world.alloc(len)?);
    world.reduce(&dest, &source, add)?;
    assert_eq!(dest.to_vec(), over(n));
    world.inclusive_scan(&dest, &source, add)?;
    assert_eq!(dest.to_vec(), over(me + 1));
    world.exclusive_scan(&source, &source, add)?;
    assert_eq!(source.to_vec(), over(me));
    let mut private = of(me);
    world.reduce_slice(&mut private, add)?;
    assert_eq!(private, over(n));
    Ok(())
}

#[test]
fn reductions_take_built_in_operators_and_closures() {
    everywhere(|world| {
        let (me, n) = (world.my_pe(), world.n_pes());
        assert_eq!(
            world.reduce_value(me as f64 + 0.5, Sum)?,
            (n * n) as f64 / 2.0
        );
        assert_eq!(world.reduce_value(200u8, Sum)?, (200 * n) as u8);
        assert_eq!(world.reduce_value(-2i16, Product)?, (-2i16).pow(n as u32));
        assert_eq!(world.reduce_value(-(me as i32), Min)?, 1 - n as i32);
        assert_eq!(world.reduce_value(-(me as f32), Max)?, 0.0);
        assert_eq!(world.reduce_value(!(1u32 << me), And)?, !0 << n);
        assert_eq!(world.reduce_value(3u64 << me, Or)?, (2 << n) - 1);
        assert_eq!(world.reduce_value(3usize << me, Xor)?, 1 << n | 1);
        assert_eq!(world.inclusive_scan_value(2, Sum)?, 2 * me + 2);
        assert_eq!(world.exclusive_scan_value(me, Max)?, me.saturating_sub(1));
        for len in [2, 4500] {
            check_own_operator::<2>(world, len)?;
            check_own_operator::<3>(world, len)?;
        }
        check_own_operator::<17>(world, 300)
    });
}

#[test]
fn teams_number_their_members_and_work_on_their_own_threads() {
    everywhere(|world| {
        let (me, n) = (world.my_pe(), world.n_pes());
        let evens = world.split_strided(0, 2, n.div_ceil(2))?;
        assert_eq!(
            evens.as_ref().map(|team| team.my_pe()),
            (me % 2 == 0).then_some(me / 2)
        );
        let reversed = world.split_strided(n - 1, -1, n)?.unwrap();
        assert_eq!(
            (reversed.pe(0), world.translate(me, &reversed)),
            (n - 1, Some(n - 1 - me))
        );
        assert!(world.shared().translate(world.shared().my_pe(), world) == Some(me));

        let (row, column) = world.split_2d(2)?;
        let row_numbering = row.context();
        let check = |team: Team| {
            let members = Vec::from_iter((0..team.n_pes()).map(|number| team.pe(number)));
            for round in 0..20 {
                assert_eq!(team.collect_values(me)?, members);
                let mut sums = vec![round; 1000];
                team.reduce_slice(&mut sums, |a, b| a + b)?;
                assert_eq!(sums, vec![round * members.len(); 1000]);
            }
            Result::Ok(())
        };
        let teams = [row, column, world.duplicate()?];
        std::thread::scope(|threads| {
            let running = teams.map(|team| threads.spawn(move || check(team)));
            running
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(row_numbering.pe(0), me - me % 2);
        Ok(())
    });
}
