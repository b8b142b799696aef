//! One recording: asks for whatever is due, takes in whatever comes, and never waits for one isolate.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::{Connection, Incoming, Reply};
use super::cursor::Taken;
use super::isolate::{FeedState, Isolate, Kind, Stage};
use super::replies::{Event, Ignored, IsolateRef, IsolateState, Sample, Samples, Timestamp};
use super::ring::{Position, Ring};
use super::shortfalls::Shortfalls;
use super::traced_classes::{Setup, TracedClasses};
use super::writer::{Functions, Writer};
use super::{ClientError, Options, Summary, User, Vm};

const STEP: Duration = Duration::from_millis(10);
/// At the end, for an isolate that is stuck in a blocking call.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);
const MOST_FAILURES_IN_A_ROW: u32 = 3;
/// As far as JSON's numbers are exact everywhere.
const FOREVER_US: u64 = 1 << 52;
const NOT_RUNNABLE_YET: i64 = 105;

/// What a reply will be about.
enum Question {
    State,
    Samples(Kind),
    Classes { group: String },
    Sizes { group: String },
    Tracing { class: String },
    Courtesy,
}

pub struct Session<'a> {
    connection: &'a mut Connection,
    options: &'a Options,
    user: &'a dyn User,
    writer: Writer,
    origin_us: u64,
    isolates: BTreeMap<String, Isolate>,
    /// The isolates that we do not record, such as the VM's own.
    bystanders: Vec<String>,
    ring: &'a mut Ring,
    released_at: Position,
    groups: HashMap<String, TracedClasses>,
    /// By the request's id, with the isolate's.
    open_questions: HashMap<u64, (String, Question)>,
    is_closing: bool,
    shortfalls: Shortfalls,
    failure: Option<ClientError>,
}

impl<'a> Session<'a> {
    pub fn start(vm: &'a mut Vm, output: File, user: &'a dyn User) -> Result<Self, ClientError> {
        let Vm { connection, about, flags, options } = vm;
        let Timestamp { timestamp: origin_us } = connection.call("getVMTimelineMicros", json!({}))?;
        let mut writer = Writer::start(output, about, options, origin_us, flags.period_us)?;
        if flags.keeps_the_first {
            writer
                .lose("with --profile-startup the VM takes no samples once its ring is full. Start it without".into());
        }

        let mut session = Self {
            connection,
            options,
            user,
            writer,
            origin_us,
            isolates: Default::default(),
            bystanders: about.system_isolates.iter().map(|isolate| isolate.id.clone()).collect(),
            ring: &mut flags.ring,
            released_at: Position::default(),
            groups: Default::default(),
            open_questions: Default::default(),
            is_closing: Default::default(),
            shortfalls: Default::default(),
            failure: Default::default(),
        };
        for reference in &about.isolates {
            session.add_isolate(reference);
            session.ask(&reference.id, Question::State, "getIsolate", json!({}))?;
        }
        session.release_blocks()?;
        Ok(session)
    }

    pub fn run(mut self) -> Result<Summary, ClientError> {
        match self.follow().and_then(|()| self.leave()) {
            Ok(()) | Err(ClientError::Closed) => {}
            Err(error) => self.fail(error),
        }
        self.shortfalls
            .unread
            .extend(self.isolates.values().filter_map(|isolate| Some(isolate.unread_since()?.elapsed())));
        self.release_allocations(true);
        self.note_shortfalls();
        let is_empty = self.writer.is_empty();
        let summary = self.writer.finish();
        self.failure.filter(|_| is_empty).map_or(Ok(summary), Err)
    }

