//! Every question that the page can ask of a trace.

use callreel_loopback::Response;
use callreel_model::{MethodIndex, ThreadIndex};
use serde_json::{Value, json};

use crate::Document;
use crate::question::{Question, Refusal, numbers};
use crate::replies::{allocations, calls, code, methods, overview, picture};
use crate::scope::Scope;

/// More than a flame graph has room for.
const TREE_ROWS: usize = 6000;

pub fn answer(document: &Document, name: &str, question: Question) -> Result<Response, Refusal> {
    let scope = Scope::asked(question)?;
    let (names, selection) = (&document.names, document.selection(&scope)?);
    let method = || question.index("method", names.all().len()).map(MethodIndex);
    let answer = match name {
        "progress" => json!({"pass": document.work.share_done(), "isIndexed": document.timeline.is_indexed()}),
        "threads" => {
            let text = question.optional::<String>("text")?.unwrap_or_default();
            let calls = document.thread_calls(&scope)?;
            overview::threads(
                document,
                &selection,
                calls.as_deref(),
                &text,
                question.optional("also")?.map(ThreadIndex),
            )
        }
        "picture" => {
            return Ok(Response::ok("application/octet-stream", picture::picture(document, &selection, question)?));
        }
        "call" => calls::call(document, &selection, question)?,
        "ownTime" => document.own_time(&scope, question.required("id")?)?,
        "search" => calls::search(document, &selection, question)?,
        "neighbour" => calls::neighbour(document, &selection, question)?,
        "methods" => methods::table(&*document.profile(&scope)?, names, &selection.caveats()),
        "tree" => {
            let path = numbers("path", question.0.parameter("path").unwrap_or_default())?;
            let (is_bottom_up, weight) = (question.flag("bottomUp")?, question.required("weight")?);
            document.paths(&scope)?.json(&path, is_bottom_up, weight, TREE_ROWS)
        }
        "edges" => {
            let method = &names[method()?];
            methods::edges(&*document.graph(&scope)?, names, Some(method))
        }
        "spreads" => {
            let (method, clock) = (&names[method()?], question.required("clock")?);
            methods::spreads(&*document.spreads(&scope)?, names, clock, Some(method))
        }
        "histograms" => {
            let method = method()?.0;
            document.histograms(&scope, question.required("clock")?)?.json(Some(method))
        }
        "allocations" => allocations::allocations(&*document.allocations(&scope)?, question.0.parameter("item")),
        "explain" => Value::clone(&*document.explanation(&scope)?),
        "slowest" => Value::clone(&*document.slowest(&scope, method()?)?),
        "diff" => document.comparison(&scope)?.json(names),
        "diffPaths" => Value::clone(&*document.compared_paths(&scope)?),
        "compiled" => code::compiled(&selection),
        "disassembly" => code::disassembly(&selection, method()?, question.required("version")?),
        _ => return Err(Refusal::not_found()),
    };
    Ok(Response::json(answer.to_string()))
}
