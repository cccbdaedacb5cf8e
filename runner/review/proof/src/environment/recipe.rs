//! What a repository asks for.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use playrunner_git::Tree;
use serde::Deserialize;

use super::images::is_name;

const DEV_CONTAINER_FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
/// With our own lines, and each command shown before it runs, this fits in one sandbox command.
const MAX_SETUP_BYTES: usize = 8 << 10;

/// `environment` in `.playrunner.yml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Recipe {
    pub image: Option<String>,
    /// Run in turn by one shell, which stops at the first that fails.
    pub setup: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "`image` and `setup`")]
struct Written {
    image: Option<String>,
    setup: Option<Commands>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`setup` takes a command, or a list of them. Quote a command that has `: ` in it"
)]
enum Commands {
    One(Line),
    Many(Vec<Line>),
}

/// YAML takes the commands `true` and `false` for something else.
#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Text(String),
    Truth(bool),
}

impl TryFrom<Written> for Recipe {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let image = written.image.map(|image| image.trim().to_owned());
        let image = image.filter(|image| !image.is_empty());
        if let Some(image) = image.as_ref().filter(|image| !is_name(image)) {
            return Err(format!("`{image}` is not the name of an image"));
        }
        let commands = match written.setup {
            None => Vec::new(),
            Some(Commands::One(command)) => vec![command],
            Some(Commands::Many(commands)) => commands,
        };
        let commands = commands.into_iter().map(|command| match command {
            Line::Text(text) => text.trim().to_owned(),
            Line::Truth(truth) => truth.to_string(),
        });
        let setup = Vec::from_iter(commands.filter(|command| !command.is_empty()));
        if setup.iter().map(String::len).sum::<usize>() > MAX_SETUP_BYTES {
            return Err("`setup` is longer than 8 KiB. Move it into a script".to_owned());
        }
        Ok(Self { image, setup })
    }
}

/// The file belongs to other tools, so one that cannot be read simply gives no image.
pub fn dev_container_image(tree: &Tree) -> Option<String> {
    let read = |path: &&str| tree.read(path, 1 << 20).ok()?;
    let blob = DEV_CONTAINER_FILES.iter().find_map(read)?;
    let text = playrunner_files::decode(&blob.bytes);
    let root = CstRootNode::parse(&text, &ParseOptions::default()).ok()?;
    let image = root.object_value()?.get("image")?.value()?;
    let image = image.as_string_lit()?.decoded_value().ok()?;
    is_name(&image).then_some(image)
}
