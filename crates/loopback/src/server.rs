use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::connection::{Connection, Handler};
use crate::guard::Guard;
use crate::peer::Ends;
use crate::{Origins, Request, Response, limits};

/// A port that is listening. Clients wait until [`Server::run`].
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    guard: Arc<Guard>,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn bind(port: u16, origins: Origins) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let address = listener.local_addr()?;
        Ok(Self { listener, address, guard: Arc::new(Guard::new(origins)?) })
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
    pub fn run(self, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.accept_all(Arc::new(handler)))
    }

    async fn accept_all(self, handler: Arc<Handler>) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
        loop {
            let Ok((stream, client)) = listener.accept().await else {
                // Most likely out of descriptors, until some client leaves.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let place = Arc::clone(&places).try_acquire_owned().ok();
            let connection = Connection {
                guard: Arc::clone(&self.guard),
                handler: Arc::clone(&handler),
                ends: Ends { client, server: self.address },
                is_surplus: place.is_none(),
            };
            tokio::spawn(async move {
                // An error only says that the client is gone.
                let _ = connection.serve(stream).await;
                drop(place);
            });
        }
    }
}
