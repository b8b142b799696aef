//! An Android app's DDMS, which delivers a generated trace.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use callreel_testkit::traced_app;

use crate::support::*;

pub struct FakeApp {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl FakeApp {
    pub fn start() -> Self {
        Self::misbehaving("", |_, _| ())
    }

    /// `act` answers the chunk `when`, or the handshake, in the app's place. The connection then stays open.
    pub fn misbehaving(when: &'static str, act: fn(&mut Wire, u32)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let app = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&app.requests);
        std::thread::spawn(move || {
            let mut wire = Wire::new(listener.accept().unwrap().0);
            assert_eq!(wire.read(HANDSHAKE.len()).unwrap(), HANDSHAKE);
            if when == "handshake" {
                act(&mut wire, 0)
            } else {
                wire.write(HANDSHAKE)
            }
            while let Some((id, _, payload)) = wire.receive() {
                let kind = str::from_utf8(&payload[..4]).unwrap();
                let body: String = payload[8..].iter().map(|byte| format!("{byte:02x}")).collect();
                requests.lock().unwrap().push(format!("{kind}{body}"));
                if kind == when { act(&mut wire, id) } else { answer(&mut wire, id, kind) }
            }
        });
        app
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Each as its type and then its body in hexadecimal.
    pub fn requests(&self) -> String {
        self.requests.lock().unwrap().join(" ")
    }
}

fn answer(wire: &mut Wire, id: u32, kind: &str) {
    let body = match kind {
        "HELO" => {
            wire.write(&packet(id, COMMAND, &chunk("APNM", &text("com.acme.shop"))));
            [numbers(&[1, 4321, 13, 13]), utf16("Dalvik v2.1.0com.acme.shop"), numbers(&[0]), text("arm64")].concat()
        }
        "FEAT" => [numbers(&[2]), text("method-trace-profiling-streaming"), text("method-sample-profiling")].concat(),
        "MPRQ" | "REAQ" => vec![0],
        "REAL" => records(),
        "MPSE" | "SPSE" => {
            wire.write(&packet(0x1000_0000, COMMAND, &chunk("MPSE", &traced_app())));
            Vec::new()
        }
        _ => Vec::new(),
    };
    // As ART's adbconnection, it sends no empty reply. Our own server does, as older runtimes did.
    if !body.is_empty() {
        wire.write(&packet(id, REPLY, &chunk(kind, &body)));
    }
}

/// Two `byte[]` and one `Cart`, all from `Cart.add` under `Cart.fill`, on the trace's main thread.
fn records() -> Vec<u8> {
    let stack = [0, 0, 0, 0, 0, 0, 0, 12, 0, 0, 0, 1, 0, 0, 0xff, 0xfe];
    let entry = |bytes, class| [&numbers(&[bytes])[..], &1u16.to_be_bytes(), &[0, class, 2], &stack].concat();
    let entries = [entry(100, 1), entry(28, 1), entry(16, 0)].concat();
    let names = ["Lcom/acme/Cart;", "[B", "add", "fill", "Cart.kt"].map(text).concat();
    [&[15, 9, 8, 0, 3], &numbers(&[15 + entries.len() as u32])[..], &[0, 2, 0, 2, 0, 1], &entries, &names].concat()
}
