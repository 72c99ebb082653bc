//! What the head does with each message from a node.

use super::Head;
use crate::cluster::input;
use crate::cluster::link::Stream;
use crate::cluster::messages::{Down, Up};
use crate::cluster::verdict::Event;
use crate::error::{Context, Error};
use crate::placement::{self, Binding};

impl Head {
    pub(super) fn hear(&mut self, index: usize, message: Up) -> Result<(), Error> {
        match message {
            Up::Ready(bindings) => self.welcome(index, bindings)?,
            Up::Failed(error) => {
                let error = error.on_node(self.peers[index].name());
                self.fail(&error);
                self.peers[index].hang_up();
            }
            Up::Joined(round) => self.judge(Event::Joined(round)),
            Up::Cards(cards) => {
                self.cards[index] = Some(cards);
                if self.cards.iter().all(Option::is_some) {
                    let all = self
                        .cards
                        .iter_mut()
                        .filter_map(Option::take)
                        .flatten()
                        .collect();
                    self.broadcast(&Down::Cards(all));
                }
            }
            Up::Exited(departure) => {
                self.alive = self.alive.saturating_sub(1);
                self.judge(Event::Exited(departure));
            }
            Up::Ended(outcome) => self.judge(Event::Ended(outcome)),
            Up::Over => self.peers[index].is_over = true,
        }
        Ok(())
    }

    /// Notes that a node is ready, and starts the job if it is the last.
    fn welcome(&mut self, index: usize, bindings: Vec<Binding>) -> Result<(), Error> {
        let peer = &mut self.peers[index];
        peer.is_ready = true;
        if let Some(link) = &mut peer.link {
            link.set_limit(self.silence_limit);
        }
        let slots = self
            .bindings
            .iter_mut()
            .flat_map(|all| &mut all[peer.site.pes.start as usize..]);
        slots
            .zip(bindings)
            .for_each(|(slot, binding)| *slot = binding);
        if self.verdict.has_ended() || !self.peers.iter().all(|peer| peer.is_ready) {
            return Ok(());
        }
        for peer in &self.peers {
            if let Some(bindings) = &self.bindings {
                let pes = peer.site.pes.clone();
                placement::report(
                    pes.clone().zip(&bindings[pes.start as usize..]),
                    Some(peer.name()),
                );
            }
        }
        self.has_started = true;
        self.broadcast(&Down::Start);
        if let Some(link) = &mut self.peers[0].link {
            link.read_from(
                Stream::Input,
                input::open().cannot("read the standard input")?,
            );
        }
        Ok(())
    }
}
