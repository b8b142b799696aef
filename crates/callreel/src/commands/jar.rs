//! `callreel jar`: writes the Java API, with the agent's library inside.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use crate::output::file::OutputFile;
use crate::output::kinds::{Force, Kind};
use crate::output::shell::shown;
use crate::output::warn;
use crate::recording::library;

const MANIFEST: &str = concat!(
    "Manifest-Version: 1.0\r\nAutomatic-Module-Name: callreel\r\nImplementation-Version: ",
    env!("CARGO_PKG_VERSION"),
    "\r\n\r\n"
);

#[derive(clap::Args)]
#[command(after_help = "With the jar on the class path:
  callreel.Debug.startMethodTracing(\"order.trace\");
  placeOrder();
  callreel.Debug.stopMethodTracing();")]
pub struct Args {
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = "callreel.jar")]
    output: PathBuf,
    #[command(flatten)]
    force: Force,
}

pub fn run(Args { output, force }: Args) -> anyhow::Result<ExitCode> {
    force.check(&output, Kind::Jar)?;
    // `scripts/build-probe` makes the classes. The source is there for its comments, which IDEs show.
    let jar = zip(&[
        ("META-INF/MANIFEST.MF", MANIFEST.as_bytes()),
        ("callreel/Debug.class", include_bytes!("../../java/callreel/Debug.class")),
        ("callreel/Debug.java", include_bytes!("../../java/callreel/Debug.java")),
        ("callreel/DebugAgent.class", include_bytes!("../../java/callreel/DebugAgent.class")),
        ("callreel/libcallreel_agent.so", library::bytes()?),
    ])?;
    let failed = || format!("cannot write {output:?}; choose another name with -o");
    let mut file = OutputFile::create(&output).with_context(failed)?;
    ensure!(!file.is_terminal(), "a jar is not for a terminal; give -o a file");
    file.file().write_all(&jar).and_then(|()| file.commit()).with_context(failed)?;
    warn(&format!("{} holds the class callreel.Debug, for Java 8 and later", shown(&output)));
    Ok(ExitCode::SUCCESS)
}

/// The same entries always give the same bytes. They must total less than 4 GB.
fn zip(entries: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    const VERSION: u16 = 20;
    const DEFLATED: u16 = 8;
    const JANUARY_2_1980: u16 = 1 << 5 | 2;
    let shorts = |numbers: &[u16]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let long = |number: usize| (number as u32).to_le_bytes();
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    for (name, bytes) in entries {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        let mut crc = Crc::new();
        encoder.write_all(bytes)?;
        crc.update(bytes);
        let packed = encoder.finish()?;
        let name = name.as_bytes();
        let flags = 0;
        let time = 0;
        let extra_length = 0;
        let facts = [
            &shorts(&[VERSION, flags, DEFLATED, time, JANUARY_2_1980])[..],
            &crc.sum().to_le_bytes(),
            &long(packed.len()),
            &long(bytes.len()),
            &shorts(&[name.len() as u16, extra_length]),
        ]
        .concat();
        let no_comment_disk_or_attributes = [0; 10];
        let offset = long(archive.len());
        directory.extend(
            [&b"PK\x01\x02"[..], &shorts(&[VERSION]), &facts, &no_comment_disk_or_attributes, &offset, name].concat(),
        );
        archive.extend([&b"PK\x03\x04"[..], &facts, name, &packed].concat());
    }
    let disk = 0;
    let count = entries.len() as u16;
    let comment_length = 0;
    let place = [long(directory.len()), long(archive.len())].concat();
    Ok([
        archive,
        directory,
        b"PK\x05\x06".into(),
        shorts(&[disk, disk, count, count]),
        place,
        shorts(&[comment_length]),
    ]
    .concat())
}
