//! Chunks, and the bodies of those that both ends know.

use std::fmt;

use callreel_model::Clocks;

use super::fields::{Fields, Malformed, put_text, put_u32, put_units, put_utf16};

const PROTOCOL_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub [u8; 4]);

impl Kind {
    pub const HELO: Self = Self(*b"HELO");
    pub const FEAT: Self = Self(*b"FEAT");
    pub const MPRS: Self = Self(*b"MPRS");
    pub const MPRE: Self = Self(*b"MPRE");
    pub const MPSS: Self = Self(*b"MPSS");
    pub const MPSE: Self = Self(*b"MPSE");
    pub const SPSS: Self = Self(*b"SPSS");
    pub const SPSE: Self = Self(*b"SPSE");
    pub const MPRQ: Self = Self(*b"MPRQ");
    pub const REAE: Self = Self(*b"REAE");
    pub const REAQ: Self = Self(*b"REAQ");
    pub const REAL: Self = Self(*b"REAL");
    pub const FAIL: Self = Self(*b"FAIL");

    /// The bytes before a body of this size.
    pub(super) fn header(self, body_bytes: u32) -> Vec<u8> {
        [self.0, body_bytes.to_be_bytes()].concat()
    }

    /// A whole chunk.
    pub fn with(self, body: &[u8]) -> Vec<u8> {
        [&self.header(body.len() as u32), body].concat()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    pub kind: Kind,
    pub body: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// A chunk fills its packet's payload exactly.
    pub fn parse(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(payload);
        let kind = Kind(fields.array()?);
        let length = fields.u32()?;
        if fields.rest().len() != length as usize {
            return Err(fields.fault("the chunk's length differs from what its packet holds"));
        }
        Ok(Self { kind, body: fields.rest() })
    }
}

/// The arguments of Android's `Debug.startMethodTracing`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TraceSettings {
    /// 0 stands for [`Self::DEFAULT_BUFFER_BYTES`].
    pub buffer_bytes: u32,
    pub flags: u32,
    /// `None` traces every call.
    pub interval_us: Option<u32>,
}

impl TraceSettings {
    pub const DEFAULT_BUFFER_BYTES: u32 = 8 << 20;
    const COUNT_ALLOCATIONS: u32 = 0x1;
    const FORMAT: u32 = 0x6;
    const WALL_CLOCK: u32 = 0x10;
    const CPU_CLOCK: u32 = 0x100;

    /// Runtimes before Android 14 ignore the clocks, and record both.
    pub fn flags_for(clocks: Clocks, counts_allocations: bool) -> u32 {
        let clock = match clocks {
            Clocks::Wall => Self::WALL_CLOCK,
            Clocks::Cpu => Self::CPU_CLOCK,
            Clocks::Dual => 0,
        };
        clock | if counts_allocations { Self::COUNT_ALLOCATIONS } else { 0 }
    }

    pub fn clocks(self) -> Clocks {
        match self.flags & (Self::WALL_CLOCK | Self::CPU_CLOCK) {
            Self::WALL_CLOCK => Clocks::Wall,
            Self::CPU_CLOCK => Clocks::Cpu,
            _ => Clocks::Dual,
        }
    }

    pub fn counts_allocations(self) -> bool {
        self.flags & Self::COUNT_ALLOCATIONS != 0
    }

    pub fn asks_for_packets(self) -> bool {
        self.flags & Self::FORMAT != 0
    }

    pub fn effective_buffer_bytes(self) -> u32 {
        if self.buffer_bytes == 0 { Self::DEFAULT_BUFFER_BYTES } else { self.buffer_bytes }
    }
}

/// What a tool asks of an app.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Hello,
    Features,
    /// The app writes the trace to a file of its own. It cannot be sampled.
    StartToFile {
        settings: TraceSettings,
        name: String,
    },
    StopToFile,
    /// The app sends the trace, in an MPSE command, when it is stopped.
    Start(TraceSettings),
    Stop {
        is_sampling: bool,
    },
    Profiling,
    Track(bool),
    IsTracking,
    Allocations,
}

