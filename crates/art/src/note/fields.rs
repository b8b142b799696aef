//! How the values in a note are stored: numbers as unsigned LEB128, text and lists behind their length.

use std::sync::Arc;

use callreel_model::note::TaskKind;
use callreel_model::note::{Awaited, LabelKind, LossCause, MachineCode, Mode, Timing, WaitKind};
use callreel_model::{MethodId, ThreadId};

use crate::leb128;

pub(super) trait Field: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

impl Field for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        leb128::write_unsigned(out, *self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        leb128::read_unsigned(bytes)
    }
}

impl Field for String {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(out, self.as_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(String::from_utf8_lossy(read_bytes(bytes)?).into_owned())
    }
}

impl Field for Arc<str> {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(out, self.as_bytes());
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(String::from_utf8_lossy(read_bytes(bytes)?).into())
    }
}

impl Field for MachineCode {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(out, &self.0);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self(read_bytes(bytes)?.to_vec()))
    }
}

fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    (bytes.len() as u64).write(out);
    out.extend(bytes);
}

fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::read(bytes)?.try_into().ok()?;
    bytes.split_off(..length)
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u64).write(out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        // Collecting into an `Option` reserves nothing ahead, so a length that lies costs no memory.
        (0..u64::read(bytes)?).map(|_| T::read(bytes)).collect()
    }
}

impl<T: Field> Field for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        if let Some(item) = self {
            item.write(out);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        if bool::read(bytes)? { T::read(bytes).map(Some) } else { Some(None) }
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes)?))
    }
}

/// A type stored as one number, given the conversions both ways.
macro_rules! number {
    ($type:ty, $to_number:expr, $from_number:expr) => {
        impl Field for $type {
            fn write(&self, out: &mut Vec<u8>) {
                let to_number: fn($type) -> u64 = $to_number;
                to_number(*self).write(out);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                u64::read(bytes).and_then($from_number)
            }
        }
    };
}

fn variant<T: Copy>(variants: &[T], number: u64) -> Option<T> {
    variants.get(usize::try_from(number).ok()?).copied()
}

number!(u32, u64::from, |number| number.try_into().ok());
number!(bool, u64::from, |number| variant(&[false, true], number));
number!(MethodId, |id| id.0, |number| Some(MethodId(number)));
number!(ThreadId, |id| id.0.into(), |number| number.try_into().ok().map(ThreadId));
number!(Mode, |mode| mode as u64, |number| variant(&Mode::ALL, number));
number!(Timing, |timing| timing as u64, |number| variant(&[Timing::Adaptive, Timing::Exact], number));
number!(WaitKind, |kind| kind as u64, |number| variant(&WaitKind::ALL, number).or(Some(WaitKind::Other)));
number!(LabelKind, |kind| kind as u64, |number| variant(&LabelKind::ALL, number).or(Some(LabelKind::Other)));
number!(TaskKind, |kind| kind as u64, |number| variant(&TaskKind::ALL, number).or(Some(TaskKind::Other)));
number!(Awaited, |awaited| awaited as u64, |number| {
    Some(variant(&[Awaited::Unknown, Awaited::Job, Awaited::Progress], number).unwrap_or_default())
});
number!(LossCause, |cause| cause as u64, |number| {
    use LossCause::*;
    variant(&[Other, MaxSize, WriteError, OutputStalled, TooManyThreads], number).or(Some(Other))
});
