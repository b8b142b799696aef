//! The probe classes, adapted to the running JDK.

use callreel_rewrite::{ClassError, Probes, replace_in_constants};

/// How the name of every class with probes begins.
pub const NAME_START: &str = "java/lang/CallreelProbe";
pub const CLASS: &str = "java/lang/CallreelProbe";
pub const CALL_CLASSES: &[&str] = &[CALLS.class, LEAF_CALLS.class, AUTO_CALLS.class];
pub const CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbe.class");
pub const CALLS: Probes = Probes {
    class: CLASS,
    enter: "enter",
    exit: "exit",
    unwind: "unwind",
    caught: "caught",
    around_super: Some(["beforeSuper", "beforeSuper", "afterSuper"]),
};
pub const AROUND_UNTRACED_SUPER: [&str; 3] = ["beforeSuper", "beforeUntracedSuper", "afterSuper"];
/// One probe that records the whole call, for methods in which nothing can happen.
pub const ACCESSORS: Probes = Probes { enter: "enterAndExit", exit: "skip", unwind: "skip", caught: "skip", ..CALLS };
/// Their id is the kind of wait, with [`FOR_JOB`] if the thread waits there for its next job.
pub const WAITS: Probes = Probes { enter: "beginWait", exit: "endWait", unwind: "endWait", caught: "skip", ..CALLS };

pub const FOR_JOB: u32 = 0x100;

/// Faster for exact timing, from Java 22 on, provided that no class of the JDK is traced.
pub const LEAF_CALLS: Probes = Probes { class: "java/lang/CallreelProbeLeaf", ..CALLS };
pub const LEAF_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbeLeaf.class");

/// These count the calls of a method that has a counter.
pub const AUTO_CALLS: Probes = Probes { class: "java/lang/CallreelProbeAuto", ..CALLS };
pub const AUTO_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbeAuto.class");
/// Retransforming it discards the compiled code that can still trace a call.
pub const GATE_CLASS: &str = "java.lang.CallreelProbeGate";
pub const GATE_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbeGate.class");

pub const HOOK_CLASS: &str = "java/lang/CallreelProbeHook";
pub const HOOK_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbeHook.class");

pub const DEBUG_CLASS: &str = "java/lang/CallreelProbeDebug";
pub const DEBUG_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbeDebug.class");

pub fn unsafe_class(java_version: u32) -> &'static str {
    if java_version >= 9 { "jdk/internal/misc/Unsafe" } else { "sun/misc/Unsafe" }
}

/// Puts the JDK's names in place of those that stand for them.
pub fn adapted(class: &[u8], java_version: u32) -> Result<Vec<u8>, ClassError> {
    let hidden =
        if java_version >= 13 { "jdk/internal/vm/annotation/Hidden" } else { "java/lang/invoke/LambdaForm$Hidden" };
    let package = if java_version >= 9 { "jdk/internal/vm/annotation" } else { "java/lang/invoke" };
    let [dont_inline, force_inline, stable] =
        ["DontInline", "ForceInline", "Stable"].map(|name| format!("{package}/{name}"));
    let current_carrier = if java_version >= 19 { "currentCarrierThread" } else { "currentThread" };
    let get_object = if java_version >= 12 { "getReference" } else { "getObject" };
    replace_in_constants(
        class,
        &[
            ("sun/misc/Unsafe", unsafe_class(java_version)),
            ("java/lang/Hidden", hidden),
            ("java/lang/DontInline", &dont_inline),
            ("java/lang/ForceInline", &force_inline),
            ("java/lang/Stable", &stable),
            ("java/lang/Carrier", "java/lang/Thread"),
            ("currentCarrierThread", current_carrier),
            ("getObject", get_object),
        ],
    )
}
