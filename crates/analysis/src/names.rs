//! Tables in which a method's names, not its id, say which it is.

use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::Arc;

use callreel_model::{Method, MethodIndex};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// What one row of a report stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Method,
    /// The row's name and signature are empty.
    Class,
    /// The same, and its class is the package.
    Package,
}

impl Grouping {
    pub(crate) fn apply(self, method: &Arc<Method>) -> Arc<Method> {
        let class = match self {
            Self::Method => return Arc::clone(method),
            Self::Class => &method.class,
            Self::Package if method.class == callreel_source::UNKNOWN_CLASS => &method.class,
            Self::Package => method.class.rsplit_once('.').map_or("(default package)", |(package, _)| package),
        };
        Arc::new(Method { class: class.to_owned(), ..Method::default() })
    }
}

/// Methods told apart by class, name and signature. Each keeps the first source file that it came with.
#[derive(Clone, Debug, Default)]
pub struct MethodTable {
    methods: Vec<Arc<Method>>,
    indices: HashTable<MethodIndex>,
    hasher: RandomState,
}

fn key(method: &Method) -> (&str, &str, &str) {
    (&method.class, &method.name, &method.signature)
}

impl MethodTable {
    pub fn intern(&mut self, method: &Arc<Method>) -> MethodIndex {
        let Self { methods, indices, hasher } = self;
        let is_it = |index: &MethodIndex| key(&methods[index.get()]) == key(method);
        let hash = |index: &MethodIndex| hasher.hash_one(key(&methods[index.get()]));
        let next = MethodIndex(methods.len() as u32);
        let index = *indices.entry(hasher.hash_one(key(method)), is_it, hash).or_insert(next).get();
        if index == next {
            methods.push(Arc::clone(method));
        }
        index
    }

    pub fn reserve(&mut self, more: usize) {
        let Self { methods, indices, hasher } = self;
        indices.reserve(more, |index| hasher.hash_one(key(&methods[index.get()])));
        methods.reserve(more);
    }

    pub fn find(&self, method: &Method) -> Option<MethodIndex> {
        self.indices.find(self.hasher.hash_one(key(method)), |index| key(&self[*index]) == key(method)).copied()
    }

    /// In the order of their indices.
    pub fn all(&self) -> &[Arc<Method>] {
        &self.methods
    }
}

impl Index<MethodIndex> for MethodTable {
    type Output = Method;

    fn index(&self, index: MethodIndex) -> &Method {
        &self.methods[index.get()]
    }
}
