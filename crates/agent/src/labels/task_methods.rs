//! The methods in which work is handed to another thread, and those in which it starts there.

use callreel_rewrite::{Class, MethodInfo};

use TaskStep::*;

/// The task is the method's first object, or else its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaskStep {
    StartThread,
    Submit,
    Schedule,
    Reject,
    Remove,
    /// These two enclose a task, which is the second argument of the one and the first of the other.
    BeforeExecute,
    AfterExecute,
    RunPooled,
    Fork,
    RunForked,
    AddStage,
    /// Its task is the second argument.
    AddStageOfTwo,
    FireStage,
    Launch,
    ResumeCoroutine,
    CompleteCoroutine,
}

const EXECUTOR: &str = "java.util.concurrent.ThreadPoolExecutor";
const TOMCAT: &str = "org.apache.tomcat.util.threads.ThreadPoolExecutor";
const JETTY: &str = "org.eclipse.jetty.util.thread.QueuedThreadPool";
const FORK_JOIN_POOL: &str = "java.util.concurrent.ForkJoinPool";
const FORK_JOIN_TASK: &str = "java.util.concurrent.ForkJoinTask";
const FUTURE: &str = "java.util.concurrent.CompletableFuture";
const COROUTINE: &str = "kotlinx.coroutines.AbstractCoroutine";
const RUNNABLE: &str = "(Ljava/lang/Runnable;)";

/// Each has a class, the names in its different versions, and the start of the descriptor.
const ROWS: [(&str, &[&str], &str, TaskStep); 19] = [
    ("java.lang.Thread", &["start"], "(", StartThread),
    ("java.lang.VirtualThread", &["start"], "(L", StartThread),
    (EXECUTOR, &["execute"], RUNNABLE, Submit),
    (EXECUTOR, &["reject"], RUNNABLE, Reject),
    (EXECUTOR, &["remove"], RUNNABLE, Remove),
    ("java.util.concurrent.ScheduledThreadPoolExecutor", &["delayedExecute"], "(L", Schedule),
    (TOMCAT, &["execute"], RUNNABLE, Submit),
    (TOMCAT, &["reject"], RUNNABLE, Reject),
    (JETTY, &["execute"], RUNNABLE, Submit),
    (JETTY, &["runJob"], RUNNABLE, RunPooled),
    (FORK_JOIN_POOL, &["externalPush", "externalSubmit", "poolSubmit"], "(", Fork),
    (FORK_JOIN_TASK, &["fork"], "()", Fork),
    (FORK_JOIN_TASK, &["doExec"], "()", RunForked),
    (FUTURE, &["push", "unipush"], "(L", AddStage),
    (FUTURE, &["bipush", "orpush"], "(L", AddStageOfTwo),
    (COROUTINE, &["start"], "(Lkotlinx/coroutines/CoroutineStart;", Launch),
    (COROUTINE, &["resumeWith"], "(L", CompleteCoroutine),
    ("kotlinx.coroutines.DispatchedTask", &["run"], "()", ResumeCoroutine),
    ("kotlinx.coroutines.DispatchedTaskKt", &["resume"], "(L", ResumeCoroutine),
];

fn is_stage(class: &str) -> bool {
    let nested = class.strip_prefix(FUTURE).unwrap_or_default();
    ["$Uni", "$Bi", "$Or"].iter().any(|start| nested.starts_with(start)) && !nested.contains("$$")
}

pub fn are_in(class: &str) -> bool {
    is_stage(class) || ROWS.iter().any(|(named, ..)| *named == class)
}

pub fn step(name: &str, class: &Class<'_>, method: &MethodInfo<'_>) -> Option<TaskStep> {
    let is = |name: &str, start: &str| method.is_named(name) && method.descriptor().starts_with(start);
    // A subclass need not call those of its superclass, so they are known by their shapes.
    if is("beforeExecute", "(Ljava/lang/Thread;Ljava/lang/Runnable;)") {
        return Some(BeforeExecute);
    } else if is("afterExecute", "(Ljava/lang/Runnable;Ljava/lang/Throwable;)") {
        return Some(AfterExecute);
    } else if is("tryFire", "(I)") && is_stage(name) {
        return Some(FireStage);
    }
    // In older versions, Tomcat's pool passes its tasks on to the JDK's.
    let has_own_workers = || class.methods().iter().any(|method| method.is_named("runWorker"));
    let fits = ROWS.iter().find(|(named, names, start, _)| *named == name && names.iter().any(|name| is(name, start)));
    fits.filter(|_| name != TOMCAT || has_own_workers()).map(|(.., step)| *step)
}
