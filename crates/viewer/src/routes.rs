//! Every question that the page can ask of a trace or a heap dump.

use callreel_analysis::views::jit::Jit;
use callreel_analysis::views::paths::{Wanted, Weight};
use callreel_analysis::views::{Layout, View};
use callreel_loopback::Response;
use callreel_model::{Method, MethodIndex, ThreadIndex};

use crate::answers::{Answer, Progress};
use crate::document::{Document, calls, carried, overview, picture, request};
use crate::heap::HeapDocument;
use crate::question::{Question, Refusal, numbers};
use crate::replies::{Clock, Listed, allocations, caveats, code, labels, methods, tree};
use crate::scope::Scope;
use crate::search::Search;

/// More than a flame graph has room for.
const TREE_ROWS: usize = 6000;

pub fn answer(document: &Document, name: &str, question: Question) -> Result<Response, Refusal> {
    let scope = Scope::asked(question)?;
    let names = &document.names;
    let selection = document.selection(&scope)?;
    let layout = &Layout::of(&selection);
    let method = || question.index("method", names.all().len()).map(MethodIndex);
    match name {
        "progress" => {
            Answer::Progress(Progress { pass: document.work.share_done(), is_indexed: document.timeline.is_indexed() })
                .send()
        }
        "threads" => {
            let text = question.optional::<String>("text")?.unwrap_or_default();
            let calls = document.thread_calls(&scope)?;
            let also = question.optional("also")?.map(ThreadIndex);
            Answer::Threads(overview::threads(document, &selection, calls.as_deref(), &text, also)).send()
        }
        "picture" => Ok(Response::ok("application/octet-stream", picture::picture(document, &selection, question)?)),
        "call" => Answer::Call(calls::call(document, &selection, question)?).send(),
        "search" => Answer::Call(calls::search(document, &selection, question)?).send(),
        "neighbour" => Answer::Call(calls::neighbour(document, &selection, question)?).send(),
        "matches" => Answer::Matches(calls::matches(document, &scope, question)?).send(),
        "unwound" => Answer::Call(calls::unwound(document, &selection, question)?).send(),
        "ownTime" => Answer::OwnTime(document.own_time(&scope, question.required("id")?)?).send(),
        "methods" => {
            let profile = document.profile(&scope)?;
            let rows = methods::table(&profile, names, layout, None);
            Answer::Methods(Listed { rows, caveats: caveats(&selection.caveats()) }).send()
        }
        "spreads" => {
            let method = &names[method()?];
            let profile = document.spreads(&scope)?;
            Answer::Methods(Listed { rows: methods::table(&profile, names, layout, Some(method)), caveats: Vec::new() })
                .send()
        }
        "tree" => {
            let path = numbers("path", question.0.parameter("path").unwrap_or_default())?;
            let path: Vec<_> =
                path.into_iter().map_while(|id| names.all().get(id as usize).map(AsRef::as_ref)).collect();
            let weight = match question.0.parameter("weight") {
                Some("calls") => Weight::Calls,
                _ => Weight::Time(question.required::<Clock>("weight")?.alone()),
            };
            let is_bottom_up = question.flag("bottomUp")?;
            let search = Search::asked(question)?;
            let is_sought = search.as_ref().map(|search| move |method: &Method| search.matches(method));
            let sought = is_sought.as_ref().map(|is_sought| is_sought as _);
            let first_children = Some(question.optional("children")?.unwrap_or(tree::FIRST_CHILDREN));
            let wanted = Wanted { path: &path, is_bottom_up, weight, rows: TREE_ROWS, first_children, sought };
            Answer::Tree(tree::tree(&*document.paths(&scope)?, names, layout, wanted)).send()
        }
        "edges" => {
            let method = &names[method()?];
            Answer::Edges(methods::edges(&*document.graph(&scope)?, names, layout, Some(method))).send()
        }
        "histograms" => {
            let method = method()?.0;
            let times = document.histograms(&scope, question.required("clock")?)?;
            Answer::Histograms(methods::histograms(&times, Some(method))).send()
        }
        "allocations" => {
            Answer::Allocations(allocations::allocations(&*document.allocations(&scope)?, question.0.parameter("item")))
                .send()
        }
        "requests" => {
            Answer::Requests(labels::requests(&*document.requests(&scope)?, layout, Some(selection.trace()))).send()
        }
        "sql" => {
            Answer::Statements(labels::statements(&*document.statements(&scope)?, layout, Some(selection.trace())))
                .send()
        }
        "tests" => {
            Answer::Requests(labels::requests(&*document.tests(&scope)?, layout, Some(selection.trace()))).send()
        }
        "request" => Answer::RequestPicture(request::picture(&selection, question.required("number")?)?).send(),
        "carried" => Answer::Carried(carried::carried(document, question)?).send(),
        "locks" => Answer::HeldLocks(carried::held_locks(&document.base, question)?).send(),
        "explain" => Answer::Explained(&*document.explanation(&scope)?).send(),
        "slowest" => Answer::WhySlow(&*document.slowest(&scope, method()?)?).send(),
        "diff" => Answer::Changes(document.comparison(&scope)?.changes(names)).send(),
        "diffPaths" => Answer::DiffPaths(&*document.compared_paths(&scope)?).send(),
        "compiled" => {
            let mut jit = Jit::new(false);
            jit.add(&selection, &())?;
            Answer::Compiled(code::compiled(&jit, names, layout)).send()
        }
        "disassembly" => {
            Answer::Disassembly(code::disassembly(&selection, method()?, question.required("version")?)).send()
        }
        _ => Err(Refusal::not_found()),
    }
}

pub fn answer_of_heap<'a>(document: &'a HeapDocument, name: &str, question: Question) -> Result<Answer<'a>, Refusal> {
    Ok(match name {
        "progress" => Answer::Progress(Progress { pass: None, is_indexed: true }),
        "heap" => Answer::Heap(&document.overview),
        "branches" => Answer::Branches(document.branches()),
        "instances" => Answer::Instances(document.instances(&question.required::<String>("class")?)?),
        "object" => {
            let object = question.index("object", document.heap.dump.objects as usize)?;
            Answer::Object(document.object(object, question.optional("offset")?.unwrap_or(0))?)
        }
        _ => return Err(Refusal::not_found()),
    })
}
