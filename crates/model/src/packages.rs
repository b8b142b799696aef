//! Tells the classes of the runtime from those of a program.

const PLATFORM_PREFIXES: [&str; 10] =
    ["java.", "javax.", "jdk.", "sun.", "com.sun.", "android.", "com.android.", "dalvik.", "libcore.", "kotlin."];

pub fn is_platform(class: &str) -> bool {
    PLATFORM_PREFIXES.iter().any(|prefix| class.starts_with(prefix))
}

/// Servers, test runners and other code that calls into a program through many frames of its own.
const FRAMEWORK_PREFIXES: [&str; 24] = [
    "akka.",
    "androidx.",
    "clojure.",
    "com.google.common.",
    "com.google.inject.",
    "com.zaxxer.",
    "groovy.",
    "io.grpc.",
    "io.micronaut.",
    "io.netty.",
    "io.quarkus.",
    "io.undertow.",
    "io.vertx.",
    "jakarta.",
    "kotlinx.",
    "org.apache.",
    "org.eclipse.",
    "org.glassfish.",
    "org.gradle.",
    "org.hibernate.",
    "org.junit.",
    "org.springframework.",
    "org.testng.",
    "reactor.",
];

pub fn is_framework(class: &str) -> bool {
    is_platform(class) || FRAMEWORK_PREFIXES.iter().any(|prefix| class.starts_with(prefix))
}
