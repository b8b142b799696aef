//! How long work tells its caller how far it is.

pub trait Progress: Sync {
    /// A step of `total` units begins. Zero means that its length is unknown.
    fn begin(&self, step: &'static str, total: u64);
    fn advance(&self, units: u64);
}

/// For callers who do not care.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}
    fn advance(&self, _: u64) {}
}
