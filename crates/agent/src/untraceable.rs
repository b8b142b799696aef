//! The parts of the JDK that must stay without probes even when they are asked for, and why.

use std::sync::LazyLock;

use callreel_model::Pattern;
use callreel_rewrite::MethodInfo;

const PROBES_USE_IT: &str = "the probes themselves use it";
const SWITCHES_THREADS: &str = "it runs while virtual threads are being switched";
const INTRINSIC: &str = "the JIT compiler may replace it, so its calls cannot be counted exactly";

const ANNOTATIONS: [(&str, &str); 5] = [
    ("Ljdk/internal/vm/annotation/IntrinsicCandidate;", INTRINSIC),
    ("Ljdk/internal/HotSpotIntrinsicCandidate;", INTRINSIC),
    ("Ljdk/internal/vm/annotation/ChangesCurrentThread;", SWITCHES_THREADS),
    ("Ljdk/internal/vm/annotation/JvmtiMountTransition;", SWITCHES_THREADS),
    ("Ljdk/internal/vm/annotation/JvmtiHideEvents;", SWITCHES_THREADS),
];

/// JDK 8 does not mark its intrinsics. A name here covers all its overloads.
const INTRINSICS_OF_JDK_8: [(&str, &str); 26] = [
    ("java.lang.Object", "<init>"),
    ("java.lang.Class", "cast"),
    ("java.lang.Math", "abs sin cos tan atan2 sqrt log log10 pow exp min max *Exact"),
    ("java.lang.String", "<init> compareTo indexOf equals"),
    ("java.lang.StringBu*er", "<init> append toString"),
    ("java.lang.Boolean", "valueOf booleanValue"),
    ("java.lang.Byte", "valueOf byteValue"),
    ("java.lang.Character", "valueOf charValue reverseBytes"),
    ("java.lang.Short", "valueOf shortValue reverseBytes"),
    ("java.lang.Integer", "valueOf intValue reverseBytes bitCount numberOf*Zeros toString"),
    ("java.lang.Long", "valueOf longValue reverseBytes bitCount numberOf*Zeros"),
    ("java.lang.Float", "valueOf floatValue floatToIntBits"),
    ("java.lang.Double", "valueOf doubleValue doubleToLongBits"),
    ("java.lang.ref.Reference", "get"),
    ("java.lang.reflect.Method", "invoke"),
    ("java.lang.reflect.Array", "newInstance"),
    ("java.lang.invoke.MethodHandleImpl", "profileBoolean isCompileConstant castReference"),
    ("java.math.BigInteger", "multiplyToLen implSquareToLen implMulAdd implMontgomery*"),
    ("java.nio.Buffer", "checkIndex"),
    ("java.util.Arrays", "copyOf copyOfRange equals"),
    ("sun.nio.cs.ISO_8859_1$Encoder", "*ncodeISOArray"),
    ("sun.security.provider.SHA*", "implCompress*"),
    ("sun.security.provider.DigestBase", "implCompressMultiBlock*"),
    ("com.sun.crypto.provider.AESCrypt", "impl*cryptBlock"),
    ("com.sun.crypto.provider.CipherBlockChaining", "impl*crypt"),
    ("com.sun.crypto.provider.GHASH", "processBlocks"),
];

pub fn reason_for_class(class: &str) -> Option<&'static str> {
    match class.split('$').next()? {
        "sun.misc.Unsafe" | "jdk.internal.misc.Unsafe" => Some(PROBES_USE_IT),
        "java.lang.VirtualThread" | "jdk.internal.vm.Continuation" => Some(SWITCHES_THREADS),
        "jdk.internal.misc.ScopedMemoryAccess" => Some("the JVM relies on how deep its calls go"),
        _ => None,
    }
}

pub fn reason_for_method(class: &str, name: &str, method: &MethodInfo<'_>, java_version: u32) -> Option<&'static str> {
    static PATTERNS_OF_JDK_8: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
        let patterns =
            |(class, names): (&'static str, &'static str)| names.split(' ').map(move |name| format!("{class}::{name}"));
        INTRINSICS_OF_JDK_8.into_iter().flat_map(patterns).filter_map(|pattern| pattern.parse().ok()).collect()
    });
    if java_version <= 8 {
        return PATTERNS_OF_JDK_8.iter().any(|pattern| pattern.matches_name(class, name)).then_some(INTRINSIC);
    }
    ANNOTATIONS.into_iter().find(|(annotation, _)| method.has_annotation(annotation)).map(|(_, reason)| reason)
}

/// Classes that later JDKs hide from agents and from stack traces, and our own. They are not listed as skipped.
pub fn is_hidden(class: &str) -> bool {
    let lambda_number = class.rsplit_once("$$Lambda$").map(|(_, number)| number);
    lambda_number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()) && !class.contains("-$$"))
        || class.starts_with("java.lang.invoke.LambdaForm$") && class.ends_with(|c: char| !c.is_ascii_lowercase())
        || class.starts_with("java.lang.Callreel")
        || matches!(class.strip_prefix("callreel."), Some("Debug" | "DebugAgent" | "DebugBridge" | "Binder"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_classes_and_our_own_are_hidden_but_not_their_look_alikes() {
        let hidden = ["a.B$$Lambda$12", "java.lang.invoke.LambdaForm$MH", "java.lang.CallreelProbe", "callreel.Debug"];
        let shown = ["a.-$$B$$Lambda$12", "a.B$$Lambda$Maker", "java.lang.invoke.LambdaForm$Name", "callreel.Shop"];
        assert_eq!([hidden.map(is_hidden), shown.map(is_hidden)], [[true; 4], [false; 4]]);
    }

    #[test]
    fn a_nested_class_shares_the_reason_of_its_outer_one() {
        assert_eq!(reason_for_class("java.lang.VirtualThread$1"), Some(SWITCHES_THREADS));
        assert_eq!(reason_for_class("java.lang.Thread"), None);
    }
}
