//! Answers requests as an Android app does, and knows which tool started what.

use std::path::PathBuf;

use callreel_export::ArtBuffer;

use super::Profiler;
use super::folder::{self, Folder};
use super::refusal::Refusal;
use crate::ddms::chunk::{Chunk, Failure, Features, Hello, Kind, Profiling, Request, TraceSettings};
use crate::ddms::records::encode_records;

/// Android's floor.
const LEAST_BUFFER_BYTES: u32 = 1024;
const MOST_BUFFER_BYTES: u32 = 1 << 30;

/// One connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tool(pub u64);

#[derive(Default)]
pub(super) struct Answer {
    /// A chunk, or nothing.
    pub reply: Vec<u8>,
    /// Sent before the reply.
    pub trace: Option<ArtBuffer>,
}

pub(super) struct App {
    hello: Hello,
    profiler: Box<dyn Profiler>,
    folder: Option<Folder>,
    tell: fn(&str),
    trace: Option<RunningTrace>,
    tracker: Option<Tool>,
}

struct RunningTrace {
    owner: Tool,
    settings: TraceSettings,
    /// The start decides where a trace goes, whichever chunk stops it.
    file: Option<PathBuf>,
}

impl App {
    pub fn new(hello: Hello, profiler: Box<dyn Profiler>, folder: Option<Folder>, tell: fn(&str)) -> Self {
        Self { hello, profiler, folder, tell, trace: None, tracker: None }
    }

    pub fn answer(&mut self, tool: Tool, payload: &[u8]) -> Answer {
        let answer = parse(payload).and_then(|request| {
            let kind = request.kind();
            // ddmlib garbles the text of a FAIL, and some tools never show it.
            self.obey(tool, request).inspect_err(|reason| (self.tell)(&format!("DDMS: refused {kind}: {reason}")))
        });
        answer.unwrap_or_else(|reason| Answer {
            reply: Kind::FAIL.with(&Failure(reason.to_string()).encode()),
            trace: None,
        })
    }

    pub fn tick(&mut self) {
        self.profiler.tick();
    }

    /// Ends what a tool that has gone had started. A trace for a file is still written.
    pub fn forget(&mut self, tool: Tool) {
        if self.tracker.take_if(|tracker| *tracker == tool).is_some() {
            let _ = self.profiler.track_allocations(false);
        }
        if let Some(trace) = self.trace.take_if(|trace| trace.owner == tool) {
            let ended = match trace.file {
                Some(_) => self.finish(trace).map(drop),
                None => self.profiler.stop_trace().map(drop).map_err(Refusal::from),
            };
            let failure = ended.err().map(|reason| format!(": {reason}")).unwrap_or_default();
            (self.tell)(&format!("DDMS: a client has disconnected, so its trace is stopped{failure}"));
        }
    }

    fn obey(&mut self, tool: Tool, request: Request) -> Result<Answer, Refusal> {
        let kind = request.kind();
        let reply = |body: &[u8]| Answer { reply: kind.with(body), trace: None };
        Ok(match request {
            Request::Hello => reply(&self.hello.encode()),
            Request::Features => {
                let features = [Features::TRACING_TO_FILE, Features::TRACING, Features::SAMPLING];
                reply(&Features(features.map(str::to_owned).into()).encode())
            }
            Request::Start(settings) => self.start(tool, settings, None)?,
            Request::StartToFile { settings, name } => {
                let folder = self.folder.as_ref().ok_or(Refusal::NoFolder)?;
                self.start(tool, settings, Some(folder.path_for(&name)?))?
            }
            Request::Stop { .. } => Answer { reply: Vec::new(), trace: self.stop(tool)? },
            Request::StopToFile => match self.stop(tool) {
                Ok(trace) => Answer { trace, ..reply(&[0]) },
                Err(reason) => {
                    (self.tell)(&format!("DDMS: {kind} failed: {reason}"));
                    reply(&[1])
                }
            },
            Request::Profiling => reply(&[self.profiling() as u8]),
            Request::Track(is_on) => self.track(tool, is_on)?,
            Request::IsTracking => reply(&[self.tracker.is_some().into()]),
            Request::Allocations if self.tracker.is_none() => reply(&encode_records(&[])),
            Request::Allocations => reply(&encode_records(&self.profiler.allocations()?)),
        })
    }

    fn profiling(&self) -> Profiling {
        match self.trace.as_ref().map(|trace| trace.settings.interval_us) {
            None => Profiling::Idle,
            Some(None) => Profiling::Tracing,
            Some(Some(_)) => Profiling::Sampling,
        }
    }

    fn start(&mut self, tool: Tool, settings: TraceSettings, file: Option<PathBuf>) -> Result<Answer, Refusal> {
        check(settings)?;
        match &self.trace {
            Some(trace) if trace.owner != tool => return Err(Refusal::OtherProfiles),
            Some(_) => (self.tell)("DDMS: a second start is ignored, as on Android"),
            None => {
                self.profiler.start_trace(settings, ArtBuffer::capacity(settings.effective_buffer_bytes()))?;
                self.trace = Some(RunningTrace { owner: tool, settings, file });
            }
        }
        Ok(Answer::default())
    }

    /// Returns the trace, unless it went to a file.
    fn stop(&mut self, tool: Tool) -> Result<Option<ArtBuffer>, Refusal> {
        match self.trace.take_if(|trace| trace.owner == tool) {
            Some(trace) => self.finish(trace),
            None if self.trace.is_some() => Err(Refusal::OtherOwnsTrace),
            None => Err(Refusal::NoTrace),
        }
    }

    fn finish(&mut self, RunningTrace { settings, file, .. }: RunningTrace) -> Result<Option<ArtBuffer>, Refusal> {
        let selection = self.profiler.stop_trace()?;
        let trace = ArtBuffer::of(
            &selection,
            settings.effective_buffer_bytes(),
            settings.clocks(),
            settings.interval_us.is_some(),
        )?;
        for remark in &trace.remarks {
            (self.tell)(&format!("DDMS: {remark}"));
        }
        match file {
            Some(path) => folder::save(&path, trace.file).map(|()| None),
            None => Ok(Some(trace)),
        }
    }

    fn track(&mut self, tool: Tool, is_on: bool) -> Result<Answer, Refusal> {
        if self.tracker.is_some_and(|tracker| tracker != tool) {
            return Err(Refusal::OtherTracks);
        }
        if self.tracker.is_some() != is_on {
            self.profiler.track_allocations(is_on)?;
            self.tracker = is_on.then_some(tool);
        }
        Ok(Answer::default())
    }
}

fn parse(payload: &[u8]) -> Result<Request, Refusal> {
    let chunk = Chunk::parse(payload).map_err(|fault| Refusal::BadChunk(Box::new(fault)))?;
    let request = Request::parse(chunk).map_err(|fault| Refusal::BadRequest(chunk.kind, Box::new(fault)))?;
    request.ok_or(Refusal::Unsupported(chunk.kind))
}

fn check(settings: TraceSettings) -> Result<(), Refusal> {
    if !(LEAST_BUFFER_BYTES..=MOST_BUFFER_BYTES).contains(&settings.effective_buffer_bytes()) {
        Err(Refusal::BufferSize(settings.buffer_bytes as i32))
    } else if let Some(interval_us @ ..=0) = settings.interval_us.map(|interval_us| interval_us as i32) {
        Err(Refusal::Interval(interval_us))
    } else if settings.asks_for_packets() {
        Err(Refusal::Packets)
    } else {
        Ok(())
    }
}
