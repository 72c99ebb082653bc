//! Active messages, and the counters that show when the network is at rest.

use crate::engine::Engine;
use crate::memory::copy;
use crate::request::Urgency;
use crate::steadfast::Steadfast;
use crate::{Error, Network, Result, Wait};
use farside_proto::wire::Request;

/// The longest payload of an active message.
pub const MAX_ACTIVE_PAYLOAD: usize = 1 << 20;

pub(crate) type Handler = Box<dyn FnMut(&mut Delivery) + Send>;

/// What one PE's network has done. All but `pending` only grow.
///
/// Nothing but active messages is in flight in a job if, in two rounds of reading every PE's
/// counters, none changed, `pending` was zero everywhere, and `sent` and `handled` had equal sums.
/// Active messages are counted apart so that they can carry those rounds. A message that has
/// arrived and a lock request that is queued at its home count as handled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Requests and replies packed, and RDMA transfers started.
    pub sent: u64,
    /// Requests and replies handled, and own RDMA transfers completed.
    pub handled: u64,
    /// RDMA transfers in flight, and locks that could be granted now.
    pub pending: u64,
    pub active_sent: u64,
    pub active_handled: u64,
    pub rdma_bytes: u64,
    /// Packets dropped as foreign or damaged.
    pub rejected: u64,
    /// Packets and RDMA transfers sent again.
    pub repeated: u64,
}

/// An active message, as its handler sees it.
pub struct Delivery<'a> {
    pub source: usize,
    pub payload: &'a [u8],
    engine: &'a mut Engine,
    may_reply: bool,
    reply_handler: Option<u8>,
}

impl Delivery<'_> {
    /// Has `handler` run on the source. A request may be answered once, and a reply never.
    pub fn reply(&mut self, handler: u8, payload: &[u8]) -> Result<()> {
        if !self.may_reply {
            return Err(Error::Invalid(
                "only a request can be replied to, and only once".into(),
            ));
        }
        check_len(payload, self.engine.limits.payload())?;
        payload.clone_into(&mut self.engine.handler_reply);
        self.reply_handler = Some(handler);
        self.may_reply = false;
        Ok(())
    }

    pub fn counters(&self) -> Counters {
        self.engine.counters()
    }
}

impl Network {
    /// Sets the handler for `index`. It runs on whichever thread makes progress, the progress
    /// thread included, with the network locked: it must not block or call the network.
    pub fn register(&self, index: u8, handler: impl FnMut(&mut Delivery) + Send + 'static) {
        let handlers = &mut self.lock().handlers;
        handlers.resize_with(handlers.len().max(usize::from(index) + 1), || None);
        handlers[usize::from(index)] = Some(Box::new(handler));
    }

    /// The longest payload of a reply, and of an active message that travels in one packet: at
    /// least 416 bytes, and the same on all PEs.
    pub fn max_active_len(&self) -> usize {
        self.payload
    }

    /// Has `handler` run on `pe`, after earlier packed requests. The message is packed like a
    /// small put: [`flush`](Self::flush) sends it now. Any thread may send to any PE, this one included.
    ///
    /// It waits only for room. A message of several packets is not interrupted.
    pub fn send_active(
        &self,
        pe: usize,
        handler: u8,
        payload: &[u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        if payload.len() > self.payload {
            return self.send_active_in_parts(pe, handler, payload, wait);
        }
        let request = Request::Active {
            handler,
            len: payload.len() as u16,
        };
        // SAFETY: The pack has room for the payload.
        let fill = |_: &mut _, to| unsafe { copy(to, payload.as_ptr(), payload.len()) };
        self.request(pe, request, Urgency::Soon, wait, |_| Ok(()), fill)
    }

    fn send_active_in_parts(
        &self,
        pe: usize,
        handler: u8,
        payload: &[u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        check_len(payload, MAX_ACTIVE_PAYLOAD)?;
        let (wait, token) = (&Steadfast(self, Some(wait)), self.lock().token());
        for part in payload.chunks(self.payload) {
            let request = Request::ActivePart {
                token,
                len: part.len() as u16,
            };
            // SAFETY: The pack has room for the part.
            let fill = |_: &mut _, to| unsafe { copy(to, part.as_ptr(), part.len()) };
            self.request(pe, request, Urgency::Soon, wait, |_| Ok(()), fill)?;
        }
        let request = Request::ActiveEnd { handler, token };
        self.request(pe, request, Urgency::Soon, wait, |_| Ok(()), |_, _| ())
    }

    pub fn counters(&self) -> Counters {
        self.lock().counters()
    }
}

impl Engine {
    /// Returns the handler of the reply, if there is one. Its payload is in `handler_reply`.
    pub fn run_handler(
        &mut self,
        source: usize,
        index: u8,
        payload: &[u8],
        may_reply: bool,
    ) -> Result<Option<u8>, Box<dyn std::error::Error>> {
        let Some(mut handler) = self
            .handlers
            .get_mut(usize::from(index))
            .and_then(Option::take)
        else {
            return Err(
                format!("an active message for handler {index}, which is not registered").into(),
            );
        };
        self.counters.active_handled += 1;
        let mut delivery = Delivery {
            source,
            payload,
            engine: self,
            may_reply,
            reply_handler: None,
        };
        handler(&mut delivery);
        let reply_handler = delivery.reply_handler;
        self.handlers[usize::from(index)] = Some(handler);
        Ok(reply_handler)
    }
}

fn check_len(payload: &[u8], limit: usize) -> Result<()> {
    if payload.len() > limit {
        return Err(Error::TooLong {
            len: payload.len(),
            room: limit,
        });
    }
    Ok(())
}
