use crate::everywhere;
use farside::op::Sum;
use farside::{ErrorKind, Set};

#[test]
fn sets_combine_and_refuse_what_leaves_them() {
    let (all, some) = (Set::all(10), Set::from_iter([9, 2, 0, 4, 2]));
    assert_eq!(format!("{some:?}"), "{0..=4 by 2, 9}");
    assert_eq!(&(&all - &some) | &some, all);
    assert_eq!(
        Vec::from_iter((&some & &all.range(3..=9).unwrap()).iter()),
        [4, 9]
    );
    assert_eq!(some.strided(3, -2, 2).unwrap(), Set::from_iter([2, 9]));
    assert_eq!(
        (some.translate(3, &all), all.translate(3, &some)),
        (Some(9), None)
    );
    assert!(some.strided(4, 1, 0).unwrap().is_empty() && Set::EMPTY.pe(0).is_none());
    for refused in [
        some.range(0..=4),
        some.strided(1, 3, 2),
        all.strided(usize::MAX, 1, 1),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
fn threads_create_overlapping_groups() {
    everywhere(|world| {
        let (all, context) = (world.set()?, world.context());
        let without = |pe: usize| {
            let set = &all - &Set::from_iter([pe]);
            let group = context.create_group(&set)?;
            assert_eq!(group.as_ref().map(|group| group.my_pe()), set.my_index());
            let Some(group) = group else { return Ok(()) };
            assert_eq!(
                group.collect_values(context.my_pe())?,
                Vec::from_iter(set.iter())
            );
            assert_eq!(group.set()?, set);
            group.free()
        };
        std::thread::scope(|threads| {
            let threads = Vec::from_iter(all.iter().map(|pe| threads.spawn(move || without(pe))));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;

        let (me, n) = (world.my_pe(), world.n_pes());
        let copy = world.create_group(&all)?.unwrap().duplicate()?;
        let half = copy.split_color((me != 1).then_some(me % 2))?;
        let fellows = (0..n).filter(|&pe| pe != 1 && pe % 2 == me % 2);
        let sum = half.map(|half| half.reduce_value(me, Sum)).transpose()?;
        assert_eq!(sum, (me != 1).then(|| fellows.sum()));
        assert!(world.create_group(&Set::all(n + 1)).is_err());
        Ok(())
    });
}
