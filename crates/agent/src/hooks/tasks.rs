//! Notes where work is handed over, and gives it its origin and its labels where it starts.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use callreel_model::note::{Task, TaskKind};
use callreel_recorder::ThreadRecorder;

use super::values_of_call::Arguments;
use crate::calls::{CallProbes, NO_METHOD};
use crate::hand_offs::{self, Earlier, HandOff, Key};
use crate::jvm::{CurrentThread, Instance, Object, Value};
use crate::labels::task_methods::TaskStep;
use crate::limiter::Limiter;
use crate::scopes::{self, Scopes};

/// A chain that goes on for longer after its request has ended is taken for a loop that the request merely started.
const MOST_LATE_STEPS: u8 = 16;
/// A million tiny tasks would otherwise fill the file. Those under a label are always followed.
const UNLABELLED_AT_ONCE: u64 = 50_000;
const UNLABELLED_PER_SECOND: u32 = 1_000;
const MOST_FRAMES: usize = 256;
const OWN_LOOPS: [&str; 3] =
    ["java.util.concurrent.ForkJoinWorkerThread", "java.util.concurrent.DelayScheduler", "java.util.TimerThread"];

static UNLABELLED: LazyLock<Limiter> =
    LazyLock::new(|| Limiter::new(Duration::from_secs(1) / UNLABELLED_PER_SECOND, UNLABELLED_AT_ONCE));
static SKIPPED: AtomicU64 = AtomicU64::new(0);
/// Without one, a task matters only for its labels.
static HAS_TIMELINE: AtomicBool = AtomicBool::new(false);
/// The latest number of a label before this recording.
static FIRST_NUMBER: AtomicU64 = AtomicU64::new(0);

pub fn start(has_timeline: bool) {
    FIRST_NUMBER.store(scopes::last_number(), Relaxed);
    hand_offs::clear();
    SKIPPED.store(0, Relaxed);
    HAS_TIMELINE.store(has_timeline, Relaxed);
}

/// Whether this recording has had a request or a test.
pub fn has_seen_labels() -> bool {
    scopes::last_number() != FIRST_NUMBER.load(Relaxed)
}

pub fn skipped() -> u64 {
    SKIPPED.load(Relaxed)
}

/// Returns a token if the call runs a task.
pub fn begin(step: TaskStep, probes: &CallProbes, thread: CurrentThread, arguments: &Arguments<'_>) -> Option<u64> {
    let objects = arguments.objects;
    let [first, second, _] = arguments.references;
    let object = first.or(arguments.receiver)?;
    let hash = |object: Object<'_>| objects.jvmti.hash_code(object);
    let hand_over = |thread, kind, key: &dyn Fn() -> Option<Key>| {
        probes
            .threads
            .with_scopes(probes, objects.jni, thread, None, |recorder, scopes| hand_over(kind, key, recorder, scopes));
        None
    };
    let run = |thread, key, hand_off| {
        let begin = |recorder: &mut _, scopes: &mut Scopes| scopes.begin_task(key, hand_off, recorder);
        probes.threads.with_scopes(probes, objects.jni, thread, Some(NO_METHOD), begin)
    };
    match step {
        TaskStep::StartThread => hand_over(thread, TaskKind::Thread, &|| thread_key(probes, &arguments.this()?)),
        TaskStep::Submit => {
            let key = || Some(Key::Pooled(hash(first?)));
            let submit = |recorder: &mut _, scopes: &mut _| self::hand_over(TaskKind::Pool, &key, recorder, scopes);
            let earlier = probes.threads.with_scopes(probes, objects.jni, thread, None, submit)??;
            // No hook sees a task that `shutdownNow` or the program takes out of the queue.
            if earlier == Earlier::Overdue && has_empty_queue(&arguments.this()?) {
                hand_offs::keep_only_latest(key()?);
            }
            None
        }
        TaskStep::Schedule => {
            let is_periodic =
                || objects.instance(object).and_then(|task| task.integer_at("period")).is_some_and(|it| it != 0);
            hand_over(thread, TaskKind::Scheduled, &|| (!is_periodic()).then(|| Key::Pooled(hash(object))))
        }
        TaskStep::Fork => hand_over(thread, TaskKind::ForkJoin, &|| Some(Key::Forked(hash(object)))),
        TaskStep::AddStage => hand_over(thread, TaskKind::Stage, &|| Some(Key::Stage(hash(first?)))),
        TaskStep::AddStageOfTwo => hand_over(thread, TaskKind::Stage, &|| Some(Key::Stage(hash(second?)))),
        TaskStep::Launch => hand_over(thread, TaskKind::Coroutine, &|| Some(Key::Coroutine(hash(arguments.receiver?)))),
        TaskStep::Reject => {
            let origin = probes.threads.with_recorder_unseen(thread, |recorder| recorder.thread())?;
            hand_offs::withdraw(Key::Pooled(hash(object)), origin);
            None
        }
        TaskStep::Remove => {
            hand_offs::take(Key::Pooled(hash(object)));
            None
        }
        TaskStep::BeforeExecute => before_execute(probes, thread, arguments, Key::Pooled(hash(second?))),
        TaskStep::AfterExecute => {
            probes.threads.with_scopes(probes, objects.jni, thread, None, |recorder, scopes| {
                scopes.end_task(|key| matches!(key, Key::Pooled(_)), recorder);
                scopes.is_between_tasks = scopes.open.is_empty();
            });
            None
        }
        TaskStep::RunPooled | TaskStep::RunForked => {
            let key = if step == TaskStep::RunPooled { Key::Pooled(hash(object)) } else { Key::Forked(hash(object)) };
            run(thread, key, hand_offs::take(key)?)
        }
        TaskStep::FireStage => {
            // Several threads may try at once, so its hand-off stays until one of them has finished.
            let key = Key::Stage(hash(object));
            run(thread, key, hand_offs::peek(key).filter(|_| objects.instance(object).is_some_and(|it| is_ready(&it)))?)
        }
        TaskStep::ResumeCoroutine => {
            let key = Key::Coroutine(coroutine_of(objects.instance(object)?).identity_hash());
            run(thread, key, hand_offs::peek(key)?)
        }
        TaskStep::CompleteCoroutine => {
            hand_offs::take(Key::Coroutine(hash(arguments.receiver?)));
            None
        }
    }
}

