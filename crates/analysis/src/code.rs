//! The compiled versions of methods that `--jit` recorded, and their machine code as text.

use callreel_model::MethodIndex;
use callreel_model::note::{Code, CodeUnloaded};
use foldhash::HashMap;
use iced_x86::{Decoder, DecoderOptions, FastFormatter};

use crate::Selection;

/// HotSpot's last tier, which is C2 or Graal. Tiers 1 to 3 are C1, and 0 is the wrapper of a native method.
const OPTIMIZING_TIER: u32 = 4;

/// One compiled version of a method, from its coming to its going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version<'a> {
    pub code: &'a Code,
    /// When the JVM freed it, which can be long after it was last run. `None` if it outlasted the trace.
    pub unloaded_ns: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
    /// In Intel's syntax. What cannot be decoded is shown as `.byte` or `.inst`.
    pub text: String,
}

impl Instruction<'_> {
    /// The bytes, such as `4889e5`.
    pub fn hex(&self) -> String {
        self.bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// Pairs each code with its end, in the order of loading. Code from before the trace comes first.
pub fn versions<'a>(codes: &'a [Code], unloads: &[CodeUnloaded]) -> Vec<Version<'a>> {
    let mut versions: Vec<_> = codes.iter().map(|code| Version { code, unloaded_ns: None }).collect();
    versions.sort_by_key(|version| version.code.loaded_ns);
    let mut tenants = HashMap::<u64, Vec<usize>>::default();
    for position in 0..versions.len() {
        let code = versions[position].code;
        let earlier = tenants.entry(code.address).or_default();
        // The JVM does not report every unloading, but an address holds one version at a time.
        if let Some(&previous) = earlier.last() {
            versions[previous].unloaded_ns = Some(code.loaded_ns.unwrap_or(0));
        }
        earlier.push(position);
    }
    for &CodeUnloaded { address, at_ns } in unloads {
        let tenants = tenants.get(&address).map_or(&[][..], Vec::as_slice);
        let loaded_before = tenants.partition_point(|position| versions[*position].code.loaded_ns < Some(at_ns));
        if let Some(&position) = tenants[..loaded_before].last() {
            let end = &mut versions[position].unloaded_ns;
            *end = Some(end.map_or(at_ns, |known| known.min(at_ns)));
        }
    }
    versions
}

/// Of one method's versions, those that repeat the tier and the kind of entry of an earlier one. Climbing the tiers does
/// not count. `None` if a tier is unknown.
pub fn recompilations<'a>(codes: impl Iterator<Item = &'a Code>) -> Option<u64> {
    let mut kinds = codes.map(|code| Some((code.tier?, code.is_osr))).collect::<Option<Vec<_>>>()?;
    // Tier 0 is the wrapper of a native method, and some of those have one for each shape of call.
    kinds.retain(|(tier, _)| *tier > 0);
    let versions = kinds.len();
    kinds.sort_unstable();
    kinds.dedup();
    Some((versions - kinds.len()) as u64)
}

impl<'a> Version<'a> {
    pub fn bytes(&self) -> &'a [u8] {
        &self.code.machine_code.0
    }

    /// The address just past its last byte.
    pub fn end_address(&self) -> u64 {
        self.code.address.saturating_add(self.bytes().len() as u64)
    }

    pub fn is_alive(&self) -> bool {
        self.unloaded_ns.is_none()
    }

    /// Whether the optimizing compiler made it. `None` if the JVM did not give its tier.
    pub fn is_optimized(&self) -> Option<bool> {
        self.code.tier.map(|tier| tier == OPTIMIZING_TIER)
    }

    /// Covers every byte once, in order. Only x86-64 is decoded.
    pub fn disassemble(&self) -> Vec<Instruction<'a>> {
        let address = self.code.address;
        let bytes = self.bytes();
        if self.code.architecture == "x86_64" { x86_64(address, bytes) } else { raw_words(address, bytes) }
    }
}

impl Selection {
    /// The versions that lived in the time range, each with its method in the selection's table. `--focus` keeps and
    /// `--hide` drops the methods that they name.
    pub fn code_versions(&self) -> Vec<(MethodIndex, Version<'_>)> {
        let notes = self.trace().notes();
        let filters = self.filters();
        let is_in_range = |version: &Version| {
            filters.until_ns.is_none_or(|until| version.code.loaded_ns <= Some(until))
                && version.unloaded_ns.is_none_or(|end| filters.from_ns <= Some(end))
        };
        let with_method =
            versions(&notes.codes, &notes.unloaded_codes).into_iter().filter(is_in_range).map(|version| {
                let method = self.trace().method_index(version.code.method)?;
                let is_wanted = (filters.focus.is_empty() || self.is_focus(method)) && !self.is_hidden(method);
                is_wanted.then(|| (self.translate(method), version))
            });
        with_method.flatten().collect()
    }
}

