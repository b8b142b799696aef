//! The names under which programs keep secrets.

use std::sync::LazyLock;

/// Each counts anywhere in a name, whatever stands between its letters.
const PARTS: [&str; 16] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "authorization",
    "cookie",
    "sessionid",
    "apikey",
    "privatekey",
    "accesskey",
    "signingkey",
    "encryptionkey",
    "creditcard",
    "cardnumber",
];
/// These are too short for that, and count only as words.
const WORDS: [&str; 10] = ["pass", "pwd", "pw", "pin", "auth", "jwt", "otp", "ssn", "cvv", "cvc"];

/// The field with the key, if the JDK's maps keep an entry's value in a field of this name.
pub fn key_field_of(name: &str) -> Option<&'static str> {
    match name {
        "value" | "val" => Some("key"),
        "v" => Some("k"),
        "v0" => Some("k0"),
        _ => None,
    }
}

/// A bit for each letter that the text has, in either case.
fn letters_of(text: &str) -> u32 {
    text.bytes().filter(u8::is_ascii_alphabetic).fold(0, |letters, letter| letters | 1 << (letter % 32))
}

pub fn is_secret(name: &str) -> bool {
    // Each request's path is tested, and most names lack some letter of every secret.
    static NEEDED: LazyLock<Vec<u32>> = LazyLock::new(|| PARTS.into_iter().chain(WORDS).map(letters_of).collect());
    let present = letters_of(name);
    if NEEDED.iter().all(|needed| needed & !present != 0) {
        return false;
    }
    let mut words = String::with_capacity(2 * name.len());
    let mut follows_lowercase = false;
    for character in name.chars() {
        if !character.is_ascii_alphabetic() || character.is_ascii_uppercase() && follows_lowercase {
            words.push(' ');
        }
        words.extend(character.is_ascii_alphabetic().then(|| character.to_ascii_lowercase()));
        follows_lowercase = character.is_ascii_lowercase();
    }
    let letters = words.replace(' ', "");
    PARTS.iter().any(|part| letters.contains(part)) || words.split(' ').any(|word| WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_in_any_style_and_a_look_alike_is_not_one() {
        let secrets = ["password", "newPassword2", "API_KEY", "X-Auth-Token", "val$pwd", "cardPin", "JSESSIONID"];
        let others = ["passenger", "shipping", "author", "key", "spin", "card", "compass"];
        assert_eq!([secrets.map(is_secret), others.map(is_secret)], [[true; 7], [false; 7]]);
    }
}
