//! The prompt templates and function schemas under prompts/.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Value};
use playrunner_llm::Function;
use serde::Deserialize;

macro_rules! templates {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../prompts/", $name, ".md")))),*]
    };
}

const TEMPLATES: [(&str, &str); 9] = templates!(
    "system", "briefing", "leads", "security", "review", "extras", "explore", "verify", "checks"
);
const FUNCTIONS: &str = include_str!("../prompts/functions.json");

/// Values are only ever substituted, so text from a repository is never a template.
pub(crate) fn render(name: &str, values: serde_json::Value) -> String {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = Environment::empty();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        for (name, source) in TEMPLATES {
            environment
                .add_template(name, source)
                .expect("the built-in templates parse");
        }
        environment
    });
    let template = ENVIRONMENT
        .get_template(name)
        .expect("the template is built in");
    template
        .render(Value::from(minijinja::value::Serde(values)))
        .expect("the built-in templates render")
}

/// One list for every stage, so that their requests share a prefix that providers can cache.
pub(crate) fn functions(can_run: bool) -> Vec<Function> {
    #[derive(Deserialize)]
    struct Spec {
        name: String,
        description: String,
        parameters: serde_json::Value,
    }
    let specs: Vec<Spec> = serde_json::from_str(FUNCTIONS).expect("the built-in functions parse");
    let offered = specs.into_iter().filter_map(|mut spec| {
        if !can_run {
            let parameters = &mut spec.parameters;
            (parameters["properties"].as_object_mut())?.shift_remove("reproduction");
            (parameters["required"].as_array_mut())?.retain(|it| it != "reproduction");
        }
        (can_run || !["run", "read_dependency"].contains(&&*spec.name)).then_some(spec)
    });
    offered
        .map(
            |Spec {
                 name,
                 description,
                 parameters,
             }| Function {
                name,
                description,
                parameters,
            },
        )
        .collect()
}

/// Changes with any of the wording.
pub(crate) fn digest() -> &'static str {
    static DIGEST: LazyLock<String> = LazyLock::new(|| {
        let sources = TEMPLATES.into_iter().map(|(_, source)| source);
        let all = sources
            .chain([FUNCTIONS])
            .chain(crate::briefing::all_guidance());
        playrunner_files::sha256_hex(Vec::from_iter(all).join("\0"))
    });
    &DIGEST
}