impl Request {
    /// `None` for any other kind. Bytes after the known fields are ignored, as in Android.
    pub fn parse(chunk: Chunk<'_>) -> Result<Option<Self>, Malformed> {
        let mut fields = Fields::new(chunk.body);
        let mut settings =
            || Ok(TraceSettings { buffer_bytes: fields.u32()?, flags: fields.u32()?, interval_us: None });
        Ok(Some(match chunk.kind {
            Kind::HELO => fields.u32().map(|_version| Self::Hello)?,
            Kind::FEAT => Self::Features,
            Kind::MPRS => Self::StartToFile { settings: settings()?, name: fields.text()? },
            Kind::MPRE => Self::StopToFile,
            Kind::MPSS => Self::Start(settings()?),
            Kind::SPSS => {
                let settings = settings()?;
                Self::Start(TraceSettings { interval_us: Some(fields.u32()?), ..settings })
            }
            Kind::MPSE | Kind::SPSE => Self::Stop { is_sampling: chunk.kind == Kind::SPSE },
            Kind::MPRQ => Self::Profiling,
            Kind::REAE => Self::Track(fields.u8()? != 0),
            Kind::REAQ => Self::IsTracking,
            Kind::REAL => Self::Allocations,
            _ => return Ok(None),
        }))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Hello => Kind::HELO,
            Self::Features => Kind::FEAT,
            Self::StartToFile { .. } => Kind::MPRS,
            Self::StopToFile => Kind::MPRE,
            Self::Start(TraceSettings { interval_us: None, .. }) => Kind::MPSS,
            Self::Start(_) => Kind::SPSS,
            Self::Stop { is_sampling: false } => Kind::MPSE,
            Self::Stop { is_sampling: true } => Kind::SPSE,
            Self::Profiling => Kind::MPRQ,
            Self::Track(_) => Kind::REAE,
            Self::IsTracking => Kind::REAQ,
            Self::Allocations => Kind::REAL,
        }
    }

    /// A whole chunk.
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        if let Self::Start(settings) | Self::StartToFile { settings, .. } = self {
            put_u32(&mut body, settings.buffer_bytes);
            put_u32(&mut body, settings.flags);
        }
        match self {
            Self::Hello => put_u32(&mut body, PROTOCOL_VERSION),
            Self::StartToFile { name, .. } => put_text(&mut body, name),
            Self::Start(TraceSettings { interval_us: Some(interval_us), .. }) => put_u32(&mut body, *interval_us),
            Self::Track(is_on) => body.push(u8::from(*is_on)),
            _ => {}
        }
        self.kind().with(&body)
    }
}

/// The body of HELO's reply, without the fields that newer runtimes append.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hello {
    pub pid: u32,
    pub vm: String,
    pub app: String,
}

impl Hello {
    /// How `vm` begins for our own server. ART and Dalvik both say `Dalvik`.
    pub const JVM: &str = "JVM";

    pub fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(body);
        let _version = fields.u32()?;
        let pid = fields.u32()?;
        let vm_units = fields.u32()?;
        let app_units = fields.u32()?;
        Ok(Self { pid, vm: fields.utf16(vm_units)?, app: fields.utf16(app_units)? })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = [PROTOCOL_VERSION, self.pid].map(u32::to_be_bytes).concat();
        [&self.vm, &self.app].into_iter().for_each(|text| put_units(&mut body, text));
        [&self.vm, &self.app].into_iter().for_each(|text| put_utf16(&mut body, text));
        body
    }
}

/// The body of FEAT's reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features(pub Vec<String>);

impl Features {
    pub const TRACING_TO_FILE: &str = "method-trace-profiling";
    pub const TRACING: &str = "method-trace-profiling-streaming";
    pub const SAMPLING: &str = "method-sample-profiling";

    pub fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(body);
        (0..fields.u32()?).map(|_| fields.text()).collect::<Result<_, _>>().map(Self)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = (self.0.len() as u32).to_be_bytes().to_vec();
        self.0.iter().for_each(|feature| put_text(&mut body, feature));
        body
    }
}

/// The body of FAIL, which takes the place of any reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(pub String);

impl Failure {
    /// Android's handlers give no other.
    const CODE: u32 = 1;

    pub fn parse(body: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(body);
        fields.u32().and_then(|_code| fields.text()).map(Self)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = Self::CODE.to_be_bytes().to_vec();
        put_text(&mut body, &self.0);
        body
    }
}

/// The byte of MPRQ's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profiling {
    Idle = 0,
    Tracing = 1,
    Sampling = 2,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_have_the_bytes_that_android_reads() {
        let settings = TraceSettings { buffer_bytes: 0x0080_0000, flags: 0x11, interval_us: None };
        let sampling = TraceSettings { interval_us: Some(1000), ..settings };
        let cases: [(Request, &[u8]); 5] = [
            (Request::Hello, b"HELO\0\0\0\x04\0\0\0\x01"),
            (Request::Start(settings), b"MPSS\0\0\0\x08\0\x80\0\0\0\0\0\x11"),
            (Request::Start(sampling), b"SPSS\0\0\0\x0c\0\x80\0\0\0\0\0\x11\0\0\x03\xe8"),
            (
                Request::StartToFile { settings, name: "a\u{1F600}".into() },
                b"MPRS\0\0\0\x12\0\x80\0\0\0\0\0\x11\0\0\0\x03\0a\xd8\x3d\xde\0",
            ),
            (Request::Track(true), b"REAE\0\0\0\x01\x01"),
        ];
        for (request, bytes) in cases {
            assert_eq!(request.encode(), bytes);
            assert_eq!(Request::parse(Chunk::parse(bytes).unwrap()), Ok(Some(request)));
        }
    }

    #[test]
    fn a_hello_may_go_on_with_newer_fields() {
        let body = b"\0\0\0\x01\0\0\0\x2a\0\0\0\x01\0\0\0\x02\0D\0a\0b\0\0\0\0\0\0\0\x01\0x";
        assert_eq!(Hello::parse(body), Ok(Hello { pid: 42, vm: "D".into(), app: "ab".into() }));
    }

    #[test]
    fn both_clock_flags_or_neither_mean_two_clocks() {
        let clocks = [0, 0x10, 0x100, 0x110].map(|flags| TraceSettings { flags, ..Default::default() }.clocks());
        assert_eq!(clocks, [Clocks::Dual, Clocks::Wall, Clocks::Cpu, Clocks::Dual]);
    }
}
