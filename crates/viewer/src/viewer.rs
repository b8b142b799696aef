//! What the server holds: the trace on show and the JVM that it may come from, or else a heap dump.

use std::sync::{Arc, Mutex};

use callreel_analysis::Selection;
use callreel_control::parse_mode;
use callreel_loopback::{Request, Response};

use crate::answers::Answer;
use crate::document::overview::overview;
use crate::live::LiveStatus;
use crate::question::{Question, Refusal};
use crate::replies::overview::Session;
use crate::work::lock;
use crate::{Document, HeapDocument, Live, page, routes};

pub struct Viewer {
    /// With its edition, which counts the snapshots. Ids of methods, threads and calls hold for one edition only.
    shown: Mutex<(u64, Option<Arc<Document>>)>,
    live: Option<Mutex<Live>>,
    heap: Option<HeapDocument>,
}

impl Viewer {
    pub fn of(document: Arc<Document>) -> Self {
        Self { shown: Mutex::new((0, Some(document))), live: None, heap: None }
    }

    pub fn live(live: Live) -> Self {
        Self { shown: Mutex::default(), live: Some(Mutex::new(live)), heap: None }
    }

    pub fn of_heap(heap: HeapDocument) -> Self {
        Self { shown: Mutex::default(), live: None, heap: Some(heap) }
    }

    pub fn answer(&self, request: &Request) -> Response {
        let answer = match (request.method.as_str(), request.path.strip_prefix("api/")) {
            ("GET" | "HEAD", None) => page::file(&request.path).ok_or_else(Refusal::not_found),
            ("GET" | "HEAD", Some(name)) => self.tell(name, Question(request)),
            ("POST", Some(name)) => self.obey(name, Question(request)).and_then(Answer::send),
            _ => return Response::error(405, "use GET").header("Allow", "GET, HEAD"),
        };
        answer.unwrap_or_else(|refusal| Response::error(refusal.status, refusal.message))
    }

    fn tell(&self, name: &str, question: Question) -> Result<Response, Refusal> {
        let (edition, document) = lock(&self.shown).clone();
        let answer = match name {
            "session" => {
                let overview = document.as_deref().map(overview);
                Answer::Session(Session {
                    edition,
                    is_live: self.live.is_some(),
                    is_heap: self.heap.is_some(),
                    overview,
                })
            }
            "live" => Answer::Live(LiveStatus { edition, jvm: lock(self.jvm()?).jvm() }),
            "saved" => {
                let (file, size) = lock(self.jvm()?).shown_file()?;
                let saved = Response::file("application/octet-stream", file, size);
                return Ok(saved.header("Content-Disposition", "attachment; filename=\"callreel.trace\""));
            }
            _ if question.optional("edition")?.is_some_and(|asked: u64| asked != edition) => {
                return Err(Refusal { status: 409, message: "A newer snapshot has replaced this one.".into() });
            }
            _ => match &self.heap {
                Some(heap) => routes::answer_of_heap(heap, name, question)?,
                None => return routes::answer(document.as_deref().ok_or_else(Refusal::not_found)?, name, question),
            },
        };
        answer.send()
    }

    /// Whatever acts on the JVM.
    fn obey(&self, name: &str, question: Question) -> Result<Answer<'static>, Refusal> {
        let mut jvm = lock(self.jvm()?);
        match name {
            "start" => {
                let mode = parse_mode(&question.required::<String>("mode")?).map_err(Refusal::bad)?;
                let include = question.all("include")?;
                if jvm.has_unread() {
                    self.show(&jvm.stop()?)?;
                }
                jvm.start(mode, include)?;
            }
            "stop" => self.show(&jvm.stop()?)?,
            "snapshot" => self.show(&jvm.snapshot()?)?,
            "classes" => return jvm.classes(question.flag("counts")?).map(Answer::Classes),
            "tick" => jvm.tick(question.required("class")?, question.required("on")?)?,
            _ => return Err(Refusal::not_found()),
        }
        Ok(Answer::Live(LiveStatus { edition: lock(&self.shown).0, jvm: jvm.jvm() }))
    }

    fn show(&self, selection: &Selection) -> Result<(), Refusal> {
        let document = Document::open(selection, None, &())?;
        let mut shown = lock(&self.shown);
        *shown = (shown.0 + 1, Some(document));
        Ok(())
    }

    fn jvm(&self) -> Result<&Mutex<Live>, Refusal> {
        self.live.as_ref().ok_or_else(Refusal::not_found)
    }
}
