use crate::{everywhere, ring};
use farside::messages::{EAGER_LIMIT, Event, Message, Messenger};
use farside::test::Job;
use std::collections::BTreeSet;

#[test]
fn every_action_is_acknowledged_once() {
    everywhere(|world| {
        let (me, next, before) = ring(world);
        let (array, long) = (world.alloc_from(&[me, 0])?, vec![me; 100_000]);
        let (messenger, mut fetched) = (Messenger::open(world)?, [0]);
        let too_long = Message::new(0, &[0u8; EAGER_LIMIT + 1]);
        assert!(messenger.send_short(too_long, next).is_err());
        let mut tickets = BTreeSet::from([
            messenger.send_short(Message::new(1, &[me]), next)?,
            messenger.send(Message::new(100_000, &long), next)?,
            messenger.rdma_put(&array[1..], &[me], next)?,
            messenger.rdma_get(&array[..1], &mut fetched, next)?,
            messenger.ping(next)?,
            messenger.allreduce(&[me, 1], |a, b| a + b)?,
        ]);
        for _ in 0..tickets.len() + 2 {
            match messenger.blocking_poll()? {
                Event::Payload { pe, message } => {
                    assert_eq!(pe, before);
                    assert_eq!(message.values::<usize>(), vec![pe; message.class as usize]);
                }
                Event::Ack { ticket, pe } => assert!(tickets.remove(&ticket) && pe == next),
                Event::Collective {
                    ticket,
                    value,
                    dead,
                } => {
                    let n = world.n_pes();
                    assert_eq!(value.values::<usize>(), [n * (n - 1) / 2, n]);
                    assert!(tickets.remove(&ticket) && dead.is_empty());
                }
                nack => panic!("{nack:?}"),
            }
        }
        world.barrier()?;
        assert!(tickets.is_empty() && messenger.nonblocking_poll()?.is_none());
        assert_eq!((array[1].load(), fetched), (before, [next]));
        Ok(())
    });
}

#[test]
fn survivors_agree_on_a_crash_and_a_simulated_failure() {
    for job in [Job::new(5), Job::new(5).flag("--virtual-nodes=2")] {
        job.run(|world| {
            let messenger = Messenger::open(world)?;
            match world.my_pe() {
                0 => std::process::exit(3),
                3 => messenger.simulate_failure()?,
                me => {
                    // Neither of the two polls, so neither can take a long message.
                    let send = |pe| messenger.send(Message::new(0, &[0u8; 20_000]), pe);
                    let mut lost = BTreeSet::from([(send(0)?, 0), (send(3)?, 3)]);
                    messenger.vote(&[me], |all, more| all.extend(more))?;
                    for _ in 0..3 {
                        match messenger.blocking_poll()? {
                            Event::Nack { ticket, pe } => assert!(lost.remove(&(ticket, pe))),
                            Event::Collective { value, dead, .. } => {
                                assert_eq!(
                                    (value.values::<usize>(), dead),
                                    (vec![1, 2, 4], vec![0, 3])
                                );
                            }
                            other => panic!("{other:?}"),
                        }
                    }
                    assert!(lost.is_empty());
                }
            }
            world.ft_barrier().map(drop)
        });
    }
}
