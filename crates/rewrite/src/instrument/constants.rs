//! The constants appended to a class's pool.
//!
//! They may repeat constants that the class already has, which the JVM allows and which saves indexing the old pool.

use std::collections::BTreeMap;

use super::Probes;
use crate::bytes::Put;
use crate::error::SkipReason;
use crate::pool::{Pool, tag};
use callreel_model::utf8::encode_modified_utf8;

/// The indices of the probes' method references.
#[derive(Clone, Copy)]
pub struct ProbeRefs {
    pub enter: u16,
    pub exit: u16,
    pub unwind: u16,
    pub caught: u16,
}

pub struct NewConstants<'a, 'p> {
    bytes: Vec<u8>,
    count: u16,
    probes: Vec<(Probes<'p>, ProbeRefs)>,
    methods: BTreeMap<[&'p str; 3], u16>,
    classes: BTreeMap<&'a [u8], u16>,
    stack_map_name: Option<u16>,
}

impl<'a, 'p> NewConstants<'a, 'p> {
    pub fn after(pool: &Pool) -> Self {
        Self {
            bytes: Vec::new(),
            count: pool.count(),
            probes: Vec::new(),
            methods: BTreeMap::new(),
            classes: BTreeMap::new(),
            stack_map_name: None,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The new `constant_pool_count`.
    pub fn count(&self) -> u16 {
        self.count
    }

    pub fn probes(&mut self, probes: Probes<'p>) -> Result<ProbeRefs, SkipReason> {
        if let Some(&(_, refs)) = self.probes.iter().find(|(known, _)| *known == probes) {
            return Ok(refs);
        }
        let class = self.add_class(&encode_modified_utf8(probes.class))?;
        let takes_id = self.add_utf8(b"(I)J")?;
        let takes_token = self.add_utf8(b"(J)V")?;
        let takes_exception = self.add_utf8(b"(Ljava/lang/Object;J)V")?;
        let takes_handler = self.add_utf8(b"(Ljava/lang/Object;JI)V")?;
        let mut method = |name, descriptor| {
            let name = self.add_utf8(&encode_modified_utf8(name))?;
            let name_and_type = self.add(tag::NAME_AND_TYPE, &[name, descriptor])?;
            self.add(tag::METHOD_REF, &[class, name_and_type])
        };
        let refs = ProbeRefs {
            enter: method(probes.enter, takes_id)?,
            exit: method(probes.exit, takes_token)?,
            unwind: method(probes.unwind, takes_exception)?,
            caught: method(probes.caught, takes_handler)?,
        };
        self.probes.push((probes, refs));
        Ok(refs)
    }

    pub fn method(&mut self, class: &'p str, name: &'p str, descriptor: &'p str) -> Result<u16, SkipReason> {
        let key = [class, name, descriptor];
        if let Some(&index) = self.methods.get(&key) {
            return Ok(index);
        }
        let class = self.add_class(&encode_modified_utf8(class))?;
        let fields = [self.add_utf8(&encode_modified_utf8(name))?, self.add_utf8(descriptor.as_bytes())?];
        let name_and_type = self.add(tag::NAME_AND_TYPE, &fields)?;
        let index = self.add(tag::METHOD_REF, &[class, name_and_type])?;
        self.methods.insert(key, index);
        Ok(index)
    }

    pub fn class(&mut self, name: &'a [u8]) -> Result<u16, SkipReason> {
        if let Some(&index) = self.classes.get(name) {
            return Ok(index);
        }
        let index = self.add_class(name)?;
        self.classes.insert(name, index);
        Ok(index)
    }

    pub fn integer(&mut self, bits: u32) -> Result<u16, SkipReason> {
        self.add(tag::INTEGER, &[(bits >> 16) as u16, bits as u16])
    }

    pub fn stack_map_name(&mut self) -> Result<u16, SkipReason> {
        let index = self.stack_map_name.map_or_else(|| self.add_utf8(b"StackMapTable"), Ok)?;
        self.stack_map_name = Some(index);
        Ok(index)
    }

    fn add_class(&mut self, name: &[u8]) -> Result<u16, SkipReason> {
        let name = self.add_utf8(name)?;
        self.add(tag::CLASS, &[name])
    }

    fn add_utf8(&mut self, text: &[u8]) -> Result<u16, SkipReason> {
        let length = u16::try_from(text.len()).map_err(|_| SkipReason::ConstantPoolFull)?;
        let index = self.add(tag::UTF8, &[length])?;
        self.bytes.extend_from_slice(text);
        Ok(index)
    }

    fn add(&mut self, tag: u8, fields: &[u16]) -> Result<u16, SkipReason> {
        let index = self.count;
        self.count = index.checked_add(1).ok_or(SkipReason::ConstantPoolFull)?;
        self.bytes.push(tag);
        fields.iter().for_each(|&field| self.bytes.put_u16(field));
        Ok(index)
    }
}
