use crate::{everywhere, ring};
use farside::ErrorKind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

#[test]
fn requests_from_several_threads_are_answered() {
    everywhere(|world| {
        let (_, next, previous) = ring(world);
        let sum = Arc::new(AtomicU64::new(0));
        let kept = sum.clone();
        let add = world.reply_handler(move |source, term: &u64| {
            assert_eq!(source, next);
            kept.fetch_add(*term, Relaxed);
        })?;
        let total = world.handler(move |request, terms: &[u32]| {
            assert_eq!(request.source(), previous);
            request.reply(add, &terms.iter().copied().map(u64::from).sum())
        })?;
        let send = move || (0..200).try_for_each(|len| total.request(&vec![2; len], next));
        std::thread::scope(|scope| {
            [scope.spawn(send), scope.spawn(send)].map(|thread| thread.join().unwrap())
        })
        .into_iter()
        .collect::<farside::Result<()>>()?;
        world.handle_until(|| sum.load(Relaxed) == 2 * 199 * 200)?;

        total.request(&[5], next)?;
        world.quiet_messages()?;
        assert_eq!(sum.load(Relaxed), 2 * 199 * 200 + 5);
        let too_large = total.request(&[0; 8193], next).unwrap_err();
        assert_eq!(too_large.kind(), ErrorKind::InvalidArgument);
        world.barrier()?;
        assert!(!world.poll_messages()?);
        Ok(())
    });
}

#[test]
fn a_handler_is_refused_a_collective_before_it_joins_one() {
    farside::test::run(2, |world| {
        let (team, set) = (Arc::new(Mutex::new(world.duplicate()?)), world.set()?);
        let kept = team.clone();
        let handler = world.handler(move |_, _: &u8| {
            let team = kept.lock().unwrap();
            for refusal in [team.sync().err(), team.create_group(&set).err()] {
                assert!(
                    refusal
                        .unwrap()
                        .to_string()
                        .contains("not call a collective")
                );
            }
            Ok(())
        })?;
        if world.my_pe() == 0 {
            handler.request(&0, 1)?;
            world.quiet_messages()?;
        }
        world.barrier()?;
        assert_eq!(team.lock().unwrap().collect_values(1u8)?, [1, 1]);
        Ok(())
    });
}