fn x86_64(address: u64, bytes: &[u8]) -> Vec<Instruction<'_>> {
    let mut formatter = FastFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_use_hex_prefix(true);
    options.set_uppercase_hex(false);
    let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    let mut instructions = Vec::new();
    while decoder.can_decode() {
        let start = decoder.position();
        let decoded = decoder.decode();
        let mut text = String::new();
        let bytes = &bytes[start..decoder.position()];
        if decoded.is_invalid() {
            text = raw_bytes(bytes);
        } else {
            formatter.format(&decoded, &mut text);
        }
        instructions.push(Instruction { address: address.wrapping_add(start as u64), bytes, text });
    }
    instructions
}

/// Arm's instructions are four bytes each, lowest first.
fn raw_words(address: u64, bytes: &[u8]) -> Vec<Instruction<'_>> {
    let words = bytes.chunks(4).zip((0..).step_by(4)).map(|(bytes, offset)| {
        let word = bytes.try_into().map(u32::from_le_bytes);
        let text = word.map_or_else(|_| raw_bytes(bytes), |word| format!(".inst {word:#010x}"));
        Instruction { address: address.wrapping_add(offset), bytes, text }
    });
    words.collect()
}

fn raw_bytes(bytes: &[u8]) -> String {
    format!(".byte {}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use callreel_model::note::MachineCode;
    use proptest::prelude::*;

    use super::*;

    fn code(address: u64, architecture: &str, bytes: &[u8]) -> Code {
        Code { address, architecture: architecture.into(), machine_code: MachineCode(bytes.into()), ..Code::default() }
    }

    fn listing(code: &Code) -> Vec<String> {
        let instructions = Version { code, unloaded_ns: None }.disassemble();
        instructions.iter().map(|it| format!("{:x} {} {}", it.address, it.hex(), it.text)).collect()
    }

    #[test]
    fn an_unloading_ends_the_version_that_held_its_address_then() {
        let codes = [(0x10, Some(50)), (0x10, None), (0x20, Some(5)), (0x20, Some(70)), (0x30, Some(80))]
            .map(|(address, loaded_ns)| Code { address, loaded_ns, ..Code::default() });
        let unloads =
            [(0x10, 90), (0x10, 40), (0x30, 60), (0x99, 1)].map(|(address, at_ns)| CodeUnloaded { address, at_ns });
        let lives = versions(&codes, &unloads).into_iter().map(|it| (it.code.address, it.unloaded_ns));
        let expected = [(0x10, Some(40)), (0x20, Some(70)), (0x10, Some(90)), (0x20, None), (0x30, None)];
        assert_eq!(lives.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn x86_is_decoded_with_the_targets_of_jumps() {
        let bytes = [0x55, 0x48, 0x83, 0xec, 0x10, 0xeb, 0xf9, 0xc3, 0x48];
        let expected = [
            "1000 55 push rbp",
            "1001 4883ec10 sub rsp, 0x10",
            "1005 ebf9 jmp 0x1000",
            "1007 c3 ret",
            "1008 48 .byte 0x48",
        ];
        assert_eq!(listing(&code(0x1000, "x86_64", &bytes)), expected);
    }

    #[test]
    fn other_architectures_are_shown_raw() {
        let shown = listing(&code(0x40, "aarch64", &[0xc0, 0x03, 0x5f, 0xd6, 0x07]));
        assert_eq!(shown, ["40 c0035fd6 .inst 0xd65f03c0", "44 07 .byte 0x07"]);
    }

    proptest! {
        #[test]
        fn any_bytes_at_any_address_are_each_shown_once(bytes: Vec<u8>, below_top in 0..200u64) {
            let code = code(u64::MAX - below_top, "x86_64", &bytes);
            let instructions = Version { code: &code, unloaded_ns: None }.disassemble();
            prop_assert_eq!(instructions.iter().flat_map(|it| it.bytes).copied().collect::<Vec<_>>(), bytes);
        }
    }
}
