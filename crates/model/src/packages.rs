//! Tells the classes of the runtime from those of a program.

const PLATFORM_PREFIXES: [&str; 10] =
    ["java.", "javax.", "jdk.", "sun.", "com.sun.", "android.", "com.android.", "dalvik.", "libcore.", "kotlin."];

pub fn is_platform(class: &str) -> bool {
    PLATFORM_PREFIXES.iter().any(|prefix| class.starts_with(prefix))
}
