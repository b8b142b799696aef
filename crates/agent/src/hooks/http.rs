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
        (HttpStep::Serve | HttpStep::Complete, None) => {
            let request =
                if step == HttpStep::Serve { read(site, arguments, scopes) } else { completion(site, scopes) }?;
            recorder.attach(Attachment::Begin(Some(Scope::Label(request.open.label.clone()))));
            Some((Purpose::Request(request), true))
        }
        (HttpStep::StartAsync, Some(_)) => {
            let key = || Some(Key::AsyncRequest(request::identity(arguments.this()?)));
            tasks::hand_over(TaskKind::Other, &key, recorder, scopes);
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
            None
        }
        (HttpStep::GetMethod, Some((_, OpenRequest { method: None, is_text_final: false, .. })))
        | (HttpStep::GetPath, Some((_, OpenRequest { path: None, is_text_final: false, .. }))) => {
            Some((Purpose::Getter(step), false))
        }
        _ => None,
    }
}

fn read(site: &Site, arguments: &Arguments<'_>, scopes: &Scopes) -> Option<OpenRequest> {
    arguments.objects.jni.expect_references(MOST_REFERENCES);
    let object = arguments.object(site, 0)?;
    let request = request::read(object.clone(), site.keeps_raw);
    let path = request.path.as_deref().map(path::of_path);
    let raw = request.path.filter(|_| site.keeps_raw).map(|path| {
        let target = request.query.map_or_else(|| path.clone(), |query| format!("{path}?{query}"));
        shortened(path::label(request.method.as_deref(), Some(&target)))
    });
    let started = || hand_offs::take(Key::AsyncRequest(request::identity(object)))?.inherited;
    let earlier = match request.dispatch {
        Dispatch::First => None,
        Dispatch::Resumed => started().map(|it| (it.text.clone(), it.number)),
        Dispatch::ErrorPage => started().map(|it| (it.text.clone(), it.number)).or_else(|| scopes.last_request.clone()),
    };
    let is_text_final = earlier.is_some();
    let (text, number) = earlier
        .unwrap_or_else(|| (path::label(request.method.as_deref(), path.as_deref()).into(), scopes::next_number()));
    let label = Label { raw, is_continued: request.dispatch != Dispatch::First, ..label(site, text, number, scopes) };
    Some(OpenRequest { open: OpenLabel::new(label), method: request.method, path, is_text_final })
}

fn label(site: &Site, text: Arc<str>, number: u64, scopes: &Scopes) -> Label {
    let hides_outer = scopes.labels().any(|(kind, ..)| kind == LabelKind::Http);
    Label {
        kind: LabelKind::Http,
        text,
        number,
        method: Some(MethodId(site.method.into())),
        hides_outer,
        ..Label::default()
    }
}

/// It tells readers how long an asynchronous request took.
fn completion(site: &Site, scopes: &Scopes) -> Option<OpenRequest> {
    let (_, text, number) = scopes.labels().find(|(kind, ..)| *kind == LabelKind::Http)?;
    let label = Label { is_continued: true, ..label(site, text.clone(), number, scopes) };
    Some(OpenRequest { open: OpenLabel::new(label), method: None, path: None, is_text_final: true })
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
    scopes.last_request = Some((label.text.clone(), label.number));
    label
}
