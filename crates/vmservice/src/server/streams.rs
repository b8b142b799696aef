//! Who listens to which events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::SyncSender;

use serde_json::{Value, json};

use super::fault::{Fault, Result};

/// DevTools listens to most of these as it connects. Only `VM`, `Isolate`, `Timeline` and `_Echo` have events.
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

#[derive(Default)]
pub(super) struct Streams {
    last_client: ClientId,
    outboxes: BTreeMap<ClientId, SyncSender<String>>,
    listening: BTreeSet<(ClientId, &'static str)>,
}

impl Streams {
    pub fn join(&mut self, outbox: SyncSender<String>) -> ClientId {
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

    pub fn send(&self, stream: &'static str, event: Value) {
        let params = json!({"streamId": stream, "event": event});
        let message = json!({"jsonrpc": "2.0", "method": "streamNotify", "params": params}).to_string();
        for (_, outbox) in self.outboxes.iter().filter(|(client, _)| self.listening.contains(&(**client, stream))) {
            // It fails only for a client that has left or stopped reading.
            let _ = outbox.try_send(message.clone());
        }
    }
}