    fn follow(&mut self) -> Result<(), ClientError> {
        let mut last_heard = Instant::now();
        loop {
            if !self.is_closing && (self.user.wants_the_end() || self.writer.has_stopped()) {
                self.is_closing = true;
                last_heard = Instant::now();
            }
            self.isolates.keys().cloned().collect::<Vec<_>>().iter().try_for_each(|id| self.attend_to(id))?;
            let is_done = self.isolates.values().all(Isolate::is_done);
            if is_done && (self.is_closing || self.failure.is_some()) && !self.groups.values().any(|it| it.is_measuring)
                || self.is_closing && last_heard.elapsed() > CLOSING_PATIENCE
            {
                return Ok(());
            }
            match self.connection.receive(STEP)? {
                Some(Incoming::Event(event)) => self.take_event(event),
                Some(Incoming::Reply { id, reply }) => {
                    if let Some((isolate, question)) = self.open_questions.remove(&id) {
                        self.take_reply(&isolate, question, reply)?;
                        last_heard = Instant::now();
                    }
                }
                None => {}
            }
        }
    }

    /// Sends whatever the isolate's state calls for.
    fn attend_to(&mut self, id: &str) -> Result<(), ClientError> {
        let Some(isolate) = self.isolates.get_mut(id) else { return Ok(()) };
        let is_last = self.is_closing || isolate.stage == Stage::AtExit;
        let now = Instant::now();
        let group = isolate.group.clone();
        let classes = self.groups.entry(isolate.group.clone()).or_default();
        let mut questions = Vec::new();
        if self.options.alloc.is_empty() {
            classes.setup = Setup::Done;
        } else if classes.setup == Setup::Due && !is_last {
            classes.setup = Setup::Asked;
            questions.push((Question::Classes { group }, "getClassList", json!({})));
        }
        if isolate.stage == Stage::AtStart && classes.setup == Setup::Done {
            isolate.stage = Stage::Running;
            questions.push((Question::Courtesy, "resume", json!({})));
        }
        for feed in &mut isolate.feeds {
            let is_urgent = is_last || self.ring.calls_for_a_poll(feed.cursor.read_at);
            if matches!(feed.state, FeedState::Due(due) if is_urgent || due <= now) {
                feed.state = FeedState::Asked { is_last };
                let window = json!({"timeOriginMicros": feed.cursor.from_us, "timeExtentMicros": FOREVER_US});
                questions.push((Question::Samples(feed.kind), feed.kind.method(), window));
            }
        }
        // The end of the main isolate would take the others with it, so that one waits for `leave`.
        if isolate.stage == Stage::AtExit && isolate.is_done() && !isolate.is_main {
            self.remove_isolate(id);
            questions.push((Question::Courtesy, "resume", json!({})));
        }
        questions.into_iter().try_for_each(|(question, method, params)| self.ask(id, question, method, params))
    }

    /// Switches off what was switched on, and lets the program end.
    fn leave(&mut self) -> Result<(), ClientError> {
        let mut requests = Vec::new();
        for (group, traced) in &self.groups {
            let members = self.isolates.iter().filter(|(_, isolate)| isolate.group == *group);
            let Some((id, _)) = members.max_by_key(|(_, isolate)| isolate.is_done()) else { continue };
            let params = traced.classes.values().map(|class| json!({"classId": class.id, "enable": false}));
            requests.extend(params.map(|params| (id.clone(), "setTraceClassAllocation", params)));
        }
        let held = self.isolates.iter().filter(|(_, isolate)| isolate.stage != Stage::Running);
        requests.extend(held.map(|(id, _)| (id.clone(), "resume", json!({}))));
        self.open_questions.clear();
        requests.into_iter().try_for_each(|(id, method, params)| self.ask(&id, Question::Courtesy, method, params))?;
        // DDS drops the requests of a client that has gone.
        let deadline = Instant::now() + CLOSING_PATIENCE / 2;
        while !self.open_questions.is_empty() && Instant::now() < deadline {
            if let Some(Incoming::Reply { id, .. }) = self.connection.receive(STEP)? {
                self.open_questions.remove(&id);
            }
        }
        Ok(())
    }

    fn ask(&mut self, isolate: &str, question: Question, method: &str, mut params: Value) -> Result<(), ClientError> {
        params["isolateId"] = isolate.into();
        self.open_questions.insert(self.connection.send(method, params)?, (isolate.to_owned(), question));
        Ok(())
    }

