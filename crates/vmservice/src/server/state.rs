//! What all clients of one service share, and where its facts come from.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use callreel_analysis::{Caveat, CaveatKind, Filters, Selection};
use callreel_art::write::packets::{self, Summary};
use callreel_heap::Dump;
use callreel_live::LiveError;
use callreel_source::{OpenOptions, Trace};
use serde_json::{Value, json};

use super::data::resample::period_ns;
use super::data::snapshot::Snapshot;
use super::debugger::Debugger;
use super::fault::Result;
use super::heap::{Heap, dump_classes};
use super::jvm::{Jvm, JvmError};
use super::objects::catalog::{Catalog, ClassKey, ScriptKey};
use super::objects::names::host_of_lambda_class;
use super::objects::with;
use super::rpc::{flags, memory, timeline};
use super::sources::Sources;
use super::streams::{ClientId, Streams};

type Tell = Box<dyn Fn(&str) + Send>;

pub(super) struct State {
    pub catalog: Catalog,
    pub streams: Streams,
    pub heap: Heap,
    /// Only with `--debug`, and while the JVM runs.
    pub debugger: Option<Debugger>,
    pub sources: Sources,
    pub vm_name: String,
    pub isolate_name: String,
    pub flags: flags::Flags,
    pub memory: memory::Marks,
    pub timeline: timeline::Settings,
    /// The same in every reply that is not too large, so that replies for adjoining times can be joined.
    pub sample_period_ns: u64,
    /// Samples and allocation traces before this time are not served.
    pub samples_cleared_ns: u64,
    live: Option<Live>,
    latest: Arc<Snapshot>,
    tell: Tell,
    told: HashSet<String>,
}

struct Live {
    jvm: Box<dyn Jvm>,
    /// One moment on our clock and on the recording's.
    anchor: (Instant, u64),
    restarts: u64,
}

impl State {
    pub fn of_trace(selection: Selection, tell: Tell) -> Self {
        Self::new(Catalog::default(), selection, None, tell)
    }

    /// What the protocol asks about calls is answered from a trace without any.
    pub fn of_dump(dump: Dump, tell: Tell) -> Result<Self, JvmError> {
        let summary = Summary { vm: "a heap dump".into(), ..Summary::default() };
        let mut bytes = Vec::new();
        packets::header(&mut bytes, summary.clocks, 0);
        packets::summary(&mut bytes, &summary);
        let trace = Trace::from_reader(&dump.name, &bytes[..], OpenOptions::default()).map_err(LiveError::from)?;
        let selection = Selection::new(trace, &Filters::default()).map_err(LiveError::from)?;
        Ok(Self { heap: Heap::of_dump(dump), ..Self::of_trace(selection, tell) })
    }

    pub fn of_jvm(jvm: Box<dyn Jvm>, sources: Sources, tell: Tell) -> Result<Self, JvmError> {
        let selection = jvm.trace()?;
        let mut catalog = Catalog::default();
        catalog.has_real_lines = jvm.options().debug.is_some() || sources.files().next().is_some();
        for (package, name) in sources.files() {
            let library = catalog.library_of(package);
            catalog.script(library, name);
        }
        describe_new_methods(&*jvm, &selection, &mut catalog)?;
        let live = Live { anchor: anchor(&selection), restarts: jvm.restarts(), jvm };
        Ok(Self { sources, ..Self::new(catalog, selection, Some(live), tell) })
    }

    fn new(mut catalog: Catalog, selection: Selection, live: Option<Live>, tell: Tell) -> Self {
        let latest = Arc::new(Snapshot::new(selection, &mut catalog));
        Self {
            catalog,
            streams: Streams::default(),
            heap: live.as_ref().map(|live| Heap::of_jvm(live.jvm.pid())).unwrap_or_default(),
            debugger: live.as_ref().and_then(|live| live.jvm.options().debug).map(Debugger::new),
            sources: Sources::default(),
            vm_name: "vm".into(),
            isolate_name: "main".into(),
            flags: flags::Flags::new(&latest),
            memory: memory::Marks::default(),
            timeline: timeline::Settings::default(),
            sample_period_ns: period_ns(&latest.selection, live.as_ref().map(|live| live.jvm.options().interval)),
            samples_cleared_ns: 0,
            live,
            latest,
            tell,
            told: HashSet::new(),
        }
    }

