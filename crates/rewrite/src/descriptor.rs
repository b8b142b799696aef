//! Field and method descriptors (§4.3).

#[derive(Clone, Copy, Debug)]
pub struct MethodDescriptor<'a> {
    parameters: &'a [u8],
    pub parameter_slots: u32,
    pub result: &'a [u8],
    pub result_slots: u32,
}

impl<'a> MethodDescriptor<'a> {
    pub fn parse(descriptor: &'a [u8]) -> Option<Self> {
        let parameters = descriptor.strip_prefix(b"(")?;
        // A class name may hold a parenthesis, so the list cannot be found by searching for its end.
        let mut rest = parameters;
        let parameter_slots = std::iter::from_fn(|| take_type(&mut rest)).map(slots).sum();
        let result = rest.strip_prefix(b")")?;
        Some(Self { parameters, parameter_slots, result, result_slots: slots(result) })
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.parameters;
        std::iter::from_fn(move || take_type(&mut rest))
    }
}

/// How many local variables or stack slots a value of this type fills.
pub fn slots(descriptor: &[u8]) -> u32 {
    match descriptor {
        b"V" => 0,
        b"J" | b"D" => 2,
        _ => 1,
    }
}

fn take_type<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let element = rest.iter().position(|&byte| byte != b'[')?;
    let last = match rest[element] {
        b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' => element,
        b'L' => rest.iter().position(|&byte| byte == b';')?,
        _ => return None,
    };
    rest.split_off(..=last)
}
