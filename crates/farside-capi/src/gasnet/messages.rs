//! Requests, replies and polling.

use super::Status;
use crate::am::{delivery, payload};
use crate::boundary::{Out, Routine};
use farside_core::active::{self, Delivery, Message, numbers};
use farside_core::gasnet::{self, Category, Long, Patience};
use farside_core::{Error, Result};

/// Its real type depends on the messages that it is sent.
pub type ClientHandler = unsafe extern "C" fn();

/// Calls `$handler` with the `$fixed` values and then the `$arguments`, as the function of that many
/// parameters that it is.
macro_rules! call {
    ($handler:ident, $arguments:ident, $fixed:tt) => {
        call!(@arms $handler, $arguments, $fixed, [] [] a b c d e f g h i j k l m n o p)
    };
    (@arms $handler:ident, $arguments:ident, $fixed:tt, [$($done:tt)*] [$($have:ident)*] $next:ident $($rest:ident)*) => {
        call!(@arms $handler, $arguments, $fixed, [$($done)* [$($have)*]] [$($have)* $next] $($rest)*)
    };
    (@arms $handler:ident, $arguments:ident, $fixed:tt, [$([$($name:ident)*])*] [$($all:ident)*]) => {
        match *$arguments {
            $([$($name),*] => call!(@one $handler, $fixed, $($name)*),)*
            [$($all,)* ..] => call!(@one $handler, $fixed, $($all)*),
        }
    };
    (@one $handler:ident, ($($value:ident: $type:ty),*), $($name:ident)*) => {
        std::mem::transmute::<ClientHandler, unsafe extern "C" fn($($type,)* $(call!(@type $name)),*)>(
            $handler,
        )($($value,)* $($name as i32),*)
    };
    (@type $name:ident) => { i32 };
}

pub fn register(index: u8, handler: ClientHandler) -> Result<()> {
    active::register(index.into(), move |delivery| {
        if gasnet::is_leaving() {
            return Ok(());
        }
        let token = std::ptr::from_mut(delivery);
        // SAFETY: the client sends each handler the messages that fit its type. The arguments are
        // copied before the handler can use its token.
        unsafe {
            match Category::unpack(&*token) {
                (arguments, None) => call!(handler, arguments, (token: *mut Delivery)),
                (arguments, Some((start, bytes))) => {
                    call!(handler, arguments, (token: *mut Delivery, start: *mut u8, bytes: usize))
                }
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn number(index: u8) -> Result<u16> {
    if !numbers::GASNET.contains(&index.into()) {
        return Error::argument(format!(
            "handler {index} is not registered: clients' handlers have the indexes 128 to 255"
        ));
    }
    Ok(index.into())
}

/// What follows the handler's index in a call. Only C makes one, from valid pointers.
#[repr(C)]
pub struct Parts {
    category: Category,
    count: u32,
    source: *const u8,
    bytes: usize,
    dest: usize,
    arguments: *const u32,
}

impl Parts {
    #[inline(always)]
    fn arguments(&self) -> &[u32] {
        // SAFETY: the wrappers pass an array of this length.
        unsafe { std::slice::from_raw_parts(self.arguments, self.count as usize) }
    }

    #[inline(always)]
    fn message(&self, index: u8) -> Result<Message<'_>> {
        Ok(Message {
            handler: number(index)?,
            kind: self.category as u8,
            arguments: self.arguments(),
            // SAFETY: the crate's contract.
            payload: unsafe { payload("source_addr", self.source, self.bytes)? },
        })
    }

    fn long(&self, index: u8) -> Result<Long<'_>> {
        let Self {
            source,
            bytes,
            dest,
            ..
        } = *self;
        Ok(Long {
            handler: number(index)?,
            arguments: self.arguments(),
            source,
            bytes,
            dest,
        })
    }
}

/// Short requests are the ones that come in floods, so they skip the parts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_request_short(
    routine: Routine,
    node: u32,
    index: u8,
    arguments: *const u32,
    count: usize,
) -> Status {
    routine.on_node(
        node,
        Status::Resource,
        #[inline(always)]
        |gasnet, pe| {
            // SAFETY: the wrappers pass an array of this length.
            let arguments = unsafe { std::slice::from_raw_parts(arguments, count) };
            let message = Message {
                arguments,
                ..Message::new(number(index)?)
            };
            gasnet.runtime().request(pe, &message).map(|()| Status::Ok)
        },
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_request(
    routine: Routine,
    node: u32,
    index: u8,
    parts: &Parts,
) -> Status {
    routine.on_node(node, Status::Resource, |gasnet, pe| {
        match parts.category {
            // SAFETY: the crate's contract.
            Category::Long => unsafe { gasnet.request_long(pe, &parts.long(index)?)? },
            _ => gasnet.runtime().request(pe, &parts.message(index)?)?,
        }
        Ok(Status::Ok)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_reply(
    routine: Routine,
    token: *mut Delivery,
    index: u8,
    parts: &Parts,
) -> Status {
    // SAFETY: the crate's contract.
    routine.attached(Status::Resource, |gasnet| unsafe {
        let request = delivery(token)?;
        match parts.category {
            Category::Long => gasnet.reply_long(request, &parts.long(index)?)?,
            _ => request.reply(&parts.message(index)?)?,
        }
        Ok(Status::Ok)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_source(
    routine: Routine,
    token: *mut Delivery,
    node: Out<u32>,
) -> Status {
    routine.attached(Status::Resource, |gasnet| {
        // SAFETY: the crate's contract.
        let source = unsafe { delivery(token)?.source() };
        node.set("srcindex", gasnet.node_of(source))
            .map(|()| Status::Ok)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_poll(routine: Routine) -> Status {
    routine.attached(Status::Resource, |gasnet| {
        gasnet.poll().map(|()| Status::Ok)
    })
}

/// Returns false if a crash has ended the wait.
#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_block(routine: Routine, patience: &mut Patience) -> bool {
    routine.attached(false, |gasnet| gasnet.block(patience))
}
