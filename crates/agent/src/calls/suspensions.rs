//! Notes when a call of a Kotlin `suspend` function leaves its thread and comes back. Readers join the stretches.

use std::sync::LazyLock;
use std::time::Duration;

use callreel_model::MethodId;
use callreel_model::note::Suspension;
use callreel_recorder::raw::Attachment;
use callreel_rewrite::RESUMES;

use super::{Calls, NO_METHOD};
use crate::jvm::{CurrentThread, Jni};
use crate::limiter::Limiter;

/// One long call, such as a loop over a channel, can suspend millions of times a second.
static RATE: LazyLock<Limiter> = LazyLock::new(|| Limiter::new(Duration::from_secs(1) / 20_000, 200_000));

impl Calls {
    /// Any code can call the probe, so the ids may be any numbers.
    pub fn note_suspension(
        &self,
        jni: Jni<'_>,
        thread: CurrentThread,
        continuation: u32,
        method: u32,
        awaited: u32,
    ) -> Option<()> {
        let known = |id: u32| {
            (id != NO_METHOD && self.recording.agent.probe_memory.has_method(id)).then_some(MethodId(id.into()))
        };
        let suspension = Suspension {
            method: known(method).filter(|_| self.recording.options.mode.traces_calls())?,
            continuation,
            is_resumption: awaited == RESUMES,
            awaited: known(awaited),
            ..Suspension::default()
        };
        if let Some(counting) = self.counting.as_ref().filter(|_| !suspension.is_resumption && !RATE.allows()) {
            counting.ask_to_count(method);
        }
        self.probes.threads.with_scopes(self.probes, jni, thread, Some(NO_METHOD), |recorder, _| {
            recorder.attach(Attachment::Suspension(suspension));
        })
    }
}
