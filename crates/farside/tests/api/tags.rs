use crate::{everywhere, ring};
use farside::op::Sum;
use farside::test::Job;
use farside::{ErrorKind, Tag};

#[test]
fn typed_values_arrive_by_name() {
    everywhere(|world| {
        let (me, next, before) = ring(world);
        let square = |pe: usize| Tag::<u32>::new("square", [pe as i64, 0, 0]);
        let (column, word) = (Tag::new("column", [0; 3]), Tag::new("word", [0; 3]));
        let theirs = world.subscribe(square(before), 9)?;
        drop(world.subscribe(square(next), 9)?);
        world.publish(square(me), &Vec::from_iter((0..9).map(|n| n + me as u32)))?;
        world.send_strided(column, square(me), 1..2, 3, 3, next)?;
        world.send(word, &[me as f64], next)?;

        let misfit = world.recv(word, &mut [0.0; 2], before).unwrap_err();
        assert_eq!(misfit.kind(), ErrorKind::InvalidArgument);
        assert!(misfit.to_string().contains("word(0, 0, 0)"));
        let (mut number, mut numbers) = ([0.0], [0; 3]);
        world.recv(word, &mut number, before)?;
        world.recv(column, &mut numbers, before)?;
        assert_eq!(number, [before as f64]);
        assert_eq!(numbers, [1, 4, 7].map(|n| n + before as u32));
        assert_eq!(theirs.wait()?[8], 8 + before as u32);
        assert!(world.publish(square(me), &[0]).is_err());
        world.barrier()?;
        world.retire(square(me))?;
        assert!(world.retire(square(me)).is_err());
        Ok(())
    });
}

#[test]
fn a_replacement_runs_on_from_its_own_checkpoint() {
    Job::new(3).flag("--recover=local").run(|world| {
        let (me, next, before) = ring(world);
        let array = world.alloc::<u64>(1)?;
        assert!(array[0].put(1, next).is_err());
        let mut state = (0i64, 0i64);
        assert_eq!(world.restore_local(&mut state)?, farside::incarnation() > 1);
        while state.0 < 20 {
            let (tag, mut got) = (Tag::new("step", [state.0, 0, 0]), [0]);
            world.send(tag, &[state.0], next)?;
            world.recv(tag, &mut got, before)?;
            state = (state.0 + 1, state.1 + world.reduce_value(got[0], Sum)?);
            if state.0 == 10 {
                world.checkpoint_local(&mut state)?;
            }
            if (me, state.0, farside::incarnation()) == (1, 15, 1) {
                std::process::exit(3);
            }
        }
        assert_eq!(state.1, 3 * 190);
        Ok(())
    });
}
