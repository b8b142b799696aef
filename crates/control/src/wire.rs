//! Messages as bytes: a name and then fields, each a number of 8 bytes, or a length and that many bytes or items.
//!
//! An agent stays in its JVM while the command line is upgraded, so fields are only ever appended, and a reader ignores
//! what follows the last that it knows.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use callreel_model::note::PatternMatches;

use crate::values::parse_mode;
use crate::{Helper, Output, RecordOptions, Reply, Request, Saving, Siblings, State, Status, Summary};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}. The JVM may have the agent of another version of callreel, which stays until it exits")]
pub struct Malformed(String);

/// In place of the numbered files' stem, which is absolute.
const THROUGH_HELPER: &[u8] = b"helper";

type Result<T> = std::result::Result<T, Malformed>;

impl Request {
    /// The bytes, and the descriptors that must travel with them.
    pub fn encode(&self) -> (Vec<u8>, Vec<BorrowedFd<'_>>) {
        let (mut out, mut files) = (Writer::default(), Vec::new());
        match self {
            Self::Start { options, output, ends_with_connection } => {
                files.push(output.file.as_fd());
                let stem = match &output.saving {
                    Some(Saving::Here(siblings)) => siblings.stem.as_os_str().as_bytes(),
                    Some(Saving::Through(helper)) => {
                        files.push(helper.0.as_fd());
                        THROUGH_HELPER
                    }
                    None => b"",
                };
                out.text("start").text(options.to_string()).text(&output.name).text(stem).flag(*ends_with_connection)
            }
            Self::Stop => out.text("stop"),
            Self::Abort => out.text("abort"),
            Self::Pause => out.text("pause"),
            Self::Resume => out.text("resume"),
            Self::Snapshot { file } => {
                files.extend(file.iter().map(File::as_fd));
                out.text("snapshot").flag(file.is_some())
            }
            Self::Flush => out.text("flush"),
            Self::Status => out.text("status"),
            Self::DryRun { options } => out.text("dry-run").text(options.to_string()),
            Self::Ask { question, arguments } => out.text("ask").text(question).texts(arguments),
        };
        (out.0, files)
    }

