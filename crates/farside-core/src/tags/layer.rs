//! Drives the [message layer](farside_proto::messages), whose words travel as packets of the engine.

use super::engine::Desk;
use crate::error::{Error, Result};
use crate::recovery;
use crate::runtime::Runtime;
use crate::wait::Blocker;
use farside_proto::messages::{Event, Layer};
use farside_proto::tags::Packet;

impl Desk {
    /// Tells the layer of any crashes, lets `act` use it, and queues what it has to say.
    fn with_layer<T>(&mut self, act: impl FnOnce(&mut Layer) -> T) -> Result<T> {
        let world = self.runtime.world();
        let members = || (0..world.size()).map(|rank| world.pe(rank));
        let new = || Layer::new(self.runtime.identity(), members().collect());
        let layer = self.layer.get_or_insert_with(new);
        if recovery::is_troubled() {
            let dead = members().filter(|&pe| recovery::is_dead(pe));
            dead.for_each(|pe| layer.on_death(pe));
        }
        let outcome = act(layer);
        for (pe, word) in layer.outbox.drain(..) {
            let bytes = postcard::to_stdvec(&word).map_err(Error::damaged)?;
            self.exchange.post_with(pe, Packet::Layer, bytes);
        }
        Ok(outcome)
    }

    pub fn on_word(&mut self, pe: u32, bytes: &[u8]) -> Result<()> {
        let word = postcard::from_bytes(bytes).map_err(Error::damaged)?;
        self.with_layer(|layer| layer.on_word(pe, word))
    }
}

impl Runtime {
    /// A crash handler must call this too, or only a poll would pass the news on. `act` must not
    /// call the library.
    pub fn with_messages<T>(&'static self, act: impl FnOnce(&mut Layer) -> T) -> Result<T> {
        self.refuse_locally("the message layer")?;
        self.with_engine(|engine| {
            let outcome = engine.with_layer(act)?;
            engine.dispatch().map(|()| outcome)
        })
    }

    /// Gives `None` only if it does not block.
    pub fn poll_events(&'static self, blocks: bool) -> Result<Option<Event>> {
        let (blocker, mut event) = (|| Blocker::Tag("any event to poll".into()), None);
        self.await_engine(None, blocker, |engine| {
            event = engine.with_layer(Layer::poll)?;
            engine.dispatch()?;
            Ok(event.is_some() || !blocks)
        })?;
        if event.is_none() {
            self.waiter.step_aside();
        }
        Ok(event)
    }
}