    /// `None` for a file, and once the JVM has ended.
    pub fn jvm(&self) -> Option<&dyn Jvm> {
        self.live.as_ref().map(|live| &*live.jvm)
    }

    /// The trace, with all that has happened so far.
    pub fn snapshot(&mut self) -> Result<Arc<Snapshot>> {
        if let Some(Live { jvm, .. }) = &self.live {
            let selection = jvm.trace()?;
            describe_new_methods(&**jvm, &selection, &mut self.catalog)?;
            // Every recording under way is cut.
            let is_news = |caveat: &&Caveat| caveat.kind != CaveatKind::Cut;
            selection.caveats().iter().filter(is_news).for_each(|caveat| self.tell(&caveat.message));
            self.latest = Arc::new(Snapshot::new(selection, &mut self.catalog));
        }
        Ok(Arc::clone(&self.latest))
    }

    /// The trace as it was last read, for facts that do not change.
    pub fn latest(&self) -> &Snapshot {
        &self.latest
    }

    /// From then on its recording is served as a file would be.
    pub fn notice_end_of_jvm(&mut self) {
        let Some(live) = self.live.take_if(|live| live.jvm.has_ended()) else { return };
        self.heap = Heap::default();
        if self.debugger.take().is_some_and(|debugger| debugger.pause.is_some()) {
            self.notify_debug("Resume", Value::Null);
        }
        match live.jvm.trace() {
            Ok(selection) => {
                self.latest = Arc::new(Snapshot::new(selection, &mut self.catalog));
                self.tell("The JVM has ended, so what it recorded is served from now on.");
            }
            Err(reason) => self.tell(&format!("The JVM has ended, so what was last read of it is served: {reason}")),
        }
    }

    pub fn notice_leaving(&mut self, client: ClientId) {
        self.streams.leave(client);
        // If that fails the connection is gone, and with it all that the client had set.
        let _ = self.forget_debugging_of(client);
        if !self.streams.has_clients() && !self.debugger.as_ref().is_some_and(Debugger::is_in_use) {
            self.heap.release();
        }
    }

    /// Times that were noted on the last recording's clock mean nothing on the new one's.
    pub fn notice_restart(&mut self) {
        let Some(live) = self.live.as_mut().filter(|live| live.restarts != live.jvm.restarts()) else { return };
        let restarts = live.jvm.restarts();
        let Ok(selection) = live.jvm.trace() else { return };
        live.anchor = anchor(&selection);
        live.restarts = restarts;
        self.samples_cleared_ns = Default::default();
        self.timeline.cleared_ns = Default::default();
        self.memory = Default::default();
    }

    /// The recording's time, which stands still at the end of a file.
    pub fn now_ns(&self) -> u64 {
        match self.live {
            Some(Live { anchor: (instant, ns), .. }) => ns + instant.elapsed().as_nanos() as u64,
            None => self.latest.end_ns(),
        }
    }

    /// The time up to which clearing hides events. A file is never cleared, since nothing would take their place.
    pub fn clearing_time_ns(&self) -> u64 {
        if self.live.is_some() { self.now_ns() } else { 0 }
    }

    /// Those that are loaded, or those that a file names.
    pub fn classes(&mut self) -> Result<Vec<ClassKey>> {
        let loaded = match (self.jvm(), self.heap.dump()) {
            (Some(jvm), _) => jvm.loaded_classes()?,
            (None, Some(dump)) => dump_classes::loaded_classes(dump).collect(),
            (None, None) => return Ok(self.latest.classes.clone()),
        };
        let mut classes: Vec<_> = loaded.iter().map(|class| self.catalog.loaded_class(class)).collect();
        classes.sort_unstable();
        Ok(classes)
    }

