//! What the names on a JVM's stack tell of a thread that waits.

use crate::note::WaitKind;

/// A queue's consumer is taken for a thread's main loop if no more frames than this are the program's.
const MOST_LOOP_FRAMES: usize = 2;

/// The methods in which a thread waits for its next job. A class is named by its ending, and a method by its start.
const JOB_SOURCES: [(&str, &[&str]); 24] = [
    (".ThreadPoolExecutor", &["getTask"]),
    (".ForkJoinPool", &["awaitWork", "deactivate", "runWorker"]),
    (".DelayScheduler", &["loop"]),
    ("java.util.TimerThread", &["mainLoop"]),
    ("java.lang.ref.ReferenceQueue", &["remove"]),
    ("java.lang.ref.Reference", &["waitForReferencePendingList", "tryHandlePending"]),
    ("java.lang.VirtualThread", &["takeVirtualThreadListToUnblock"]),
    ("java.lang.ProcessHandleImpl", &["waitForProcessExit0"]),
    ("java.lang.UNIXProcess", &["waitForProcessExit"]),
    ("java.net.ServerSocket", &["accept"]),
    ("sun.nio.ch.ServerSocketChannelImpl", &["accept", "blockingAccept"]),
    ("sun.nio.ch.SelectorImpl", &["select"]),
    ("sun.nio.ch.Poller", &["pollerLoop", "subPollerLoop"]),
    ("sun.nio.ch.EPollPort$EventHandlerTask", &["poll"]),
    ("sun.nio.fs.AbstractWatchService", &["take"]),
    ("sun.nio.fs.LinuxWatchService", &["poll"]),
    ("sun.net.www.http.KeepAliveCache", &["run"]),
    ("io.netty.channel.epoll.Native", &["epollWait"]),
    ("org.apache.catalina.core.StandardServer", &["await"]),
    ("org.eclipse.jetty.util.thread.QueuedThreadPool$Runner", &["idleJobPoll"]),
    ("org.eclipse.jetty.util.thread.QueuedThreadPool", &["join"]),
    ("kotlinx.coroutines.scheduling.CoroutineScheduler$Worker", &["park"]),
    ("kotlinx.coroutines.DefaultExecutor", &["run"]),
    (".ReservedThreadExecutor$ReservedThread", &["reservedWait", "waitForTask"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameRole {
    Program,
    Jdk,
    /// It takes from a queue, whose items may be jobs, but also results or connections.
    Queue,
    JobSource,
    /// It serves a request or takes a lock.
    Busy,
}

impl FrameRole {
    pub fn of(class: &str, name: &str) -> Self {
        let is_named = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
        let is_request = class.ends_with(".HttpServlet") && name == "service" || name == "doFilter";
        if is_request || class.starts_with("java.util.concurrent.locks.Reentrant") {
            Self::Busy
        } else if JOB_SOURCES.iter().any(|(ending, names)| class.ends_with(ending) && is_named(names)) {
            Self::JobSource
        } else if (class.ends_with("Queue") || class.ends_with("Deque")) && is_named(&["take", "poll"]) {
            Self::Queue
        } else if ["java.", "jdk.", "sun."].iter().any(|package| class.starts_with(package))
            || class.contains("$$Lambda")
        {
            Self::Jdk
        } else {
            Self::Program
        }
    }
}

/// `stack` is innermost first, and `is_whole` says that it lacks no outer frames.
pub fn awaits_job(stack: &[FrameRole], is_whole: bool) -> bool {
    let called = stack.split(|role| *role == FrameRole::Program).next().unwrap_or_default();
    let is_main_loop =
        || is_whole && stack.iter().filter(|role| **role == FrameRole::Program).count() <= MOST_LOOP_FRAMES;
    !stack.contains(&FrameRole::Busy)
        && (called.contains(&FrameRole::JobSource) || called.contains(&FrameRole::Queue) && is_main_loop())
}

/// The kind of wait that a thread is in if this method is its innermost.
pub fn wait_in(class: &str, name: &str) -> Option<WaitKind> {
    match (class, name) {
        ("java.lang.Object", "wait" | "wait0") => Some(WaitKind::Wait),
        ("java.lang.Thread" | "java.lang.VMThread", "sleep" | "sleep0" | "sleepNanos0") => Some(WaitKind::Sleep),
        ("sun.misc.Unsafe" | "jdk.internal.misc.Unsafe", "park") => Some(WaitKind::Park),
        ("android.os.MessageQueue", "nativePollOnce")
        | ("java.lang.ref.Reference", "waitForReferencePendingList")
        | ("java.lang.VirtualThread", "takeVirtualThreadListToUnblock")
        | ("java.lang.ProcessHandleImpl", "waitForProcessExit0")
        | ("java.lang.UNIXProcess", "waitForProcessExit")
        | ("sun.nio.fs.LinuxWatchService", "poll") => Some(WaitKind::Other),
        ("java.net.PlainSocketImpl", "socketAccept" | "socketConnect")
        | ("java.net.SocketInputStream", "socketRead0")
        | ("java.net.SocketOutputStream", "socketWrite0")
        | ("java.io.FileInputStream" | "java.io.RandomAccessFile", "readBytes" | "readBytes0" | "read0")
        | ("java.io.FileDescriptor", "sync" | "sync0")
        | ("sun.nio.ch.Net", "accept" | "poll" | "connect0")
        | (
            "sun.nio.ch.SocketDispatcher" | "sun.nio.ch.FileDispatcherImpl" | "sun.nio.ch.UnixFileDispatcherImpl",
            "read0" | "write0" | "force0",
        )
        | ("sun.nio.ch.ServerSocketChannelImpl", "accept0")
        | ("sun.nio.ch.EPoll", "wait")
        | ("sun.nio.ch.EPollArrayWrapper", "epollWait")
        | ("io.netty.channel.epoll.Native", "epollWait" | "epollWait0") => Some(WaitKind::Io),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_idle(stack: &str) -> bool {
        let frames = stack.split(' ').filter_map(|frame| frame.rsplit_once('.'));
        awaits_job(&frames.map(|(class, name)| FrameRole::of(class, name)).collect::<Vec<_>>(), true)
    }

    #[test]
    fn a_queue_holds_jobs_only_for_a_pool_or_a_main_loop() {
        let take = "jdk.internal.misc.Unsafe.park java.util.concurrent.LinkedBlockingQueue.take";
        assert!(is_idle(&format!(
            "{take} org.apache.TaskQueue.take org.apache.ThreadPoolExecutor.getTask a.B.c a.B.d a.B.e"
        )));
        assert!(is_idle(&format!("{take} a.Worker.run java.lang.Thread.run")));
        assert!(!is_idle(&format!("{take} a.Bag.borrow a.Pool.getConnection a.Dao.find java.lang.Thread.run")));
        assert!(!is_idle(&format!("{take} a.Api.doGet jakarta.servlet.http.HttpServlet.service")));
    }

    #[test]
    fn a_task_that_waits_is_not_its_pool_waiting() {
        assert!(is_idle("jdk.internal.misc.Unsafe.park java.util.concurrent.ForkJoinPool.runWorker"));
        assert!(!is_idle("java.lang.Thread.sleep a.Task.compute java.util.concurrent.ForkJoinPool.runWorker"));
    }
}
