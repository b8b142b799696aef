//! CPU samples and allocation traces as today's protocol has them.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::profile::Profile;
use super::success;
use crate::server::data::samples::MAX_DEPTH;
use crate::server::data::window::Window;
use crate::server::envelope::Reply;
use crate::server::fault::Result;
use crate::server::objects::catalog::{Catalog, ClassKey};
use crate::server::objects::with;
use crate::server::state::State;

/// In all the stacks of one reply.
pub const MAX_FRAMES: usize = 16_000_000;

/// There are too many of these to be made as a [`Value`] first.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CpuSample<'a> {
    tid: u32,
    timestamp: u64,
    vm_tag: &'a str,
    user_tag: &'a str,
    stack: &'a [u32],
    #[serde(rename = "_codeStack", skip_serializing_if = "Option::is_none")]
    code_stack: Option<&'a [u32]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    class_id: Option<usize>,
}

#[derive(Serialize)]
struct CpuSamples<'a> {
    #[serde(flatten)]
    head: Value,
    samples: Vec<CpuSample<'a>>,
}

pub fn cpu(state: &mut State, (window, wants_code): (Window, Option<bool>)) -> Result<Reply> {
    let is_everything = window.is_everything;
    let mut profile = Profile::of_cpu(state, window, MAX_FRAMES)?;
    if is_everything {
        // DevTools takes the median gap between timestamps for the period, so threads that run at once would make
        // every time too short, and one that often waits too long.
        let first_us = profile.taken.span_us().0;
        let period_ns = profile.taken.period_ns;
        for (position, sample) in (0..).zip(&mut profile.taken.samples) {
            sample.at_ns = period_ns.saturating_mul(position).saturating_add(first_us * 1000);
        }
    }
    Ok(reply(&state.catalog, &profile, wants_code == Some(true)))
}

pub fn allocations(state: &mut State, (window, class): (Window, Option<ClassKey>)) -> Result<Reply> {
    let profile = Profile::of_allocations(state, class, window, MAX_FRAMES)?;
    Ok(reply(&state.catalog, &profile, false))
}

pub fn clear(state: &mut State, (): ()) -> Result<Value> {
    state.samples_cleared_ns = state.samples_cleared_ns.max(state.clearing_time_ns());
    success()
}

fn reply(catalog: &Catalog, profile: &Profile, with_code: bool) -> Reply {
    let taken = &profile.taken;
    let trace = profile.trace.selection.trace();
    let table = |entry: &dyn Fn(_) -> Value| -> Value {
        let entries = profile.functions.iter().map(|(function, ticks)| {
            let counts = json!({"kind": "Dart", "inclusiveTicks": ticks.inclusive, "exclusiveTicks": ticks.exclusive});
            with(entry(*function), counts)
        });
        entries.collect()
    };
    let functions = table(&|function| {
        let url = &catalog[catalog[function].script].uri;
        json!({"type": "ProfileFunction", "resolvedUrl": url, "function": catalog.function_ref(function)})
    });
    let (origin_us, extent_us) = taken.span_us();
    let mut head = json!({
        "type": "CpuSamples",
        "samplePeriod": taken.period_ns / 1000,
        "maxStackDepth": MAX_DEPTH,
        "sampleCount": taken.samples.len(),
        "timeOriginMicros": origin_us,
        "timeExtentMicros": extent_us,
        "pid": profile.trace.pid(),
        "_notes": profile.caveats,
    });
    head["functions"] = functions;
    if with_code {
        head["_codes"] = table(&|function| json!({"code": catalog.any_code_ref(function), "ticks": []}));
    }
    let mut thread_names = HashMap::<_, Cow<str>>::default();
    for sample in &taken.samples {
        thread_names.entry(sample.thread).or_insert_with(|| trace.thread_name(sample.thread));
    }
    let samples = taken.samples.iter().map(|sample| CpuSample {
        tid: sample.thread.0,
        timestamp: sample.at_ns / 1000,
        vm_tag: sample.vm_tag,
        user_tag: &thread_names[&sample.thread],
        stack: &profile.stacks[sample.stack],
        code_stack: with_code.then_some(&profile.stacks[sample.stack]),
        truncated: taken.stacks[sample.stack].is_cut,
        class_id: sample.class,
    });
    Reply::of(&CpuSamples { head, samples: samples.collect() })
}