    /// Learns a class's members if there is a JVM to ask, and its implicit closures from the classes made for them.
    pub fn describe(&mut self, class: ClassKey) -> Result<()> {
        let Some(Live { jvm, .. }) = &self.live else { return self.learn(class) };
        let host = self.catalog[class].name.clone();
        let is_wanted = |name: &str| name == host || host_of_lambda_class(name) == Some(&host);
        Ok(describe(&**jvm, is_wanted, &mut self.catalog)?)
    }

    /// Learns the lines of all loaded classes of that file.
    pub fn describe_script(&mut self, script: ScriptKey) -> Result<()> {
        if !self.catalog.has_real_lines || self.live.is_none() {
            return Ok(());
        }
        let source = self.catalog.source_file(script);
        for loaded in self.heap.client()?.classes_of(source).map_err(JvmError::from)? {
            let class = self.catalog.loaded_class(&loaded);
            self.learn(class)?;
        }
        Ok(())
    }

    /// Learns the members of just that class.
    pub fn learn(&mut self, class: ClassKey) -> Result<()> {
        let Some(id) = self.catalog[class].jvm_id.filter(|_| self.catalog[class].details.is_none()) else {
            return Ok(());
        };
        let details = match self.jvm() {
            Some(jvm) => jvm.describe(id)?,
            None => self.heap.dump().map(|dump| dump_classes::describe(dump, id)),
        };
        if let Some(details) = details.filter(|details| details.is_linked) {
            self.catalog.learn(details);
        }
        Ok(())
    }

    pub fn notify(&self, stream: &'static str, kind: &str, more: Value) {
        self.streams.send(stream, event(kind, more));
    }

    /// DevTools shows no caveats of ours, so the person who runs the service is told, but not again with new figures.
    pub fn tell(&mut self, sentence: &str) {
        if self.told.insert(sentence.replace(|character: char| !character.is_alphabetic(), "")) {
            (self.tell)(sentence);
        }
    }
}

pub(super) fn event(kind: &str, more: Value) -> Value {
    with(json!({"type": "Event", "kind": kind, "timestamp": unix_ms()}), more)
}

fn anchor(selection: &Selection) -> (Instant, u64) {
    let trace = selection.trace();
    let elapsed_ns = trace.notes().settings.as_ref().map(|it| unix_ns().saturating_sub(it.started_unix_ns));
    (Instant::now(), elapsed_ns.unwrap_or(0).max(trace.facts().duration_ns))
}

/// A function's id depends on its access flags, so they are asked for before it gets one.
fn describe_new_methods(jvm: &dyn Jvm, selection: &Selection, catalog: &mut Catalog) -> Result<(), JvmError> {
    let new = selection.methods().iter().filter(|method| !catalog.knows(method));
    let classes: HashSet<_> = new.map(|method| method.class.as_str()).collect();
    if classes.is_empty() { Ok(()) } else { describe(jvm, |name| classes.contains(name), catalog) }
}

fn describe(jvm: &dyn Jvm, is_wanted: impl Fn(&str) -> bool, catalog: &mut Catalog) -> Result<(), JvmError> {
    for loaded in jvm.loaded_classes()?.iter().filter(|class| is_wanted(&class.name)) {
        let class = catalog.loaded_class(loaded);
        // A class tells its members only once it is linked.
        if catalog[class].details.is_none()
            && let Some(details) = jvm.describe(loaded.id)?.filter(|details| details.is_linked)
        {
            catalog.learn(details);
        }
    }
    Ok(())
}

fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

pub(super) fn unix_ms() -> u64 {
    unix_ns() / 1_000_000
}
