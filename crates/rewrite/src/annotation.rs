//! Stepping through annotations (§4.7.16).

use crate::bytes::Reader;
use crate::error::{ClassError, Problem};
use crate::pool::Pool;

/// The descriptors in a `RuntimeVisibleAnnotations` attribute, up to any damage: the JVM loads such a class too.
pub fn annotation_types<'a>(mut body: Reader<'a>, pool: &Pool<'a>) -> Vec<&'a [u8]> {
    let count = body.u16().unwrap_or(0);
    let mut next = || pool.utf8(&mut body).ok().filter(|_| skip_elements(&mut body).is_ok());
    (0..count).map_while(|_| next()).collect()
}

/// Steps over an annotation's element-value pairs. It does not recurse, as the stack belongs to the traced program.
pub fn skip_elements(reader: &mut Reader) -> Result<(), ClassError> {
    struct List {
        remaining: u16,
        named: bool,
    }
    let mut open = vec![List { remaining: reader.u16()?, named: true }];
    while let Some(list) = open.last_mut() {
        if list.remaining == 0 {
            open.pop();
            continue;
        }
        list.remaining -= 1;
        if list.named {
            reader.u16()?;
        }
        let position = reader.position();
        match reader.u8()? {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => _ = reader.take(2)?,
            b'e' => _ = reader.take(4)?,
            b'[' => open.push(List { remaining: reader.u16()?, named: false }),
            b'@' => {
                let _type = reader.u16()?;
                open.push(List { remaining: reader.u16()?, named: true });
            }
            other => return Err(Problem::Unknown("annotation element tag", other).at(position)),
        }
    }
    Ok(())
}
