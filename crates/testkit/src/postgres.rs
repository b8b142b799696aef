//! A PostgreSQL server on the loopback address, with its files in a scratch folder.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::MetadataExt;

use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Running, run, tool};

pub struct Postgres {
    /// For the user `shop`, who needs no password.
    pub url: String,
    server: Option<Running>,
    _folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let is_root = fs::metadata(folder.path()).unwrap().uid() == 0;
        let command = |program: &str| {
            let program = tool("postgresql/bin").join(program);
            let mut command = Command::new(&program);
            // It refuses to run as root, and another user could not read root's folders.
            if is_root {
                command = Command::new("unshare");
                command.args(["--map-user=65534", "--map-group=65534"]).arg(program);
            }
            command.current_dir(folder.path()).args(["-D", "data"]).env("LC_ALL", "C");
            command
        };
        run(command("initdb").args(["--no-sync", "--auth=trust", "--username=shop", "--encoding=UTF8"])).success();
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port().to_string();
        let mut postgres = command("postgres");
        postgres.args(["-F", "-h", "127.0.0.1", "-p", &port, "-k", ""]);
        let mut server = Running::start(&mut postgres, Duration::from_secs(600));
        server.wait_for_stderr("ready to accept connections");
        Self { url: format!("jdbc:postgresql://127.0.0.1:{port}/postgres"), server: Some(server), _folder: folder }
    }
}

impl Drop for Postgres {
    /// Killing it would leave its shared memory behind.
    fn drop(&mut self) {
        if let Some(server) = self.server.take() {
            // SAFETY: `kill` touches no memory, and the id is not reused while the child is unreaped.
            unsafe { libc::kill(server.child.id() as i32, libc::SIGINT) };
            server.finish();
        }
    }
}
