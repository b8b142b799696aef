use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::connection::{Connection, Handler};
use crate::guard::Guard;
use crate::{Origins, Request, Response, limits};

/// A port that is listening. Clients wait until [`Server::run`] or [`Server::spawn`].
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    guard: Arc<Guard>,
    is_stopping: Arc<AtomicBool>,
}

/// A server on a thread of its own. Dropping this stops it and cuts its connections.
pub struct Running {
    address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn bind(port: u16, origins: Origins) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let address = listener.local_addr()?;
        Ok(Self { listener, address, guard: Arc::new(Guard::new(origins)?), is_stopping: Arc::default() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT/TOKEN/`
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.guard.token())
    }

    /// An address for a browser's command line, which any user can read. It leads to [`Self::url`] once, and only for
    /// our own user and root.
    pub fn ticket_url(&self) -> String {
        format!("http://{}/{}/", self.address, self.guard.ticket())
    }

    /// Serves for the rest of the process's life. A panic in `handler` costs one request, which gets status 500.
    pub fn run(self, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) {
        self.accept_all(Arc::new(handler));
    }

    pub fn spawn(self, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> io::Result<Running> {
        let (address, is_stopping) = (self.address, Arc::clone(&self.is_stopping));
        let acceptor = thread::Builder::new().name("accept".into()).spawn(move || self.run(handler))?;
        Ok(Running { address, is_stopping, acceptor: Some(acceptor) })
    }

    fn accept_all(self, handler: Arc<Handler>) {
        let mut open: Vec<Weak<TcpStream>> = Vec::new();
        for stream in self.listener.incoming().take_while(|_| !self.is_stopping.load(Ordering::SeqCst)) {
            let Ok(stream) = stream.map(Arc::new) else {
                // Most likely out of descriptors, until some client leaves.
                thread::sleep(Duration::from_millis(50));
                continue;
            };
            open.retain(|stream| stream.strong_count() > 0);
            if open.len() >= limits::CONNECTIONS {
                let _ = Response::error(503, "too many connections").write(&*stream);
                continue;
            }
            open.push(Arc::downgrade(&stream));
            let (guard, handler) = (Arc::clone(&self.guard), Arc::clone(&handler));
            // If there is no thread to be had, the stream is dropped and the client sees it close.
            let _ = (thread::Builder::new().name("connection".into()))
                .spawn(move || Connection::new(&stream).serve(&guard, &*handler));
        }
        for stream in open.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        // A connection wakes the thread from `accept`.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
    }
}
