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

    /// Of the numbers whose names have this start and this end.
    pub fn sum(&self, start: &str, end: &str) -> i64 {
        let chosen =
            self.entries().filter(|(name, _)| name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes()));
        chosen
            .filter_map(|(_, value)| value.first_chunk().copied())
            .map(i64::from_ne_bytes)
            .fold(0, i64::saturating_add)
    }

    fn value(&self, name: &str) -> Option<&[u8]> {
        self.entries().find(|(own, _)| *own == name.as_bytes()).map(|(_, value)| value)
    }

    /// Each one's name and value.
    fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let bytes = &self.0[..];
        let count = offset(bytes, ENTRY_COUNT_AT).filter(|_| bytes.starts_with(&MAGIC)).unwrap_or(0);
        let mut rest = offset(bytes, FIRST_ENTRY_AT).and_then(|first| bytes.get(first..)).unwrap_or_default();
        (0..count).map_while(move |_| {
            let entry = rest.split_off(..offset(rest, 0)?)?;
            Some((until_nul(entry.get(offset(entry, NAME_AT)?..)?), entry.get(offset(entry, VALUE_AT)?..)?))
        })
    }
}

fn offset(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