    /// A poll that asks for nothing still makes an isolate let go of its blocks of the ring.
    fn release_blocks(&mut self) -> Result<(), ClientError> {
        self.released_at = self.ring.position();
        let nothing = json!({"timeOriginMicros": 0, "timeExtentMicros": 0});
        let mut isolates = self.bystanders.clone().into_iter();
        isolates.try_for_each(|id| self.ask(&id, Question::Courtesy, Kind::Cpu.method(), nothing.clone()))
    }

    fn add_isolate(&mut self, reference: &IsolateRef) {
        if !reference.is_system_isolate && !self.isolates.contains_key(&reference.id) {
            // CPU samples are polled even if they are not kept, since they fill the same ring.
            let kinds = if self.options.alloc.is_empty() { &[Kind::Cpu][..] } else { &[Kind::Cpu, Kind::Allocations] };
            let is_main = reference.name == "main" && !self.isolates.values().any(|isolate| isolate.is_main);
            let isolate = Isolate { is_main, ..Isolate::new(reference, kinds, self.origin_us, self.ring.position()) };
            self.writer.name_isolate(&reference.id, &isolate.name);
            self.isolates.insert(reference.id.clone(), isolate);
        }
    }

    fn remove_isolate(&mut self, id: &str) {
        self.shortfalls
            .unread
            .extend(self.isolates.remove(id).and_then(|isolate| Some(isolate.unread_since()?.elapsed())));
        self.writer.end_isolate(id);
    }

    fn take_event(&mut self, Event { kind, isolate }: Event) {
        let Some(reference) = isolate else { return };
        if matches!(kind.as_str(), "IsolateRunnable" | "PauseStart") && !self.is_closing {
            self.add_isolate(&reference);
        }
        let Some(isolate) = self.isolates.get_mut(&reference.id) else { return };
        match kind.as_str() {
            "PauseStart" => isolate.stage = Stage::AtStart,
            "PauseExit" => {
                isolate.stage = Stage::AtExit;
                self.is_closing |= isolate.is_main;
            }
            "IsolateUpdate" if isolate.name != reference.name => {
                self.writer.name_isolate(&reference.id, &reference.name);
                isolate.name = reference.name;
            }
            "IsolateExit" => self.remove_isolate(&reference.id),
            _ => {}
        }
    }

    fn take_reply(&mut self, id: &str, question: Question, reply: Reply) -> Result<(), ClientError> {
        match question {
            Question::State => {
                if let Ok(Some(IsolateState { pause_event })) = reply.parse("getIsolate") {
                    self.take_first_state(id, &pause_event.kind);
                }
            }
            Question::Samples(kind) => return self.take_samples(id, kind, reply),
            Question::Classes { group } => return self.take_classes(id, group, reply),
            Question::Sizes { group } => {
                self.groups.entry(group).or_default().measure(reply.parse("getAllocationProfile").ok().flatten());
                self.release_allocations(false);
            }
            Question::Tracing { class } => {
                if let Err(error) = reply.parse::<Ignored>("setTraceClassAllocation") {
                    self.writer.lose(format!("allocations of {class} are missing, because {error}"));
                }
            }
            Question::Courtesy => {}
        }
        Ok(())
    }

    fn take_first_state(&mut self, id: &str, pause: &str) {
        let Some(isolate) = self.isolates.get_mut(id).filter(|isolate| isolate.stage == Stage::Running) else { return };
        if pause == "PauseStart" {
            isolate.stage = Stage::AtStart;
        } else if pause == "PauseExit" {
            // It had ended before we came, and someone may want to look at it yet.
            if isolate.is_main {
                self.writer.warn("The program had already ended, and was paused at its exit.".into());
                self.is_closing = true;
            }
            self.isolates.remove(id);
            self.bystanders.push(id.to_owned());
        }
    }

    fn take_classes(&mut self, id: &str, group: String, reply: Reply) -> Result<(), ClientError> {
        let traced = self.groups.entry(group).or_default();
        let is_early = reply.error_code() == Some(NOT_RUNNABLE_YET);
        match reply.parse("getClassList") {
            Ok(Some(list)) => traced.choose(list, &self.options.alloc),
            Ok(None) => {
                traced.setup = Setup::Due;
                self.remove_isolate(id);
                return Ok(());
            }
            Err(_) if is_early => traced.setup = Setup::Due,
            Err(error) => {
                traced.setup = Setup::Done;
                self.writer.lose(format!("allocations are missing, because {error}"));
            }
        }
        let classes: Vec<_> = traced.classes.values().map(|class| (class.id.clone(), class.name.clone())).collect();
        classes.into_iter().try_for_each(|(class_id, class)| {
            let params = json!({"classId": class_id, "enable": true});
            self.ask(id, Question::Tracing { class }, "setTraceClassAllocation", params)
        })
    }

