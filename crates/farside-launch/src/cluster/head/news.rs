//! What the head does with each message from a node.

use super::Head;
use crate::cluster::input;
use crate::cluster::link::Stream;
use crate::cluster::messages::{Down, Up};
use crate::cluster::verdict::Event;
use crate::error::{Context, Error};
use crate::placement::{self, Binding};
use crate::policy::Exit;
use crate::tools::Incident;
use farside_sys::board::{Cause, Ending};

impl Head {
    pub(super) fn hear(&mut self, index: usize, message: Up) -> Result<(), Error> {
        match message {
            Up::Ready(bindings) => self.welcome(index, bindings)?,
            Up::Failed(error) if self.peers[index].is_ready || !self.has_started => {
                let error = error.on_node(self.peers[index].name());
                self.fail(&error);
                self.peers[index].hang_up();
            }
            // Another host may do better at restarting the node.
            Up::Failed(error) | Up::Lost(error) => {
                let peer = &mut self.peers[index];
                peer.hang_up();
                let verb = if peer.is_ready {
                    "lost"
                } else {
                    "cannot start"
                };
                let text = format!("{verb} node {}: {error}", peer.name());
                self.mourn(index, Error::with_status(error.status(), text));
            }
            Up::Steward(news) => self.hear_steward(index, news),
            Up::Joined(round) => self.judge(Event::Joined(round)),
            Up::Cards(cards) => self.gather_cards(index, cards),
            Up::Exited(departure) => {
                self.running[index] = self.running[index].saturating_sub(1);
                if departure.is_unprompted {
                    self.hub.tell(Incident::of_exit(
                        departure.pe,
                        departure.exit,
                        self.was_interrupted,
                    ));
                }
                self.judge(Event::Exited(departure));
            }
            Up::Ended(outcome) => {
                let Ending { cause, pe, status } = outcome.ending;
                // The other nodes echo the ending.
                if cause == Cause::Crash && !self.verdict.has_ended() {
                    let signal = status.checked_sub(128).map(|it| Exit::Signal(it.into()));
                    self.hub.tell(Incident::of_exit(
                        pe,
                        signal.unwrap_or(Exit::Status(status)),
                        self.was_interrupted,
                    ));
                }
                self.judge(Event::Ended(outcome));
            }
            Up::Over => self.peers[index].is_over = true,
        }
        Ok(())
    }

    fn gather_cards(&mut self, index: usize, cards: Vec<Vec<u8>>) {
        self.cards[index] = Some(cards);
        // Only a repair can have emptied a node before a later round.
        let is_excused =
            |node: usize| self.verdict.round() > 1 && self.director.is_vacant(node as u32);
        if (0..self.cards.len()).all(|node| self.cards[node].is_some() || is_excused(node)) {
            let nodes = self.cards.iter_mut().zip(&self.peers);
            let all = nodes.flat_map(|(cards, peer)| {
                cards
                    .take()
                    .unwrap_or_else(|| vec![Vec::new(); peer.site.pes.len()])
            });
            let all = all.collect();
            self.broadcast(&Down::Cards(all));
        }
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
        if self.has_started
            || self.verdict.has_ended()
            || !self.peers.iter().all(|peer| peer.is_ready)
        {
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
