//! Keeps an output from replacing a file of another kind, as a slip in `-o` would.

use std::io::Read;
use std::path::Path;

use anyhow::ensure;
use callreel_control::{is_trace, start_of_existing};
use callreel_export::Format;

#[derive(Clone, Copy)]
pub enum Kind {
    Trace,
    Jar,
    HeapDump,
    /// The viewer's page.
    Html,
    Export(Format),
}

#[derive(Clone, Copy, clap::Args)]
pub struct Force {
    /// Replace the output even if it is another kind of file
    #[arg(long)]
    pub force: bool,
}

impl Force {
    /// `-` is stdout.
    pub fn check(self, path: &Path, kind: Kind) -> anyhow::Result<()> {
        let is_stdout = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new).contains(&path);
        ensure!(
            self.force || is_stdout || start_of_existing(path).is_none_or(|start| kind.begins(&start)),
            "{path:?} exists and is not {}. Choose another name, or add --force to replace it",
            kind.description()
        );
        Ok(())
    }
}

impl Kind {
    fn description(self) -> String {
        match self {
            Self::Trace | Self::Export(Format::Art3 | Format::Art5) => "a trace".into(),
            Self::Jar => "callreel's jar".into(),
            Self::HeapDump => "a heap dump".into(),
            Self::Html => "a page of callreel's".into(),
            Self::Export(format) => format!("in the {} format", format.name()),
        }
    }

    /// JSON, SVG and the like hold many things, so this looks for what our own files begin with.
    fn begins(self, start: &[u8]) -> bool {
        let text = String::from_utf8_lossy(start);
        match self {
            Self::Trace | Self::Export(Format::Art3 | Format::Art5) => is_trace(start),
            Self::Jar => start.starts_with(b"PK") && text.contains("callreel/Debug.class"),
            Self::HeapDump => callreel_heap::is_dump(start),
            Self::Html => text.contains("<title>callreel"),
            Self::Export(Format::Perfetto) => callreel_art::read::is_perfetto(start),
            Self::Export(Format::Chrome) => text.starts_with(r#"{"traceEvents":["#),
            Self::Export(Format::Firefox) => text.starts_with(r#"{"libs":"#),
            Self::Export(Format::Speedscope) => text.starts_with(r#"{"$schema":"https://www.speedscope"#),
            Self::Export(Format::Pprof) => is_pprof(start),
            Self::Export(Format::Folded) => is_folded(&text),
            Self::Export(Format::Svg) => text.contains("<svg") && text.contains("inferno"),
            Self::Export(Format::Dot) => text.starts_with("digraph calls {"),
            Self::Export(Format::Parquet) => start.starts_with(b"PAR1"),
        }
    }
}

/// Compressed protobuf, whose first field is a sample or a type of sample.
fn is_pprof(start: &[u8]) -> bool {
    let mut first = [0; 3];
    let is_compressed = flate2::read::GzDecoder::new(start).read_exact(&mut first).is_ok();
    is_compressed && matches!(first, [0x0a | 0x12, _, 0x08 | 0x0a | 0x10])
}

/// The last line may be cut, and a deep stack may be all that there is.
fn is_folded(text: &str) -> bool {
    let ends_in_weight = |line: &str| line.rsplit_once(' ').is_some_and(|(_, weight)| weight.parse::<u64>().is_ok());
    match text.rsplit_once('\n') {
        Some((whole_lines, _)) => whole_lines.lines().all(ends_in_weight),
        None => text.len() > 4000 && text.contains(';') && !text.contains(['{', '\0']),
    }
}
