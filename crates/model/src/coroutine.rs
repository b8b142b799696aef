//! How a trace names the parts of a call of a Kotlin `suspend` function.

use crate::Method;

/// Ends the name under which the stretches after a suspension are recorded, so that they count as no calls.
const RESUMED: &str = "$resumed";
const TAKES_CONTINUATION: &str = "Lkotlin/coroutines/Continuation;";

impl Method {
    /// The names of its later stretches.
    pub fn resumed(&self) -> Self {
        Self { name: format!("{}{RESUMED}", self.name), ..self.clone() }
    }

    /// The method whose later stretches these names stand for.
    pub fn before_resuming(&self) -> Option<Self> {
        Some(Self { name: self.name.strip_suffix(RESUMED)?.to_owned(), ..self.clone() })
    }

    /// Whether it may return its callee's suspension as its own.
    pub fn may_pass_on_suspension(&self) -> bool {
        self.signature.ends_with(")Ljava/lang/Object;")
            && (self.signature.contains(TAKES_CONTINUATION)
                || self.name == "invoke"
                || self.class.starts_with("kotlinx.coroutines.intrinsics."))
    }
}
