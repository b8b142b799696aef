//! The performance counters that HotSpot shares in a file under `/tmp/hsperfdata_USER`, as `jps` reads them.

const MAGIC: [u8; 4] = [0xCA, 0xFE, 0xC0, 0xC0];
const FIRST_ENTRY_AT: usize = 24;
const ENTRY_COUNT_AT: usize = 28;
// Within an entry, which begins with its own length.
const NAME_AT: usize = 4;
const VALUE_AT: usize = 16;

#[derive(Debug)]
pub struct Counters(pub Vec<u8>);

impl Counters {
    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(until_nul(self.value(name)?)).into_owned())
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        Some(i64::from_ne_bytes(*self.value(name)?.first_chunk()?))
    }

    fn value(&self, name: &str) -> Option<&[u8]> {
        let bytes = Some(&self.0[..]).filter(|bytes| bytes.starts_with(&MAGIC))?;
        let mut rest = bytes.get(offset(bytes, FIRST_ENTRY_AT)?..)?;
        for _ in 0..offset(bytes, ENTRY_COUNT_AT)? {
            let entry = rest.split_off(..offset(rest, 0)?)?;
            if until_nul(entry.get(offset(entry, NAME_AT)?..)?) == name.as_bytes() {
                return entry.get(offset(entry, VALUE_AT)?..);
            }
        }
        None
    }
}

fn offset(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
