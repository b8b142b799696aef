//! What each hook is for. A call may still run hooked code after a stop, so sites last as long as the JVM, and are
//! found without a lock.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use callreel_model::Method;
use callreel_recorder::raw::lock;
use callreel_rewrite::Parameter;

use super::rules::{Rule, Watching};
use crate::labels::libraries::Role;
use crate::labels::sql::Dialect;
use crate::methods::{Fingerprint, Fingerprints};
use crate::values::{Json, Place, is_secret, is_secret_variable, places};

const PAGE_SITES: usize = 1 << 8;
const NO_RECORDING: u64 = 0;

static PAGES: [OnceLock<Box<[OnceLock<Site>]>>; 1 << 12] = [const { OnceLock::new() }; _];
static NUMBERS: LazyLock<(Fingerprints, Mutex<HashMap<Fingerprint, u32>>)> = LazyLock::new(Default::default);
static RECORDING: AtomicU64 = AtomicU64::new(NO_RECORDING);

pub struct Site {
    /// Zero unless it carries a label or is watched.
    pub method: u32,
    pub parameters: Vec<Place>,
    /// The first byte of the result's descriptor.
    pub result_type: u8,
    pub role: Option<Role>,
    pub dialect: Dialect,
    /// Its second argument is a type, and not the value.
    pub binds_null: bool,
    pub keeps_raw: bool,
    pub watch: Option<SiteWatch>,
    /// For `close`: how often in a row its statement was not known.
    pub misses: AtomicU32,
    /// The latest that has planned it.
    recording: AtomicU64,
}

pub struct SiteWatch {
    pub watching: Arc<Watching>,
    pub method: Method,
    /// It is a point on that line, and no call.
    pub line: Option<u32>,
    pub rules: Vec<SiteRule>,
    /// Each parameter's name, and whether it holds a secret.
    pub names: Vec<(String, bool)>,
    /// The JSON that comes before each one's value.
    pub openings: Vec<String>,
    pub is_result_secret: bool,
    pub takes_continuation: bool,
}

pub struct SiteRule {
    pub rule: Arc<Rule>,
    /// For each comparison.
    pub roots: Vec<Root>,
}

/// Where a path starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    This,
    Argument(usize),
    Result,
    /// A field of the receiver or its class, or another class.
    Other,
}

impl Site {
    pub fn new(
        names: &Method,
        method: u32,
        parameters: &[Parameter],
        role: Option<Role>,
        keeps_raw: bool,
        watch: Option<SiteWatch>,
    ) -> Self {
        let result = names.signature.rsplit_once(')').and_then(|(_, result)| result.bytes().next());
        Self {
            method,
            parameters: places(parameters),
            result_type: if names.signature.ends_with(';') { b'L' } else { result.unwrap_or(b'V') },
            role,
            dialect: Dialect::of_driver(&names.class),
            binds_null: names.name == "setNull",
            keeps_raw,
            watch,
            misses: AtomicU32::new(0),
            recording: AtomicU64::new(NO_RECORDING),
        }
    }

    #[inline]
    pub fn is_current(&self) -> bool {
        self.recording.load(Relaxed) == RECORDING.load(Relaxed)
    }
}

impl SiteWatch {
    /// `None` without `rules`. At a `line`, the `parameters` are the variables there.
    pub fn new(
        watching: &Arc<Watching>,
        rules: &[&Arc<Rule>],
        method: &Method,
        parameters: &[Parameter],
        line: Option<u32>,
    ) -> Option<Self> {
        let root = |name: &str| {
            let numbered = name.strip_prefix("arg").and_then(|number| number.parse().ok()).filter(|_| line.is_none());
            let named = parameters.iter().position(|parameter| parameter.name.as_deref() == Some(name));
            match (name, named.or(numbered.filter(|position| *position < parameters.len()))) {
                ("this", _) => Root::This,
                ("result", _) if line.is_none() => Root::Result,
                (_, position) => position.map_or(Root::Other, Root::Argument),
            }
        };
        let bind = |rule: &Arc<Rule>| SiteRule {
            rule: rule.clone(),
            roots: rule.comparisons().iter().map(|comparison| root(&comparison.path[0])).collect(),
        };
        let name = |(position, parameter): (usize, &Parameter)| {
            let name = parameter.name.clone().unwrap_or_else(|| format!("arg{position}"));
            let is_secret = is_secret_variable(&name, &method.name);
            (name, is_secret)
        };
        let names: Vec<_> = parameters.iter().enumerate().map(name).collect();
        let opening = |(position, (name, _)): (usize, &(String, bool))| {
            let mut json = Json::default();
            json.raw(if position == 0 { "{\"name\":" } else { ",{\"name\":" }).name(name).raw(",\"value\":");
            json.finish()
        };
        (!rules.is_empty()).then(|| Self {
            watching: watching.clone(),
            method: method.clone(),
            line,
            rules: rules.iter().copied().map(bind).collect(),
            openings: names.iter().enumerate().map(opening).collect(),
            names,
            takes_continuation: line.is_none() && method.signature.contains("/Continuation;)"),
            is_result_secret: is_secret(&method.name) && !method.signature.ends_with(")Z"),
        })
    }
}

pub fn next_recording() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(NO_RECORDING);
    LAST.fetch_add(1, Relaxed) + 1
}

pub fn set_recording(number: Option<u64>) {
    RECORDING.store(number.unwrap_or(NO_RECORDING), Relaxed);
}

/// Any code can call a hook, so `number` may be any number.
#[inline]
pub fn get(number: u32) -> Option<&'static Site> {
    PAGES.get(number as usize / PAGE_SITES)?.get()?[number as usize % PAGE_SITES].get()
}

/// Its number, which is that of an earlier site if that is alike. `None` once all are given out.
pub fn add(recording: u64, method: &Method, site: Site) -> Option<u32> {
    let (fingerprints, numbers) = &*NUMBERS;
    let watch = site.watch.as_ref().map(|watch| (recording, &watch.names, watch.line, &site.parameters));
    let fingerprint = fingerprints.of((method, site.role, site.keeps_raw, watch));
    let mut numbers = lock(numbers);
    let number = numbers.get(&fingerprint).copied().unwrap_or(numbers.len() as u32);
    let page =
        PAGES.get(number as usize / PAGE_SITES)?.get_or_init(|| (0..PAGE_SITES).map(|_| OnceLock::new()).collect());
    page[number as usize % PAGE_SITES].get_or_init(|| site).recording.store(recording, Relaxed);
    numbers.insert(fingerprint, number);
    Some(number)
}