/// `key` is asked only if the task is to be noted.
pub fn hand_over(
    kind: TaskKind,
    key: &dyn Fn() -> Option<Key>,
    recorder: &ThreadRecorder,
    scopes: &mut Scopes,
) -> Option<Earlier> {
    let (inherited, task) = scopes.legacy();
    let late_steps = task.map_or(0, |task| task.late_steps.saturating_add(task.is_late().into()));
    let inherited = inherited.filter(|_| late_steps <= MOST_LATE_STEPS);
    let is_followed = inherited.is_some() || follows_unlabelled();
    // A request's thread may run these, or may hand the same object over.
    let may_meet_labels = || !matches!(kind, TaskKind::Thread | TaskKind::Scheduled) && has_seen_labels();
    if !is_followed && !may_meet_labels() {
        return None;
    }
    let number = inherited.as_ref().map_or(0, |inherited| inherited.number);
    let task = Task { kind, origin: recorder.thread(), handed_ns: recorder.now_ns(), number, ..Task::default() };
    Some(hand_offs::add(key()?, HandOff { task, inherited, late_steps, is_followed }))
}

fn follows_unlabelled() -> bool {
    if !HAS_TIMELINE.load(Relaxed) {
        return false;
    }
    let is_allowed = UNLABELLED.allows();
    if !is_allowed {
        SKIPPED.fetch_add(1, Relaxed);
    }
    is_allowed
}

/// False for a queue whose fields are unknown.
fn has_empty_queue(pool: &Instance<'_>) -> bool {
    const SIZES: [&str; 4] = ["workQueue.count.value", "workQueue.count", "workQueue.size", "_jobs._size.value"];
    SIZES.iter().find_map(|path| pool.integer_at(path)) == Some(0)
        || pool.object_at("workQueue").is_some_and(|queue| queue.class.is_a("java.util.concurrent.SynchronousQueue"))
}

fn thread_key(probes: &CallProbes, thread: &Instance<'_>) -> Option<Key> {
    let is_task = thread.class.is_a("java.lang.Thread") && !OWN_LOOPS.iter().any(|class| thread.class.is_a(class));
    let fields = probes.agent.thread_fields.get().filter(|_| is_task)?;
    Some(Key::Thread(fields.tid(thread.objects.jni, thread.object)))
}

/// An override may call it again.
fn before_execute(probes: &CallProbes, thread: CurrentThread, arguments: &Arguments<'_>, key: Key) -> Option<u64> {
    // A worker belongs to no request, whichever started it.
    let is_new = !probes.threads.has_slot(&thread);
    is_new.then(|| hand_offs::take(Key::Thread(thread.tid())));
    let joining = (!is_new || hand_offs::peek(key).is_some()).then_some(NO_METHOD);
    probes.threads.with_scopes(probes, arguments.objects.jni, thread, joining, |recorder, scopes| {
        scopes.is_between_tasks = false;
        if !scopes.open.last().and_then(|open| open.purpose.task()).is_some_and(|task| task.key == key) {
            scopes.disown_lone_task(recorder);
            hand_offs::take(key).map(|hand_off| scopes.begin_task(key, hand_off, recorder));
        }
    });
    None
}

/// Whether what it depends on is complete, and it has not run.
fn is_ready(stage: &Instance<'_>) -> bool {
    let is_set = |path| stage.is_set(path);
    let needs_one = stage.class.name.contains("$Or");
    let has_two = stage.class.field_names().any(|name| name == "snd");
    is_set("dep")
        && if needs_one {
            is_set("src.result") || is_set("snd.result")
        } else {
            is_set("src.result") && (!has_two || is_set("snd.result"))
        }
}

/// From a dispatched task through the frames of its callers, to the coroutine that was launched.
fn coroutine_of(task: Instance<'_>) -> Instance<'_> {
    task.objects.jni.expect_references(2 * MOST_FRAMES);
    let links = [
        ("kotlin.coroutines.jvm.internal.BaseContinuationImpl", "completion"),
        ("kotlinx.coroutines.internal.ScopeCoroutine", "uCont"),
        ("kotlinx.coroutines.internal.DispatchedContinuation", "continuation"),
        ("kotlinx.coroutines.CancellableContinuationImpl", "delegate"),
    ];
    let mut frame = task;
    for _ in 0..MOST_FRAMES {
        let link = links.iter().find(|(class, _)| frame.class.is_a(class));
        let Some(Value::Object(caller)) = link.and_then(|(_, field)| frame.path(field)) else { break };
        frame = caller;
    }
    frame
}
