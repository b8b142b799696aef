//! Gives each method one id for the JVM's life, however often and in whatever loader its class is loaded.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex};

use callreel_model::Method;
use callreel_recorder::LimitReached;
use callreel_recorder::raw::{ProbeMemory, lock};

pub struct Methods {
    probe_memory: Arc<ProbeMemory>,
    ids: Mutex<HashMap<Fingerprint, u32>>,
    fingerprints: Fingerprints,
}

/// Stands for names, in less memory. It is wide enough never to collide, which would give a method another's name.
pub type Fingerprint = [u64; 2];

#[derive(Default)]
pub struct Fingerprints([RandomState; 2]);

impl Fingerprints {
    pub fn of(&self, value: impl Hash) -> Fingerprint {
        [self.0[0].hash_one(&value), self.0[1].hash_one(&value)]
    }
}

impl Methods {
    pub fn new(probe_memory: Arc<ProbeMemory>) -> Self {
        Self { probe_memory, ids: Mutex::default(), fingerprints: Fingerprints::default() }
    }

    pub fn id(&self, method: &Method) -> Result<u32, LimitReached> {
        let fingerprint = self.fingerprint(method);
        let mut ids = lock(&self.ids);
        if let Some(id) = ids.get(&fingerprint) {
            return Ok(*id);
        }
        let id = self.probe_memory.add_methods(std::slice::from_ref(method))?;
        ids.insert(fingerprint, id);
        Ok(id)
    }

    pub fn find(&self, method: &Method) -> Option<u32> {
        let fingerprint = self.fingerprint(method);
        lock(&self.ids).get(&fingerprint).copied()
    }

    fn fingerprint(&self, method: &Method) -> Fingerprint {
        self.fingerprints.of((&method.class, &method.name, &method.signature))
    }
}
