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
use crate::values::{Json, is_secret};

const PAGE_SITES: usize = 1 << 8;
const NO_RECORDING: u64 = 0;

static PAGES: [OnceLock<Box<[OnceLock<Site>]>>; 1 << 12] = [const { OnceLock::new() }; _];
static NUMBERS: LazyLock<(Fingerprints, Mutex<HashMap<Fingerprint, u32>>)> = LazyLock::new(Default::default);
static RECORDING: AtomicU64 = AtomicU64::new(NO_RECORDING);

pub struct Site {
    /// Zero unless it carries a label or is watched.
    pub method: u32,
    /// For each parameter, the first byte of its descriptor, and its position among the primitives or the others.
    pub parameters: Vec<(u8, usize)>,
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

pub fn is_reference(type_code: u8) -> bool {
    matches!(type_code, b'L' | b'[')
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
        let mut counts = [0, 0];
        let place = |parameter: &Parameter| {
            let count = &mut counts[usize::from(is_reference(parameter.type_code))];
            *count += 1;
            (parameter.type_code, *count - 1)
        };
        let result = names.signature.rsplit_once(')').and_then(|(_, result)| result.bytes().next());
        Self {
            method,
            parameters: parameters.iter().map(place).collect(),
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
    /// `None` if no rule names the method. A bridge gets none, or each call through it would count twice.
    pub fn new(watching: &Arc<Watching>, method: &Method, parameters: &[Parameter], is_bridge: bool) -> Option<Self> {
        let root = |name: &str| {
            let numbered = name.strip_prefix("arg").and_then(|number| number.parse().ok());
            let named = parameters.iter().position(|parameter| parameter.name.as_deref() == Some(name));
            match (name, named.or(numbered.filter(|position| *position < parameters.len()))) {
                ("this", _) => Root::This,
                ("result", _) => Root::Result,
                (_, position) => position.map_or(Root::Other, Root::Argument),
            }
        };
        let bind = |rule: &Arc<Rule>| SiteRule {
            rule: rule.clone(),
            roots: rule.comparisons().iter().map(|comparison| root(&comparison.path[0])).collect(),
        };
        let rules: Vec<_> = watching.rules.iter().filter(|rule| rule.pattern.matches(method)).map(bind).collect();
        // Without its name, the parameter of `setPassword` is known only by its method.
        let is_method_secret = is_secret(&method.name);
        let name = |(position, parameter): (usize, &Parameter)| match &parameter.name {
            Some(name) => (name.clone(), is_secret(name) || is_method_secret && method.name.starts_with("set")),
            None => (format!("arg{position}"), is_method_secret),
        };
        let names: Vec<_> = parameters.iter().enumerate().map(name).collect();
        let opening = |(position, (name, _)): (usize, &(String, bool))| {
            let mut json = Json::default();
            json.raw(if position == 0 { "{\"name\":" } else { ",{\"name\":" }).name(name).raw(",\"value\":");
            json.finish()
        };
        (!rules.is_empty() && !is_bridge).then(|| Self {
            watching: watching.clone(),
            method: method.clone(),
            rules,
            openings: names.iter().enumerate().map(opening).collect(),
            names,
            takes_continuation: method.signature.contains("/Continuation;)"),
            is_result_secret: is_method_secret && !method.signature.ends_with(")Z"),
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
    let watch = site.watch.as_ref().map(|watch| (recording, &watch.names));
    let fingerprint = fingerprints.of((method, site.role, site.keeps_raw, watch));
    let mut numbers = lock(numbers);
    let number = numbers.get(&fingerprint).copied().unwrap_or(numbers.len() as u32);
    let page =
        PAGES.get(number as usize / PAGE_SITES)?.get_or_init(|| (0..PAGE_SITES).map(|_| OnceLock::new()).collect());
    page[number as usize % PAGE_SITES].get_or_init(|| site).recording.store(recording, Relaxed);
    numbers.insert(fingerprint, number);
    Some(number)
}
