//! Who listens to which events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use serde_json::{Value, json};

use super::fault::{Fault, Result};
use super::objects::with;

/// DevTools listens to most of these as it connects. Many never have an event.
pub(super) const STREAMS: &[&str] = &[
    "VM",
    "Isolate",
    "Debug",
    "Profiler",
    "GC",
    "Extension",
    "Timeline",
    "Logging",
    "Service",
    "HeapSnapshot",
    "Stdout",
    "Stderr",
    "Timer",
    "ToolEvent",
    "_Echo",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ClientId(u64);

/// Of the payload in one binary message.
const PART_BYTES: usize = 1 << 20;

pub(super) enum Outgoing {
    Text(String),
    /// Binary messages that go all or not at all.
    Parts(Arc<[Vec<u8>]>),
}

#[derive(Default)]
pub(super) struct Streams {
    last_client: ClientId,
    outboxes: BTreeMap<ClientId, SyncSender<Outgoing>>,
    listening: BTreeSet<(ClientId, &'static str)>,
}

impl Streams {
    pub fn join(&mut self, outbox: SyncSender<Outgoing>) -> ClientId {
        self.last_client.0 += 1;
        self.outboxes.insert(self.last_client, outbox);
        self.last_client
    }

    pub fn leave(&mut self, client: ClientId) {
        self.outboxes.remove(&client);
        self.listening.retain(|(listener, _)| *listener != client);
    }

    pub fn listen(&mut self, client: ClientId, stream: &'static str) -> Result<()> {
        self.listening.insert((client, stream)).then_some(()).ok_or(Fault::AlreadyListening)
    }

    pub fn cancel(&mut self, client: ClientId, stream: &'static str) -> Result<()> {
        self.listening.remove(&(client, stream)).then_some(()).ok_or(Fault::NotListening)
    }

    pub fn has_clients(&self) -> bool {
        !self.outboxes.is_empty()
    }

    pub fn has_listener(&self, stream: &'static str) -> bool {
        self.listeners(stream).next().is_some()
    }

    pub fn send(&self, stream: &'static str, event: Value) {
        let message = notification(stream, event);
        for outbox in self.listeners(stream) {
            // It fails only for a client that has left or stopped reading.
            let _ = outbox.try_send(Outgoing::Text(message.clone()));
        }
    }

    /// Each message has the place at which its part begins, the event, and that part.
    pub fn send_in_parts(&self, stream: &'static str, event: Value, payload: &[u8]) -> Result<()> {
        let count = payload.len().div_ceil(PART_BYTES);
        let message = |(part, number): (&[u8], usize)| {
            let head = notification(stream, with(event.clone(), json!({"last": number == count})));
            [&((size_of::<u32>() + head.len()) as u32).to_le_bytes(), head.as_bytes(), part].concat()
        };
        let messages: Arc<[_]> = payload.chunks(PART_BYTES).zip(1..).map(message).collect();
        let sent = self.listeners(stream).filter(|outbox| outbox.try_send(Outgoing::Parts(messages.clone())).is_ok());
        (sent.count() > 0).then_some(()).ok_or_else(|| Fault::Internal("the listener has stopped reading".into()))
    }

    fn listeners(&self, stream: &'static str) -> impl Iterator<Item = &SyncSender<Outgoing>> {
        let listening = self.outboxes.iter().filter(move |(client, _)| self.listening.contains(&(**client, stream)));
        listening.map(|(_, outbox)| outbox)
    }
}

fn notification(stream: &str, event: Value) -> String {
    json!({"jsonrpc": "2.0", "method": "streamNotify", "params": {"streamId": stream, "event": event}}).to_string()
}
