//! The launcher's side of local recovery, in which the job stays in era 0.
//!
//! The dead are replaced at once. Whenever no PE is still starting, a commit gives everybody the
//! incarnations and cards. No PE leaves until all have arrived at the end, since any other may yet
//! need its log.

use super::{Action, Coordinator, Defeat, Event, LOST_STATUS, MAX_DEATHS, State};
use crate::repair::{Death, Era, Notice, Repair, Request, Standing};

impl Coordinator {
    /// Call it before the first event.
    pub fn recover_locally(&mut self) {
        self.local_cards = Some(vec![Vec::new(); self.pes.len()]);
        self.pes
            .iter_mut()
            .for_each(|pe| pe.state = State::Starting);
    }

    pub(super) fn apply_locally(&mut self, event: Event) -> Result<(), Defeat> {
        match event {
            Event::Died { death, .. } => return self.replace_at_once(vec![death]),
            Event::NodeLost { node, .. } => {
                self.is_lost[node as usize] = true;
                let (pes, status) = (self.find_all(|pe| pe.node == node), LOST_STATUS);
                return self.replace_at_once(pes.map(|pe| Death { pe, status }).collect());
            }
            Event::Request {
                pe,
                incarnation,
                request,
            } if incarnation == self.incarnation(pe) => self.take_locally(pe, request),
            Event::Left { pe, how } => {
                self.pes[pe as usize].state = State::Left(how);
                self.dismiss_if_all_arrived();
            }
            Event::Moved { .. } | Event::Checkpointed => return self.apply(event),
            Event::Request { .. } | Event::Returned { .. } => {}
        }
        Ok(())
    }

    fn take_locally(&mut self, pe: u32, request: Request) {
        let state = &mut self.pes[pe as usize].state;
        match (request, &*state, &mut self.local_cards) {
            (Request::Ready { card, .. }, State::Starting, Some(cards)) => {
                (*state, cards[pe as usize]) = (State::Running, card);
                if self.pes.iter().all(|pe| pe.state != State::Starting) {
                    self.actions.push(Action::Notify(Notice::Commit(Era {
                        number: 0,
                        repair: Repair::Replace,
                        standings: vec![Standing::Member; cards.len()],
                        incarnations: self.pes.iter().map(|pe| 1 + pe.deaths).collect(),
                        cards: cards.clone(),
                        heap: None,
                        hosts: self.hosts.clone(),
                    })));
                }
            }
            (Request::Arrive { .. }, State::Running, _) => {
                *state = State::Arrived;
                self.dismiss_if_all_arrived();
            }
            _ => {}
        }
    }

    fn dismiss_if_all_arrived(&mut self) {
        let is_at_work = |state: &State| state.is_alive() && *state != State::Arrived;
        if self.find(|pe| is_at_work(&pe.state)).is_none()
            && self.find(|pe| pe.state == State::Arrived).is_some()
        {
            self.dismiss();
        }
    }

    fn replace_at_once(&mut self, deaths: Vec<Death>) -> Result<(), Defeat> {
        if self.find(|pe| !pe.state.is_alive()).is_some() {
            return Err(Defeat::TooLate);
        }
        self.actions
            .push(Action::Notify(Notice::Died(deaths.clone())));
        for Death { pe: number, .. } in deaths {
            let pe = &mut self.pes[number as usize];
            pe.deaths += 1;
            pe.deaths_since_checkpoint += 1;
            if pe.deaths_since_checkpoint == MAX_DEATHS {
                return Err(Defeat::KeepsDying { pe: number });
            }
            self.replace(number, 0);
        }
        Ok(())
    }
}
