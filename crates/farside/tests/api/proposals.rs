use crate::{everywhere, ring};
use farside::op::{Max, Sum};
use farside::{Cmp, ErrorKind, Team};

#[test]
fn teams_split_by_grid_color_and_place() {
    everywhere(|world| {
        let (me, n) = (world.my_pe(), world.n_pes());
        let pes = |team: &Team| team.collect_values(me);
        let those = |keep: &dyn Fn(usize) -> bool| Vec::from_iter((0..n).filter(|&pe| keep(pe)));
        let [x, y, z] = world.split_3d(2, 1)?;
        assert_eq!(pes(&x)?, those(&|pe| pe / 2 == me / 2));
        assert_eq!(
            (pes(&y)?, pes(&z)?),
            (vec![me], those(&|pe| pe % 2 == me % 2))
        );
        assert_eq!(
            world.split_axial(&[1, 2])?.map(|axes| axes[1].my_pe()),
            (me < 2).then_some(me)
        );
        assert!(world.split_axial(&[2, 0]).is_err());
        let reversed = world.split_by_color(Some(7), -(me as i32))?.unwrap();
        assert_eq!(pes(&reversed)?, Vec::from_iter((0..n).rev()));
        assert!(world.split_by_color(None, 0)?.is_none());
        if me == n - 1 {
            assert_eq!(pes(&reversed.create_strided(0, 1, 1)?.unwrap())?, [me]);
        }

        let nodes = world.collect_values(world.my_node())?;
        assert_eq!(world.n_nodes(), nodes[n - 1] + 1);
        assert!((0..n).all(|pe| world.node_of(pe) == Some(nodes[pe])) && !world.is_local(n));
        assert_eq!(
            pes(&*world.node_group()?)?,
            those(&|pe| nodes[pe] == nodes[me])
        );
        let domains = world.collect_values(world.numa_domain().unwrap_or(usize::MAX))?;
        let is_near = |pe| world.is_local(pe) && domains[pe] == domains[me];
        assert_eq!(pes(&*world.numa_group()?)?, those(&is_near));
        Ok(())
    });
}

#[test]
fn masked_swaps_ordering_and_alltoallv() {
    everywhere(|world| {
        let ((me, next, before), n) = (ring(world), world.n_pes());
        let (word, data) = (world.alloc_var(0xf0u32)?, world.alloc_var(0)?);
        data.put(me + 1, next)?;
        world.fence_pe(next)?;
        assert_eq!(word.mask_swap(0x3c, 0x0f, next)?, 0xf0);
        world.quiet_pe(next)?;
        word.wait_until(Cmp::Eq, 0xcc)?;
        assert_eq!(data.load(), before + 1);

        let source = world.alloc_from(&Vec::from_iter((0..2 * n).map(|i| 100 * me + i)))?;
        let dest = world.alloc::<usize>(n * n)?;
        let sent = Vec::from_iter((0..n).map(|pe| pe..pe + me));
        let received = Vec::from_iter((0..n).map(|pe| pe * n..pe * n + pe));
        world.alltoallv(&dest, &received, &source, &sent)?;
        for (pe, part) in received.iter().enumerate() {
            assert!(
                dest[part.clone()]
                    .to_vec()
                    .into_iter()
                    .eq((me..me + pe).map(|i| 100 * pe + i))
            );
        }
        assert!(
            world
                .alltoallv(&dest, &received[1..], &source, &sent)
                .is_err()
        );
        assert!(
            world
                .alltoallv(&dest, &received, &source, &vec![0..2 * n + 1; n])
                .is_err()
        );
        Ok(())
    });
}

#[test]
fn a_team_has_its_own_arrays_and_locks() {
    everywhere(|world| {
        let team = world.split_by_color(Some(world.my_pe() % 2), 0)?.unwrap();
        let (size, heap) = (team.n_pes(), world.heap_usage());
        let (array, lock) = (
            team.alloc_on_team::<u64>(3 + 100 * size)?,
            team.alloc_team_lock()?,
        );
        assert!(world.heap_usage() == heap && world.team_heap_usage().used > 8 * array.len());
        for _ in 0..10 {
            let (_guard, mut count) = (lock.lock()?, [0]);
            assert!(lock.try_lock()?.is_none());
            array.get(1, &mut count, 0)?;
            array.put(1, &[count[0] + 1], 0)?;
        }
        array.fetch_add(2, 1, 0)?;
        if team.my_pe() == 0 {
            array.wait_until(2, Cmp::Eq, size as u64)?;
            assert_eq!(array.to_vec()[..2], [0, 10 * size as u64]);
        }
        assert_eq!(
            array.swap(0, 1, size).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        let refused = team.alloc_on_team::<u64>(usize::MAX).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::OutOfMemory);
        team.free_on_team(array)?;
        team.free_team_lock(lock)?;
        assert_eq!(world.team_heap_usage().used, 0);
        Ok(())
    });
}

#[test]
fn requests_complete_singly_or_with_their_scope() {
    everywhere(|world| {
        let ((me, next, before), n) = (ring(world), world.n_pes());
        let (source, inbox) = (world.alloc_from(&vec![me + 1; n])?, world.alloc(n)?);
        let dest = world.alloc(6 * n)?;
        let part = |index: usize| &dest[index * n..][..n];
        let (sent, mut fetched) = (vec![me; n], vec![0; n]);
        world.requests(|start| {
            let put = start.put(&inbox, &sent, next)?;
            let get = start.get(&mut fetched, &source, next)?;
            let product = start.reduce(part(0), &source, |a: usize, b: usize| a * b)?;
            start.broadcast(part(1), &source, n - 1)?;
            start.fcollect(part(2), &source[..1])?;
            start.alltoall(part(3), &source)?;
            start.collect(part(4), &source[..me % 2])?;
            start.inclusive_scan(part(5), &source, Sum)?;
            assert!(start.reduce(part(0), &source[1..], Max).is_err());
            assert_eq!(*get.wait()?, vec![next + 1; n]);
            start.fence()?.wait()?;
            start.quiet()?.wait()?;
            assert!(put.test()?);
            start.barrier()?.wait()?;
            assert_eq!(inbox.to_vec(), vec![before; n]);
            while !product.test()? {}
            assert_eq!(part(0)[0].load(), (1..=n).product::<usize>());
            start.sync().map(drop)
        })?;
        assert_eq!(part(1).to_vec(), vec![n; n]);
        assert_eq!(
            [2, 3].map(|index| part(index).to_vec()),
            [(); 2].map(|()| Vec::from_iter(1..=n))
        );
        assert_eq!(
            part(4)[..n / 2].to_vec(),
            Vec::from_iter((2..=n).step_by(2))
        );
        assert_eq!(part(5)[0].load(), (1..=me + 1).sum::<usize>());
        Ok(())
    });
}
