//! A job under local recovery: the real exchange on every PE, and the real coordinator.
//!
//! The PEs run a random [script](Script). Each incarnation checkpoints at random moments of its own,
//! and checkpoints are taken as safe at once.

mod script;

use crate::protocol::{Address, Envelope, Fault, Health, Outbox, Protocol, Verdict, require};
use farside_proto::repair::{Action, Coordinator, Death, Event, Notice, Repair, Request};
use farside_proto::tags::{self, Arrival, Exchange, Remainder};
use fastrand::Rng;
use script::{Script, Step, first_sum, mix};

/// A replacement has died before it had caught up.
pub const DIED_IN_REPLAY: &str = "a death during replay";
/// Two neighbours were dead at once.
pub const NEIGHBOURS_DIED: &str = "neighbours die together";

#[derive(Debug)]
pub enum Packet {
    Step,
    Event(Event),
    Notice(Notice),
    Tags(tags::Packet, Vec<u8>),
}

#[derive(Clone, Copy, Default)]
struct Program {
    step: usize,
    sum: u64,
    fetched: u64,
}

struct Process {
    incarnation: u32,
    /// Empty until the first commit.
    lives: Vec<u32>,
    exchange: Exchange,
    program: Program,
    is_fetching: bool,
    /// It checkpoints after one step in so many.
    interval: u32,
    wants_checkpoint: bool,
    /// What came from an incarnation that this one has yet to hear of.
    held: Vec<Envelope<Packet>>,
    is_dismissed: bool,
}

#[derive(Default)]
struct Seat {
    process: Option<Process>,
    checkpoint: Option<(Program, Vec<u8>)>,
    /// The most steps that any incarnation has finished.
    furthest: usize,
}

pub struct Logging {
    script: Script,
    random: Rng,
    coordinator: Coordinator,
    seats: Vec<Seat>,
    met: Vec<&'static str>,
}

fn number(bytes: Vec<u8>) -> u64 {
    bytes.try_into().map_or(0, u64::from_le_bytes)
}

impl Process {
    fn address(&self, pe: u32) -> Address {
        let incarnation = self.incarnation;
        Address::Pe { pe, incarnation }
    }

    fn request(&self, pe: u32, request: Request, outbox: &mut Outbox<Packet>) {
        let event = Event::Request {
            pe,
            incarnation: self.incarnation,
            request,
        };
        outbox.send(self.address(pe), Address::Launcher, Packet::Event(event));
    }

    fn flush(&mut self, me: u32, outbox: &mut Outbox<Packet>) {
        let (from, lives) = (self.address(me), &self.lives);
        self.exchange.flush(|pe, rest: Remainder| {
            let (mut data, incarnation) = (vec![0; rest.shape.total()], lives[pe as usize]);
            rest.shape.read(rest.block, 0, &mut data);
            let packet = Packet::Tags(*rest.packet?, data);
            outbox.send(from, Address::Pe { pe, incarnation }, packet);
            Some(rest.shape.total())
        });
    }

    /// Runs the program's next step, and says whether it could.
    fn advance(&mut self, step: Step) -> Result<bool, tags::Fault> {
        let (exchange, program) = (&mut self.exchange, &mut self.program);
        let (data, no_room) = (program.sum.to_le_bytes(), |_, _: Remainder| None);
        match step {
            Step::Send(pe, tag) => exchange.send(pe, &tag, &data, no_room)?,
            Step::Receive(pe, tag) => match exchange.receive_any(pe, &tag) {
                Some(data) => program.sum = mix(program.sum, number(data)),
                None => return Ok(false),
            },
            Step::Publish(tag) => exchange.publish(&tag, &data)?,
            Step::Subscribe(tag) => {
                exchange.subscribe(&tag);
                self.is_fetching = true;
            }
            Step::Await if self.is_fetching => return Ok(false),
            Step::Await => program.sum = mix(program.sum, program.fetched),
            Step::Retire(tag) if !exchange.retire(&tag) => return Ok(false),
            Step::Retire(_) => {}
        }
        program.step += 1;
        Ok(true)
    }

    fn checkpoint(&mut self) -> (Program, Vec<u8>) {
        let (durable, promise) = self.exchange.checkpoint();
        let saved = postcard::to_stdvec(durable).expect("a vector takes anything");
        self.exchange.on_saved(promise);
        (self.program, saved)
    }