    pub fn decode(bytes: &[u8], files: Vec<File>) -> Result<Self> {
        let (mut input, mut files) = (Reader(bytes), files.into_iter());
        let mut file = || files.next().ok_or(Malformed("a file did not arrive: the JVM may have too many open".into()));
        Ok(match input.text()?.as_str() {
            "start" => {
                let (options, name, stem) = (input.options()?, input.text()?, input.bytes()?);
                let mut output = Output { file: file()?, saving: None, name };
                output.saving = match stem {
                    b"" => None,
                    THROUGH_HELPER => Some(Saving::Through(Helper(OwnedFd::from(file()?).into()))),
                    _ => Siblings::of_stem(OsStr::from_bytes(stem).into()).ok().map(Saving::Here),
                };
                Self::Start { options, output, ends_with_connection: input.flag()? }
            }
            "stop" => Self::Stop,
            "abort" => Self::Abort,
            "pause" => Self::Pause,
            "resume" => Self::Resume,
            "snapshot" => Self::Snapshot { file: input.flag()?.then(file).transpose()? },
            "flush" => Self::Flush,
            "status" => Self::Status,
            "dry-run" => Self::DryRun { options: input.options()? },
            "ask" => Self::Ask { question: input.text()?, arguments: input.texts()? },
            other => return Err(Malformed(format!("the request {other:?} is unknown"))),
        })
    }
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        match self {
            Self::Done(status) => out.text("done").status(status),
            Self::Unchanged { reason, status } => out.text("unchanged").text(reason).status(status),
            Self::Stopped(summary) => out.text("stopped").summary(summary),
            Self::Saved { name } => out.text("saved").text(name),
            Self::Rows(rows) => out.text("rows").list(rows, |out, row| out.texts(row)),
            Self::Failed(reason) => out.text("failed").text(reason),
        };
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut input = Reader(bytes);
        Ok(match input.text()?.as_str() {
            "done" => Self::Done(input.status()?),
            "unchanged" => Self::Unchanged { reason: input.text()?, status: input.status()? },
            "stopped" => Self::Stopped(input.summary()?),
            "saved" => Self::Saved { name: input.text()? },
            "rows" => Self::Rows(input.list(Reader::texts)?),
            "failed" => Self::Failed(input.text()?),
            other => return Err(Malformed(format!("the reply {other:?} is unknown"))),
        })
    }
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    fn flag(&mut self, flag: bool) -> &mut Self {
        self.number(flag.into())
    }

    fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.number(text.as_ref().len() as u64).0.extend(text.as_ref());
        self
    }

    fn list<T>(&mut self, items: &[T], write: impl for<'a> Fn(&'a mut Self, &T) -> &'a mut Self) -> &mut Self {
        items.iter().fold(self.number(items.len() as u64), write)
    }

    fn texts(&mut self, texts: &[String]) -> &mut Self {
        self.list(texts, |out, text| out.text(text))
    }

    fn status(&mut self, status: &Status) -> &mut Self {
        let Status { state, mode, output, buffer_bytes, is_ring, calls, bytes, losses, saved, number } = status;
        self.text(state.name()).text(mode.name()).text(output).number(buffer_bytes.unwrap_or(0)).flag(*is_ring);
        self.number(*calls).number(*bytes).texts(losses).texts(saved).number(*number)
    }

    fn summary(&mut self, summary: &Summary) -> &mut Self {
        let Summary {
            calls,
            bytes,
            losses,
            skipped_methods,
            skipped_classes,
            patterns,
            saved,
            waited_ns,
            longest_wait_ns,
        } = summary;
        self.number(*calls).number(*bytes).texts(losses).number(*skipped_methods).number(*skipped_classes);
        self.list(patterns, |out, it| out.text(&it.option).text(&it.pattern).number(it.classes).texts(&it.near));
        self.texts(saved).number(*waited_ns).number(*longest_wait_ns)
    }
}

struct Reader<'a>(&'a [u8]);

fn cut_short() -> Malformed {
    Malformed("a message is cut short".into())
}

impl<'a> Reader<'a> {
    fn number(&mut self) -> Result<u64> {
        let (number, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*number))
    }

    fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = usize::try_from(self.number()?).unwrap_or(usize::MAX);
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// Reserves nothing for the stated length, which may be a lie.
    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    fn texts(&mut self) -> Result<Vec<String>> {
        self.list(Self::text)
    }

    fn options(&mut self) -> Result<RecordOptions> {
        self.text()?.parse::<RecordOptions>().map_err(|error| Malformed(error.to_string()))
    }

    fn status(&mut self) -> Result<Status> {
        let (state, mode) = (self.text()?, self.text()?);
        let unknown = |name| Malformed(format!("the state or mode {name:?} is unknown"));
        Ok(Status {
            state: State::ALL.into_iter().find(|it| it.name() == state).ok_or_else(|| unknown(&state))?,
            mode: parse_mode(&mode).map_err(|_| unknown(&mode))?,
            output: self.text()?,
            buffer_bytes: Some(self.number()?).filter(|&bytes| bytes > 0),
            is_ring: self.flag()?,
            calls: self.number()?,
            bytes: self.number()?,
            losses: self.texts()?,
            saved: self.texts()?,
            number: self.number()?,
        })
    }

    fn summary(&mut self) -> Result<Summary> {
        let matches = |it: &mut Self| {
            Ok(PatternMatches { option: it.text()?, pattern: it.text()?, classes: it.number()?, near: it.texts()? })
        };
        Ok(Summary {
            calls: self.number()?,
            bytes: self.number()?,
            losses: self.texts()?,
            skipped_methods: self.number()?,
            skipped_classes: self.number()?,
            patterns: self.list(matches)?,
            saved: self.texts()?,
            waited_ns: self.number().unwrap_or(0),
            longest_wait_ns: self.number().unwrap_or(0),
        })
    }
}
