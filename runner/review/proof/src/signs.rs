//! What a failed command's output says about why. These only ever make a failure count for less.

use std::sync::LazyLock;

use playrunner_sandbox::{Ending, Output};
use regex::Regex;

use crate::difference::resolve;
use crate::{Difference, pattern};

static NO_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)command not found|^\S*sh: .*: not found$|\] Error 127$|^\S*python[\d.]*: No module named|no such command: |is not installed for the toolchain|executable file not found",
    )
});
static NO_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)No module named|cannot import name|Cannot find (?:module|package)|no matching package|failed to (?:download|select a version|load source|get `)|--(?:offline|locked|frozen) was|Could not (?:resolve|find gem)|couldn't resolve (?:host|module/action)|failure in name resolution|Network is unreachable|missing go\.sum|no required module|dial tcp|tunnel (?:error|failed)",
    )
});
static NO_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"No module named '([\w.]+)'|cannot import name .* \((\S+)\)"));
static NO_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)cannot (?:import|find)|no (?:attribute|module|method|function|field|member|such)|not (?:defined|found|a function|declared)|undefined|undeclared|unresolved|implicit declaration|unrecognized|unknown|unexpected (?:keyword|argument)|invalid (?:choice|option)|unsupported parameter",
    )
});

/// Whether the shell itself could not start the command.
pub fn did_not_start(output: &Output) -> bool {
    matches!(output.ending, Ending::Exited(126 | 127))
}

pub fn lacks_tool(output: &Output) -> bool {
    did_not_start(output) || says(output, &NO_TOOL)
}

pub fn lacks_dependency(output: &Output) -> bool {
    lacks_tool(output) || says(output, &NO_DEPENDENCY)
}

/// Whether what Python could not import is the project's own, which no dependency would supply.
pub fn lacks_own_code(output: &Output, difference: &Difference) -> bool {
    let was_own = |module: &str| {
        let path = module.replace('.', "/");
        let files = [format!("{path}.py"), format!("{path}/__init__.py")];
        let is_gone = |it: &String| {
            resolve(&difference.base, it).is_some() && resolve(&difference.head, it).is_none()
        };
        files.iter().any(is_gone)
    };
    NO_IMPORT.captures_iter(&output.text()).any(|found| {
        found.get(1).is_some_and(|it| was_own(it.as_str()))
            || (found.get(2)).is_some_and(|it| resolve(&difference.head, it.as_str()).is_some())
    })
}

/// The lines that say that some name does not exist.
pub fn missing_names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| NO_NAME.is_match(line))
}

fn says(output: &Output, sign: &Regex) -> bool {
    sign.is_match(&output.stdout) || sign.is_match(&output.stderr)
}
