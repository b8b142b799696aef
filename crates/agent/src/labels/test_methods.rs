//! The method in which each framework runs one test, with what comes before and after it, and where it keeps its name.

use callreel_rewrite::MethodInfo;

use crate::jvm::Instance;

const LONGEST_NAME: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Framework {
    Junit3,
    Junit4,
    Jupiter,
    TestNg,
}

const ROWS: [(&str, &str, Framework); 6] = [
    ("junit.framework.TestCase", "runBare", Framework::Junit3),
    ("org.junit.runners.ParentRunner", "runLeaf", Framework::Junit4),
    ("org.junit.jupiter.engine.descriptor.TestMethodTestDescriptor", "execute", Framework::Jupiter),
    ("org.testng.internal.Invoker", "invokeMethod", Framework::TestNg),
    ("org.testng.internal.TestInvoker", "invokeMethod", Framework::TestNg),
    ("org.testng.internal.invokers.TestInvoker", "invokeMethod", Framework::TestNg),
];

pub fn are_in(class: &str) -> bool {
    ROWS.iter().any(|(named, ..)| *named == class)
}

pub fn framework(class: &str, method: &MethodInfo<'_>) -> Option<Framework> {
    ROWS.iter().find(|(named, name, _)| *named == class && method.is_named(name)).map(|(.., framework)| *framework)
}

/// Its class and method, and any display name, which may hold its parameters.
pub fn name<'a>(
    framework: Framework,
    this: Instance<'a>,
    argument: impl Fn(usize) -> Option<Instance<'a>>,
) -> Option<(String, Option<String>)> {
    let text = |instance: &Instance<'_>, path| instance.text_at(path, LONGEST_NAME);
    let (class, method, display) = match framework {
        Framework::Junit3 => (this.class.name.to_string(), text(&this, "fName")?, None),
        Framework::Junit4 => {
            let display = text(&argument(1)?, "fDisplayName")?;
            let (method, class) = display.strip_suffix(')')?.rsplit_once('(')?;
            (class.to_owned(), method.split(['[', '(']).next()?.trim_end().to_owned(), Some(method.to_owned()))
        }
        Framework::Jupiter => {
            (text(&this, "source.className")?, text(&this, "source.methodName")?, text(&this, "displayName"))
        }
        Framework::TestNg => {
            // From version 7 on, one argument holds both.
            let first = argument(0)?;
            let is_joined = first.class.name.starts_with("org.testng.");
            let (test, method) =
                if is_joined { (first.object_at("instance")?, first.object_at("tm")?) } else { (first, argument(1)?) };
            let name = text(&method, "m_methodName").or_else(|| text(&method, "testNGMethod.m_methodName"))?;
            (test.class.name.to_string(), name, None)
        }
    };
    Some((format!("{class}.{method}"), display))
}
