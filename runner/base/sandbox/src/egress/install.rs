//! Copies the running program into a sandbox, with the libraries that it has loaded, so that it
//! runs there whatever the image holds.

use std::collections::BTreeSet;

use playrunner_net::Network;

use super::relay::SUBCOMMAND;
use crate::driver::Instance;
use crate::{Error, shell};

const DIRECTORY: &str = "/tmp/relay";
const STORE: &str = r#"mkdir -p "${1%/*}" && cat >"$1" && chmod +x "$1""#;
/// Adds the image's authorities to this machine's, under the names that package managers know.
const TRUST: &str = r#"
    bundle=$1; shift
    cat /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt >>"$bundle" 2>/dev/null
    for name in SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO; do
        [ ! -s "$bundle" ] || export "$name=$bundle"
    done
    exec "$@"
"#;

/// Returns the words to put before a command, to run it through the relay.
pub async fn install(sandbox: &dyn Instance, network: &Network) -> Result<Vec<String>, Error> {
    const WHAT: &str = "copying the relay into the sandbox";
    let copy = async |source: &str, name: &str| {
        let place = format!("{DIRECTORY}/{name}");
        let mut file = tokio::fs::File::from_std(fs_err::File::open(source)?.into_file());
        (sandbox.step(WHAT, &shell::script(STORE, &[&place]), &mut file)).await?;
        Ok::<_, Error>(place)
    };
    let (mut loader, mut libraries) = (None, Vec::new());
    for path in mapped_libraries(&playrunner_files::read_lossy("/proc/self/maps")?) {
        let name = path.rsplit('/').next().unwrap_or(&path);
        let place = copy(&path, name).await?;
        match name.starts_with("ld-") {
            true => loader = Some(place),
            false => libraries.push(place),
        }
    }
    let program = copy("/proc/self/exe", "playrunner").await?;
    let bundle = format!("{DIRECTORY}/authorities.pem");
    let authorities = certificates(&network.trusted_bundle());
    let store = shell::script(STORE, &[&bundle]);
    (sandbox.step(WHAT, &store, &mut authorities.as_bytes())).await?;

    let mut words = shell::script(TRUST, &[&bundle]);
    // A file's name need not be the one that the program asks for, so each is loaded outright.
    words.extend((loader.into_iter()).flat_map(|it| [it, "--preload".into(), libraries.join(":")]));
    words.extend([program, SUBCOMMAND.into(), "--".into()]);
    Ok(words)
}

fn mapped_libraries(maps: &str) -> BTreeSet<String> {
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths =
        code.filter_map(|line| Some(line[line.find('/')?..].trim_end_matches(" (deleted)")));
    let is_library = |path: &&str| path.ends_with(".so") || path.contains(".so.");
    paths.filter(is_library).map(str::to_owned).collect()
}

/// Only the certificates of a PEM text, which could hold a key as well.
fn certificates(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = (pem.split(BEGIN).skip(1)).filter_map(|rest| Some(rest.split_once(END)?.0));
    bodies.map(|body| format!("{BEGIN}{body}{END}\n")).collect()
}
