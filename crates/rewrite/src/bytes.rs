//! Big-endian reading and writing.

use crate::error::{ClassError, Problem};

/// A cursor over part of a class file. Its positions count from the start of the file, so that errors can name them.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    end: usize,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, end: file.len() }
    }

    pub fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], ClassError> {
        self.rest.split_off(..length).ok_or_else(|| Problem::Truncated.at(self.end))
    }

    /// Steps over `length` bytes and returns a reader of just those.
    pub fn section(&mut self, length: usize) -> Result<Self, ClassError> {
        Ok(Self { rest: self.take(length)?, end: self.position() })
    }

    pub fn u8(&mut self) -> Result<u8, ClassError> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, ClassError> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, ClassError> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, ClassError> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn expect_end(&self) -> Result<(), ClassError> {
        if self.rest.is_empty() { Ok(()) } else { Err(Problem::ExtraData.at(self.position())) }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], ClassError> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(|| Problem::Truncated.at(self.end))?;
        self.rest = rest;
        Ok(*array)
    }
}

pub trait Put {
    fn put_u16(&mut self, value: u16);
    fn put_i32(&mut self, value: i32);
    /// Writes an attribute's header, then its body, then fills in the length.
    fn put_attribute<E>(&mut self, name: u16, body: impl FnOnce(&mut Self) -> Result<(), E>) -> Result<(), E>;
    fn set_u16(&mut self, position: usize, value: u16);
}

impl Put for Vec<u8> {
    fn put_u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_be_bytes());
    }

    fn put_i32(&mut self, value: i32) {
        self.extend_from_slice(&value.to_be_bytes());
    }

    fn put_attribute<E>(&mut self, name: u16, body: impl FnOnce(&mut Self) -> Result<(), E>) -> Result<(), E> {
        self.put_u16(name);
        self.put_i32(0);
        let start = self.len();
        body(self)?;
        let length = (self.len() - start) as u32;
        self[start - 4..start].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }

    fn set_u16(&mut self, position: usize, value: u16) {
        self[position..position + 2].copy_from_slice(&value.to_be_bytes());
    }
}
