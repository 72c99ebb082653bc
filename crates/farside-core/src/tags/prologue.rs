//! What a PE received before it first restored or saved a local checkpoint.
//!
//! A replacement runs that part of the program again, long after the senders have trimmed their
//! logs. So every checkpoint holds it.

use super::Tag;
use crate::error::{Error, Result};
use farside_proto::tags::ByteBuf;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By sender, which a published value lacks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record(BTreeMap<(Option<u32>, Tag), ByteBuf>);

pub(super) enum Prologue {
    /// With the bytes that still fit.
    Recording(Record, usize),
    /// In a replacement, whose sends are dropped meanwhile.
    Repeating(Record),
    Over(Record),
}

impl Prologue {
    #[inline]
    pub fn is_repeating(&self) -> bool {
        matches!(self, Self::Repeating(_))
    }

    #[inline]
    pub fn record(&mut self, pe: Option<u32>, tag: &Tag, data: &[u8]) {
        if let Self::Recording(record, room) = self
            && let Some(left) = room.checked_sub(data.len() + size_of::<Tag>())
        {
            record.0.insert((pe, *tag), data.to_vec().into());
            *room = left;
        }
    }

    /// What came the first time, if this is a replacement that has yet to restore its checkpoint.
    #[inline]
    pub fn repeat(&self, pe: Option<u32>, tag: &Tag) -> Option<Result<Vec<u8>>> {
        let Self::Repeating(record) = self else {
            return None;
        };
        Some(match record.0.get(&(pe, *tag)) {
            Some(data) => Ok(data.to_vec()),
            None => Error::argument(format!(
                "this replacement needs the message {tag} before it has called \
                 shmemx_restore_local, and that was not kept; make the call sooner, \
                 or raise FARSIDE_REPLAY_SIZE"
            )),
        })
    }

    pub fn end(&mut self) -> &Record {
        let (Self::Recording(record, _) | Self::Repeating(record) | Self::Over(record)) = self;
        *self = Self::Over(std::mem::take(record));
        let (Self::Recording(record, _) | Self::Repeating(record) | Self::Over(record)) = self;
        record
    }
}