    fn take_samples(&mut self, id: &str, kind: Kind, reply: Reply) -> Result<(), ClientError> {
        let Some(Isolate { feeds, group, .. }) = self.isolates.get_mut(id) else { return Ok(()) };
        let Some(feed) = feeds.iter_mut().find(|feed| feed.kind == kind) else { return Ok(()) };
        let now = Instant::now();
        let is_early = reply.error_code() == Some(NOT_RUNNABLE_YET);
        let is_last = feed.state == FeedState::Asked { is_last: true };
        let Samples { functions, samples } = match reply.parse(kind.method()) {
            Ok(Some(samples)) => samples,
            Ok(None) => {
                self.remove_isolate(id);
                return Ok(());
            }
            Err(_) if is_early => Samples { functions: Vec::new(), samples: Vec::new() },
            Err(error) => {
                feed.failures_in_a_row += 1;
                feed.state = FeedState::Due(now + feed.cursor.pause);
                if feed.failures_in_a_row == MOST_FAILURES_IN_A_ROW {
                    feed.state = FeedState::Done;
                    self.fail(error);
                }
                return Ok(());
            }
        };
        let Taken { samples, gap_us } = feed.cursor.take(samples, self.ring, now - feed.answered);
        feed.state = if is_last { FeedState::Done } else { FeedState::Due(now + feed.cursor.pause) };
        feed.answered = now;
        feed.failures_in_a_row = 0;
        let group = group.clone();
        let mut functions = Functions::new(functions);
        if kind == Kind::Allocations {
            self.shortfalls.gaps_us.extend(gap_us);
            self.take_allocations(id, group, &mut functions, &samples)?;
        } else if self.options.keeps_samples {
            self.shortfalls.gaps_us.extend(gap_us);
            samples.iter().for_each(|sample| self.writer.add_cpu_sample(id, &mut functions, sample));
        }
        if self.ring.calls_for_a_poll(self.released_at) { self.release_blocks() } else { Ok(()) }
    }

    fn take_allocations(
        &mut self,
        id: &str,
        group: String,
        functions: &mut Functions,
        samples: &[Sample],
    ) -> Result<(), ClientError> {
        let traced = self.groups.entry(group.clone()).or_default();
        for sample in samples {
            // Other clients may be tracing classes of their own.
            if let Some(class) = sample.class_id.and_then(|number| traced.classes.get_mut(&number)) {
                class.hold(self.writer.allocation(id, &class.name, functions, sample));
            }
        }
        if traced.needs_sizes() && !std::mem::replace(&mut traced.is_measuring, true) {
            self.ask(id, Question::Sizes { group }, "getAllocationProfile", json!({}))?;
        }
        self.release_allocations(false);
        Ok(())
    }

    fn release_allocations(&mut self, is_last_chance: bool) {
        let classes = self.groups.values_mut().flat_map(|traced| traced.classes.values_mut());
        classes.for_each(|class| self.writer.release(class, is_last_chance));
    }

    fn fail(&mut self, error: ClientError) {
        self.writer.lose(format!("later samples are missing, because {error}"));
        self.failure.get_or_insert(error);
    }

    fn note_shortfalls(&mut self) {
        if self.failure.is_some() {
            // It says already that the rest is missing.
            self.shortfalls.unread.clear();
        }
        self.shortfalls.sentences().for_each(|sentence| self.writer.lose(sentence));
        for pattern in &self.options.alloc {
            if !self.groups.values().flat_map(|traced| traced.classes.values()).any(|class| class.matches(pattern)) {
                self.writer.warn(format!("--alloc {pattern} matched no class."));
            }
        }
    }
}
