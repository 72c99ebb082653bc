//! A file's lines, whatever system saved it.

use anyhow::{Context, Result, ensure};
use std::io::{BufRead, Cursor, ErrorKind};

/// A longer line is refused, so that a binary file takes no memory.
const LONGEST: usize = 1 << 20;
/// How much of a bad line a message shows.
const QUOTED: usize = 60;

pub struct Lines<'a> {
    reader: Box<dyn BufRead + 'a>,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    is_after_return: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut reader: impl BufRead + 'a) -> Result<Self> {
        let reader: Box<dyn BufRead> = match reader.fill_buf()? {
            [0xff, 0xfe, ..] => from_utf16(reader, u16::from_le_bytes)?,
            [0xfe, 0xff, ..] => from_utf16(reader, u16::from_be_bytes)?,
            [0x1f, 0x8b, ..] => anyhow::bail!("it is compressed: pipe it through zcat, and read -"),
            _ => Box::new(reader),
        };
        Ok(Self {
            reader,
            bytes: Vec::new(),
            text: String::new(),
            number: 0,
            is_after_return: false,
        })
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let has_more = self.read_line()?;
            let text = String::from_utf8_lossy(&self.bytes);
            // A byte order mark may start any line of joined files, and DOS ends one with 0x1a.
            let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\x1a');
            text.trim_matches(is_padding).clone_into(&mut self.text);
            if !self.text.is_empty() || !has_more {
                return Ok(!self.text.is_empty());
            }
        }
    }

    /// Says whether the line had an ending.
    fn read_line(&mut self) -> Result<bool> {
        self.bytes.clear();
        self.number += 1;
        loop {
            let available = match self.reader.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            };
            if available.is_empty() {
                return Ok(false);
            }
            if std::mem::take(&mut self.is_after_return) && available[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = available.iter().position(|byte| b"\r\n".contains(byte));
            let len = end.unwrap_or(available.len());
            self.bytes.extend_from_slice(&available[..len]);
            self.is_after_return = available.get(len) == Some(&b'\r');
            self.reader.consume(len + usize::from(end.is_some()));
            ensure!(
                self.bytes.len() <= LONGEST,
                "line {} is longer than 1 MiB",
                self.number
            );
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    /// The current line, trimmed. It is empty at the end of the file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the line starts with a tab, or has two in a row before its end.
    pub fn has_gap(&self) -> bool {
        let bytes = self.bytes.trim_ascii_end();
        bytes.starts_with(b"\t") || bytes.windows(2).any(|pair| pair == b"\t\t")
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// Runs `parse` on the current line, and names that in any error.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(&self.text).with_context(|| format!("line {} ({})", self.number, quote(&self.text)))
    }
}

/// The start of the user's text, with nothing in it that a terminal would obey.
pub fn quote(text: &str) -> String {
    let start: String = text.chars().take(QUOTED).collect();
    let rest = if start.len() < text.len() { "..." } else { "" };
    format!("{start:?}{rest}")
}

fn from_utf16(mut reader: impl BufRead, unit: fn([u8; 2]) -> u16) -> Result<Box<dyn BufRead>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Ok(Box::new(Cursor::new(String::from_utf16_lossy(&units))))
}
