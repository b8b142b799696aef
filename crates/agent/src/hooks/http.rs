//! Labels a request, once however many filters and servlets pass it on.

use std::sync::Arc;

use callreel_model::MethodId;
use callreel_model::note::{Label, LabelKind, TaskKind};
use callreel_recorder::ThreadRecorder;
use callreel_recorder::raw::{Attachment, Scope};

use super::sites::Site;
use super::tasks;
use super::values_of_call::{Arguments, Ending};
use crate::hand_offs::{self, Key};
use crate::labels::libraries::{HttpStep, ROUTE_ATTRIBUTES};
use crate::labels::request::{self, Dispatch, LONGEST_PART};
use crate::labels::{path, shortened};
use crate::scopes::{self, OpenLabel, OpenRequest, Purpose, Scopes};

/// The local references that reading a request may make.
const MOST_REFERENCES: usize = 256;

fn open_request(scopes: &mut Scopes) -> Option<(usize, &mut OpenRequest)> {
    scopes.find(|purpose| if let Purpose::Request(request) = purpose { Some(request) } else { None })
}

/// With whether the recorder has been told of it.
pub fn begin(
    step: HttpStep,
    site: &Site,
    arguments: &Arguments<'_>,
    recorder: &mut ThreadRecorder,
    scopes: &mut Scopes,
) -> Option<(Purpose, bool)> {
    match (step, open_request(scopes)) {
        (HttpStep::Serve, None) => Some(open(read(site, arguments, scopes)?, recorder)),
        (HttpStep::Complete, _) => Some(open(completion(site, arguments, scopes)?, recorder)),
        (HttpStep::StartAsync, Some((_, &mut OpenRequest { identity, .. }))) => {
            tasks::hand_over(TaskKind::Other, &|| Some(Key::AsyncRequest(identity)), recorder, scopes);
            None
        }
        (HttpStep::SetAttribute, Some((depth, request))) if !request.is_text_final => {
            let name = arguments.object(site, 0)?;
            let is_name = |known: &&str| {
                name.text_length() == Some(known.len())
                    && name.text(known.len()).is_some_and(|(text, _)| text == *known)
            };
            ROUTE_ATTRIBUTES.into_iter().find(is_name)?;
            request.path = Some(path::of_route(&arguments.object(site, 1)?.text(LONGEST_PART)?.0));
            request.is_text_final = true;
            amend(request, depth, recorder);
            request.open.settle_text();
            None
        }
        (HttpStep::GetMethod, Some((_, OpenRequest { method: None, is_text_final: false, .. })))
        | (HttpStep::GetPath, Some((_, OpenRequest { path: None, is_text_final: false, .. }))) => {
            Some((Purpose::Getter(step), false))
        }
        _ => None,
    }
}

fn open(request: OpenRequest, recorder: &mut ThreadRecorder) -> (Purpose, bool) {
    recorder.attach(Attachment::Begin(Some(Scope::Label(request.open.label.clone()))));
    (Purpose::Request(request), true)
}

/// The text and the number of a request that has called `startAsync`.
fn take_suspended(identity: i32) -> Option<(Arc<str>, u64)> {
    hand_offs::take(Key::AsyncRequest(identity))?.inherited.map(|it| (it.text().clone(), it.number))
}

fn read(site: &Site, arguments: &Arguments<'_>, scopes: &Scopes) -> Option<OpenRequest> {
    arguments.objects.jni.expect_references(MOST_REFERENCES);
    let request = request::read(arguments.object(site, 0)?, site.keeps_raw);
    let identity = request.identity;
    let path = request.path.as_deref().map(path::of_path);
    let raw = request.path.filter(|_| site.keeps_raw).map(|path| {
        let target = request.query.map_or_else(|| path.clone(), |query| format!("{path}?{query}"));
        shortened(path::label(request.method.as_deref(), Some(&target)))
    });
    let failed = || scopes.last_request.clone().filter(|(last, ..)| *last == identity);
    let earlier = match request.dispatch {
        Dispatch::First => None,
        Dispatch::Resumed => take_suspended(identity),
        Dispatch::ErrorPage => take_suspended(identity).or_else(|| failed().map(|(_, text, number)| (text, number))),
    };
    let is_text_final = earlier.is_some();
    // A request that the container itself refuses has nothing but its error page.
    let is_continued = earlier.is_some() || request.dispatch == Dispatch::Resumed;
    let (text, number) = earlier
        .unwrap_or_else(|| (path::label(request.method.as_deref(), path.as_deref()).into(), scopes::next_number()));
    let label = Label { raw, is_continued, ..label(site, text, number, scopes) };
    Some(OpenRequest { open: OpenLabel::new(label), identity, method: request.method, path, is_text_final })
}

fn label(site: &Site, text: Arc<str>, number: u64, scopes: &Scopes) -> Label {
    let hides_outer = scopes.labels().any(|(kind, ..)| kind == LabelKind::Http);
    Label { number, method: Some(MethodId(site.method.into())), hides_outer, ..Label::new(LabelKind::Http, text) }
}

/// It tells readers how long an asynchronous request took. Any thread may complete one, even for another request.
fn completion(site: &Site, arguments: &Arguments<'_>, scopes: &Scopes) -> Option<OpenRequest> {
    arguments.objects.jni.expect_references(MOST_REFERENCES);
    let identity = request::of_context(&arguments.this()?)?.identity;
    let (text, number) = take_suspended(identity)?;
    let label = Label { is_continued: true, ..label(site, text, number, scopes) };
    Some(OpenRequest { open: OpenLabel::new(label), identity, method: None, path: None, is_text_final: true })
}

fn amend(request: &mut OpenRequest, depth: usize, recorder: &mut ThreadRecorder) {
    request.open.label.text = shortened(path::label(request.method.as_deref(), request.path.as_deref())).into();
    recorder.attach(Attachment::Amend(depth, Scope::Label(request.open.label.clone())));
}

pub fn see_result(
    step: HttpStep,
    site: &Site,
    ending: &Ending<'_>,
    recorder: &mut ThreadRecorder,
    scopes: &mut Scopes,
) -> Option<()> {
    let (text, _) = ending.result(site)?.object()?.text(LONGEST_PART)?;
    let (depth, request) = open_request(scopes)?;
    if step == HttpStep::GetMethod {
        request.method = Some(text);
    } else {
        request.path = Some(path::of_path(&text));
        request.open.label.raw = site.keeps_raw.then(|| shortened(path::label(request.method.as_deref(), Some(&text))));
    }
    amend(request, depth, recorder);
    Some(())
}

pub fn end(request: OpenRequest, scopes: &mut Scopes) -> Label {
    let label = request.open.end();
    scopes.last_request = Some((request.identity, label.text.clone(), label.number));
    label
}
