//! Types as the JVM spells them, such as `[Ljava/lang/String;`, and as source code does.

const PRIMITIVES: [(&str, &str); 9] = [
    ("Z", "boolean"),
    ("B", "byte"),
    ("C", "char"),
    ("S", "short"),
    ("I", "int"),
    ("J", "long"),
    ("F", "float"),
    ("D", "double"),
    ("V", "void"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type<'a> {
    /// A primitive's name, or a class's with slashes.
    element: &'a str,
    /// An obfuscator may give a class a primitive's name.
    is_class: bool,
    dimensions: usize,
}

impl<'a> Type<'a> {
    /// The type with which `descriptors` begins, and what follows it.
    pub fn split_first(descriptors: &'a str) -> Option<(Self, &'a str)> {
        let unbracketed = descriptors.trim_start_matches('[');
        let (code, after) = unbracketed.split_at_checked(1)?;
        let is_class = code == "L";
        let (element, rest) = if is_class { after.split_once(';')? } else { (primitive_name(code)?, after) };
        Some((Self { element, is_class, dimensions: descriptors.len() - unbracketed.len() }, rest))
    }

    pub fn is_void(self) -> bool {
        !self.is_class && self.element == "void"
    }

    /// Such as `java.util.Map$Entry[]`.
    pub fn source_name(self) -> String {
        self.element.replace('/', ".") + &"[]".repeat(self.dimensions)
    }

    /// Such as `Map$Entry[]`.
    pub fn name_without_package(self) -> String {
        Self { element: self.element.rsplit('/').next().unwrap_or(self.element), ..self }.source_name()
    }
}

/// From `I` to `int`. Here and below, `void` counts as a primitive.
pub fn primitive_name(code: &str) -> Option<&'static str> {
    PRIMITIVES.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

/// From `int` to `I`.
pub fn primitive_code(name: &str) -> Option<&'static str> {
    PRIMITIVES.iter().find(|(_, known)| *known == name).map(|(code, _)| *code)
}

/// From `java.lang.String[]` to `[Ljava/lang/String;`.
pub fn of_source_name(name: &str) -> String {
    let element = name.trim_end_matches("[]");
    let code = primitive_code(element).map_or_else(|| format!("L{};", element.replace('.', "/")), str::to_owned);
    "[".repeat((name.len() - element.len()) / 2) + &code
}

/// A method's parameters as source code has them, such as `(int, String[])`.
pub fn parameters(descriptor: &str) -> Option<String> {
    let (mut rest, _) = descriptor.strip_prefix('(')?.split_once(')')?;
    let mut types = Vec::new();
    while !rest.is_empty() {
        let (parameter, after) = Type::split_first(rest).filter(|(parameter, _)| !parameter.is_void())?;
        types.push(parameter.name_without_package());
        rest = after;
    }
    Some(format!("({})", types.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_a_type_give_each_other() {
        let names = ["boolean", "byte", "char", "short", "int[]", "long", "float", "double", "void", "a.B$C[][]"];
        let descriptors = ["Z", "B", "C", "S", "[I", "J", "F", "D", "V", "[[La/B$C;"];
        assert_eq!(names.map(of_source_name), descriptors);
        assert_eq!(descriptors.map(|descriptor| Type::split_first(descriptor).unwrap().0.source_name()), names);
    }

    #[test]
    fn a_class_named_void_is_a_class() {
        let (first, rest) = Type::split_first("Lvoid;V").unwrap();
        assert_eq!([first.is_void(), Type::split_first(rest).unwrap().0.is_void()], [false, true]);
    }

    #[test]
    fn parameters_read_as_source_code_or_not_at_all() {
        assert_eq!(parameters("(I[[Ljava/util/Map$Entry;J)V").unwrap(), "(int, Map$Entry[][], long)");
        assert_eq!(["", "(Lunfinished)V", "([)V", "(é)V", "(V)V"].map(parameters), [None, None, None, None, None]);
    }
}
