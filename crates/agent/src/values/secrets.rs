//! The names under which programs keep secrets.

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

pub fn is_secret(name: &str) -> bool {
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