    fn hear(&mut self, envelope: Envelope<Packet>) -> Result<(), tags::Fault> {
        let Address::Pe { pe, incarnation } = envelope.from else {
            return Ok(());
        };
        match (self.lives.get(pe as usize), envelope.packet) {
            (Some(&life), _) if life > incarnation => {}
            (Some(&life), Packet::Tags(packet, data)) if life == incarnation => {
                if let Arrival::Value(_, data) = self.exchange.on_packet(pe, packet, data)? {
                    (self.program.fetched, self.is_fetching) = (number(data), false);
                }
            }
            (_, packet) => self.held.push(Envelope { packet, ..envelope }),
        }
        Ok(())
    }
}

impl Logging {
    pub fn new(pes: u32, mut random: Rng) -> Self {
        let mut coordinator = Coordinator::new(&vec![0; pes as usize], Vec::new());
        coordinator.recover_locally();
        Self {
            script: Script::random(&mut random, pes),
            random,
            coordinator,
            seats: (0..pes).map(|_| Seat::default()).collect(),
            met: Vec::new(),
        }
    }

    fn launch(&mut self, pe: u32, incarnation: u32, outbox: &mut Outbox<Packet>) {
        let pes = self.seats.len() as u32;
        let process = Process {
            incarnation,
            lives: Vec::new(),
            exchange: match incarnation {
                1 => Exchange::new(pe, pes, true),
                _ => Exchange::replacement(pe, pes),
            },
            program: Program {
                sum: first_sum(pe),
                ..Program::default()
            },
            is_fetching: false,
            interval: [1, 3, 10, 100][self.random.usize(..4)],
            wants_checkpoint: false,
            held: Vec::new(),
            is_dismissed: false,
        };
        let card = Vec::new();
        process.request(pe, Request::Ready { era: 0, card }, outbox);
        self.seats[pe as usize].process = Some(process);
    }

    fn coordinate(&mut self, event: Event, outbox: &mut Outbox<Packet>) -> Verdict {
        for action in self.coordinator.handle(event) {
            match action {
                Action::Notify(notice) => {
                    for (pe, seat) in (0..).zip(&self.seats) {
                        if let Some(to) = seat.process.as_ref().map(|it| it.address(pe)) {
                            outbox.send(Address::Launcher, to, Packet::Notice(notice.clone()));
                        }
                    }
                }
                Action::Start { replacements, .. } => {
                    (replacements.iter()).for_each(|it| self.launch(it.pe, it.deaths + 1, outbox));
                }
                Action::GiveUp(why) => return Err(format!("the launcher gives up: {why}")),
            }
        }
        Ok(())
    }

    fn run(
        &mut self,
        me: u32,
        envelope: Envelope<Packet>,
        outbox: &mut Outbox<Packet>,
    ) -> Result<(), tags::Fault> {
        let Seat {
            process: Some(process),
            checkpoint,
            furthest,
        } = &mut self.seats[me as usize]
        else {
            return Ok(());
        };
        let is_turn = matches!(envelope.packet, Packet::Step);
        match envelope.packet {
            Packet::Notice(Notice::Commit(era)) => {
                let old = std::mem::replace(&mut process.lives, era.incarnations.clone());
                process.exchange.on_commit(&era.incarnations);
                if old.is_empty() && process.incarnation > 1 {
                    process.program = checkpoint.as_ref().map_or(process.program, |it| it.0);
                    let saved = checkpoint.as_ref().map(|it| postcard::from_bytes(&it.1));
                    (process.exchange).restore(saved.map(|it| it.expect("it was saved here")))?;
                }
                for (pe, (old, new)) in (0..).zip(old.iter().zip(&era.incarnations)) {
                    if old != new {
                        process.exchange.on_restart(pe);
                    }
                }
                (std::mem::take(&mut process.held).into_iter())
                    .try_for_each(|it| process.hear(it))?;
            }
            Packet::Notice(Notice::Quiesced { .. }) => process.is_dismissed = true,
            Packet::Tags(..) => process.hear(envelope)?,
            _ => {}
        }
        if process.lives.is_empty() {
            return Ok(());
        }
        let steps = &self.script.steps[me as usize];
        if let Some(&step) = steps.get(process.program.step) {
            if !is_turn || (!process.wants_checkpoint && process.advance(step)?) {
                outbox.send(process.address(me), process.address(me), Packet::Step);
                *furthest = process.program.step.max(*furthest);
                process.wants_checkpoint |= process.program.step == steps.len()
                    || (is_turn && self.random.u32(..process.interval) == 0);
            }
            if !process.is_fetching && std::mem::take(&mut process.wants_checkpoint) {
                *checkpoint = Some(process.checkpoint());
            }
        } else {
            let (era, repair, heap) = (1, Repair::Finalize, Default::default());
            process.request(me, Request::Arrive { era, repair, heap }, outbox);
        }
        process.flush(me, outbox);
        Ok(())
    }
}

