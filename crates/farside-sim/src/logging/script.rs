//! Random programs of messages and publications that are correct, and barely so.
//!
//! A value is retired as soon as its publisher can tell, from what it has received, that every
//! subscriber has it. That news may have come by any chain of messages and values.

use farside_proto::tags::Tag;
use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Send(u32, Tag),
    Receive(u32, Tag),
    Publish(Tag),
    Subscribe(Tag),
    /// Waits for the last subscription.
    Await,
    Retire(Tag),
}

/// What a PE sends and publishes is its sum, into which it mixes all that it gets.
pub fn mix(sum: u64, value: u64) -> u64 {
    (sum ^ value >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn first_sum(pe: u32) -> u64 {
    mix(u64::from(pe) + 1, 0)
}

#[derive(Clone)]
struct Knowledge {
    sum: u64,
    /// By PE: how many of its steps are known to be over.
    clock: Vec<usize>,
}

struct Value {
    tag: Tag,
    publisher: usize,
    content: Knowledge,
    /// By PE: the steps up to its last use.
    uses: Vec<usize>,
}

pub struct Script {
    /// By PE.
    pub steps: Vec<Vec<Step>>,
    states: Vec<Knowledge>,
    values: Vec<Value>,
    tags: i64,
}

impl Script {
    pub fn random(random: &mut Rng, pes: u32) -> Self {
        let start = |pe| Knowledge {
            sum: first_sum(pe),
            clock: vec![0; pes as usize],
        };
        let mut script = Self {
            steps: vec![Vec::new(); pes as usize],
            states: (0..pes).map(start).collect(),
            values: Vec::new(),
            tags: 0,
        };
        let (pes, talkative) = (pes as usize, random.u8(..6));
        for _ in 0..random.usize(..=20 * pes) {
            let pe = random.usize(..pes);
            if random.u8(..8) < talkative {
                script.message(pe, random.usize(..pes));
            } else if script.values.is_empty() || random.u8(..3) == 0 {
                script.publish(pe);
            } else {
                let value = random.usize(..script.values.len());
                script.fetch(pe, value, random.u8(1..=2));
            }
            script.retire(|value| value.uses.iter().any(|&uses| uses > 0));
        }
        (1..pes).for_each(|pe| script.message(pe, 0));
        (1..pes).for_each(|pe| script.message(0, pe));
        script.retire(|_| true);
        script
    }

    /// The PE's sum at the end.
    pub fn sum(&self, pe: usize) -> u64 {
        self.states[pe].sum
    }

    fn fresh_tag(&mut self) -> Tag {
        self.tags += 1;
        Tag::new(b"data", [self.tags, 0, 0])
    }

    fn push(&mut self, pe: usize, step: Step) {
        self.steps[pe].push(step);
        self.states[pe].clock[pe] += 1;
    }

    fn learn(&mut self, pe: usize, news: Knowledge) {
        let state = &mut self.states[pe];
        state.sum = mix(state.sum, news.sum);
        for (mine, theirs) in state.clock.iter_mut().zip(news.clock) {
            *mine = theirs.max(*mine);
        }
    }

    fn message(&mut self, from: usize, to: usize) {
        let tag = self.fresh_tag();
        self.push(from, Step::Send(to as u32, tag));
        self.push(to, Step::Receive(from as u32, tag));
        self.learn(to, self.states[from].clone());
    }

    fn publish(&mut self, pe: usize) {
        let tag = self.fresh_tag();
        self.push(pe, Step::Publish(tag));
        self.values.push(Value {
            tag,
            publisher: pe,
            content: self.states[pe].clone(),
            uses: vec![0; self.states.len()],
        });
    }

    fn fetch(&mut self, pe: usize, value: usize, subscriptions: u8) {
        for _ in 0..subscriptions {
            self.push(pe, Step::Subscribe(self.values[value].tag));
        }
        self.push(pe, Step::Await);
        self.values[value].uses[pe] = self.steps[pe].len();
        self.learn(pe, self.values[value].content.clone());
    }

    fn retire(&mut self, is_due: impl Fn(&Value) -> bool) {
        for value in std::mem::take(&mut self.values) {
            let known = &self.states[value.publisher].clock;
            if is_due(&value) && value.uses.iter().zip(known).all(|(at, known)| at <= known) {
                self.push(value.publisher, Step::Retire(value.tag));
            } else {
                self.values.push(value);
            }
        }
    }
}
