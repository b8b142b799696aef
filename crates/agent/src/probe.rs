//! The probe class, adapted to the running JDK.

use callreel_rewrite::{ClassError, Probes, replace_in_constants};

pub const CLASS: &str = "java/lang/CallreelProbe2";
pub const CALLS: Probes = Probes { class: CLASS, enter: "enter", exit: "exit", unwind: "unwind", caught: "caught" };
/// One probe that records the whole call, for methods in which nothing can happen.
pub const ACCESSORS: Probes =
    Probes { class: CLASS, enter: "enterAndExit", exit: "skip", unwind: "skip", caught: "skip" };
/// Faster for exact timing, from Java 22 on, provided that no class of the JDK is traced.
pub const LEAF_CALLS: Probes = Probes { class: "java/lang/CallreelProbe2Leaf", ..CALLS };
pub const LEAF_CLASS_BYTES: &[u8] = include_bytes!("../java/CallreelProbe2Leaf.class");
/// Their id is the kind of wait.
pub const WAITS: Probes =
    Probes { class: CLASS, enter: "beginWait", exit: "endWait", unwind: "endWait", caught: "skip" };

pub fn unsafe_class(java_version: u32) -> &'static str {
    if java_version >= 9 { "jdk/internal/misc/Unsafe" } else { "sun/misc/Unsafe" }
}

pub fn class_bytes(java_version: u32) -> Result<Vec<u8>, ClassError> {
    adapted(include_bytes!("../java/CallreelProbe2.class"), java_version)
}

pub fn adapted(class: &[u8], java_version: u32) -> Result<Vec<u8>, ClassError> {
    let hidden =
        if java_version >= 13 { "jdk/internal/vm/annotation/Hidden" } else { "java/lang/invoke/LambdaForm$Hidden" };
    let dont_inline =
        if java_version >= 9 { "jdk/internal/vm/annotation/DontInline" } else { "java/lang/invoke/DontInline" };
    replace_in_constants(
        class,
        &[
            ("sun/misc/Unsafe", unsafe_class(java_version)),
            ("java/lang/Hidden", hidden),
            ("java/lang/DontInline", dont_inline),
        ],
    )
}