impl Protocol for Logging {
    type Packet = Packet;

    fn start(&mut self, outbox: &mut Outbox<Packet>) -> Verdict {
        (0..self.seats.len() as u32).for_each(|pe| self.launch(pe, 1, outbox));
        Ok(())
    }

    fn deliver(&mut self, envelope: Envelope<Packet>, outbox: &mut Outbox<Packet>) -> Verdict {
        match (envelope.to, envelope.packet) {
            (_, Packet::Event(event)) => self.coordinate(event, outbox),
            (Address::Pe { pe, .. }, packet) => {
                let outcome = self.run(pe, Envelope { packet, ..envelope }, outbox);
                outcome.map_err(|fault| format!("PE {pe}: {fault}"))
            }
            _ => Ok(()),
        }
    }

    /// Only within the part that is protected: after a PE's start, and before its end. A death in
    /// the last wait can be heard of too late.
    fn faults(&self) -> Vec<Fault> {
        let can_die = |pe: u32, it: &Process| {
            let has_started = it.incarnation > 1 || !it.lives.is_empty();
            has_started
                && it.program.step < self.script.steps[pe as usize].len()
                && it.incarnation < 9
        };
        let seats = (0..).zip(&self.seats);
        let mortal =
            seats.filter(|(pe, seat)| seat.process.as_ref().is_some_and(|it| can_die(*pe, it)));
        mortal.map(|(pe, _)| Fault::Crash { pe }).collect()
    }

    fn strike(&mut self, fault: Fault, outbox: &mut Outbox<Packet>) -> Verdict {
        let Fault::Crash { pe } = fault else {
            return Ok(());
        };
        if self.seats[(pe as usize + 1) % self.seats.len()]
            .process
            .is_none()
        {
            self.met.push(NEIGHBOURS_DIED);
        }
        let seat = &mut self.seats[pe as usize];
        if (seat.process.take()).is_some_and(|it| it.program.step < seat.furthest) {
            self.met.push(DIED_IN_REPLAY);
        }
        let (death, listened) = (Death { pe, status: 137 }, true);
        let news = Packet::Event(Event::Died { death, listened });
        outbox.send(Address::Supervisor { host: 0 }, Address::Launcher, news);
        Ok(())
    }

    fn health(&self, address: Address) -> Health {
        let Address::Pe { pe, .. } = address else {
            return Health::Running;
        };
        match &self.seats[pe as usize].process {
            Some(process) if process.address(pe) == address => Health::Running,
            _ => Health::Gone,
        }
    }

    fn host(&self, _: Address) -> Option<u32> {
        None
    }

    fn check_finished(&self) -> Verdict {
        let is_calm = (self.seats.iter().flat_map(|it| &it.process)).all(|it| it.incarnation == 1);
        for (pe, seat) in self.seats.iter().enumerate() {
            let expected = self.script.sum(pe);
            let process = seat.process.as_ref().filter(|it| it.is_dismissed);
            let process = process.ok_or(format!("PE {pe} hangs"))?;
            require!(process.program.sum == expected, "PE {pe} has a wrong sum");
            let stored = process.exchange.stored_bytes();
            require!(
                stored == 0 || !is_calm,
                "PE {pe} still stores {stored} bytes"
            );
        }
        Ok(())
    }

    fn has_met(&self, situation: &str) -> bool {
        self.met.contains(&situation)
    }
}
