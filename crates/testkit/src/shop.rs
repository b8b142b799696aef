//! The web shop of `servers/` in a real container, and a client for it.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use crate::{Finished, Jdk, Running, h2_jar, repository, run, tool};

pub const H2_IN_MEMORY: &str = "jdbc:h2:mem:shop";
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Tomcat,
    /// With Spring MVC.
    Jetty,
    Jdk,
}

impl Container {
    fn libraries(self) -> Vec<PathBuf> {
        let jars = |name: &str, jars: &str| {
            jars.split(' ').map(|jar| tool(&format!("{name}/usr/share/java/{jar}.jar"))).collect::<Vec<_>>()
        };
        let own = match self {
            Self::Tomcat => jars("tomcat", "tomcat10-embed-core jakarta-annotation-api"),
            Self::Jetty => [
                jars("jetty", "servlet-api jetty9-server jetty9-servlet jetty9-security jetty9-http jetty9-io"),
                jars("jetty", "jetty9-util jetty9-util-ajax"),
                jars("spring", "spring3-core spring3-beans spring3-context spring3-aop spring3-expression"),
                jars("spring", "spring3-web spring3-web.servlet commons-logging"),
            ]
            .concat(),
            Self::Jdk => Vec::new(),
        };
        [own, jars("jdbc", "HikariCP slf4j-api slf4j-nop postgresql"), vec![h2_jar()]].concat()
    }

    /// Compiles it into `folder`, and returns the arguments with which `java` serves it from that database.
    pub fn compile(self, folder: &Path, database: &str) -> [OsString; 4] {
        let classes = folder.join("shop-classes");
        let sources = ["Shop.java", "Relay.java", &format!("{self:?}Shop.java")];
        let sources = sources.map(|name| repository().join("crates/testkit/servers").join(name));
        let class_path = env::join_paths(self.libraries().iter().chain([&classes])).unwrap();
        let mut javac = Jdk::new(21).command("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:all,-options,-path,-classfile", "-Werror"]);
        run(javac.arg("-cp").arg(&class_path).arg("-d").arg(classes).args(sources)).success();
        ["-cp".into(), class_path, format!("shop.{self:?}Shop").into(), database.into()]
    }
}

pub struct Shop {
    pub process: Running,
    port: u16,
}

impl Shop {
    /// Returns once it listens.
    pub fn start(java: &mut Command, timeout: Duration) -> Self {
        let mut process = Running::start(java.stdin(Stdio::piped()), timeout);
        let printed = process.wait_for_stdout(" is open.");
        let port = printed.lines().find_map(|line| line.strip_prefix("port ")?.split(' ').next()?.parse().ok());
        Self { process, port: port.unwrap_or_else(|| panic!("there is no port in:\n{printed}")) }
    }

    pub fn client(&self) -> Client {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Client(BufReader::new(stream))
    }

    /// Runs that many clients at once. Each is given its number.
    pub fn load(&self, clients: usize, work: impl Fn(&mut Client, usize) + Sync) {
        thread::scope(|scope| {
            for (number, mut client) in (0..clients).map(|_| self.client()).enumerate() {
                let work = &work;
                scope.spawn(move || work(&mut client, number));
            }
        });
    }

    /// Lets it exit.
    pub fn finish(mut self) -> Finished {
        drop(self.process.child.stdin.take());
        self.process.finish().success()
    }
}

/// One connection that is kept open.
pub struct Client(BufReader<TcpStream>);

impl Client {
    /// The body of the reply, which must be a success.
    pub fn get(&mut self, target: &str) -> String {
        self.0.get_mut().write_all(format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
        let lines = (&mut self.0).lines().map(|line| line.unwrap().to_lowercase());
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert!(head.first().is_some_and(|status| status.contains(" 200")), "{target} gave {head:?}");
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or_else(|| panic!("{target} gave no length: {head:?}"))];
        self.0.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }
}
