use std::collections::BTreeSet;

use super::*;
use crate::tests::{fill, severities};
use crate::{Masker, REDACTED, scan, secrets_in};

/// One sample for each token format, in `fill`'s notation.
const SAMPLES: &str = "ghp_<a36> gho_<a36> ghs_1234_eyJ<w60>.<w90> github_pat_<a22>_<a59> \
    glpat-<w20> glrt-<w27>.01.<l9> GR1348941<w20> ATATT3<w186> CCIPAT_<a22>_<x40> bkua_<x40> \
    squ_<x40> AKIA<U16> ASIA<U16> ABSKQmVkcm9ja0FQSUtleS<a100> AIza<w35> GOCSPX-<w28> \
    ya29.<w120> 1//0<w99> AccountKey=<a86>== SharedAccessKey=<a43>= <a52>JQQJ99<a26> \
    <a3>8Q~<w34> LTAI<a20> dop_v1_<x64> HRKU-<w60> nfp_<a36> fm2_<a200> dapi<x32> sbp_<x40> \
    pscale_pw_<w43> sha256~<w43> hvs.<w90> <a14>.atlasv1.<a67> pul-<x40> dp.st.prd.<a43> \
    ops_eyJ<a250> tskey-auth-<a17>-<a33> AGE-SECRET-KEY-1<U58> glsa_<a32>_<x8> sntryu_<x64> \
    NRAK-<U27> npm_<a36> pypi-AgEIcHlwaS5vcmc<w150> rubygems_<x48> oy2<l43> dckr_pat_<w27> \
    AKCp<a69> sk-ant-api03-<w93>AA sk-or-v1-<x64> sk-proj-<w156> sk-<a48> hf_<a34> gsk_<a52> \
    xai-<a80> r8_<a37> pplx-<a48> nvapi-<w64> lsv2_pt_<x32>_<x10> xoxb-<d12>-<d13>-<a24> \
    xapp-1-<U11>-<d13>-<x64> https://hooks.slack.com/services/T<U8>/B<U10>/<a24> \
    https://discord.com/api/webhooks/<d18>/<w68> <d10>:AA<w33> SG.<w22>.<w43> sk_live_<a99> \
    rk_live_<a24> sk_test_<a24> whsec_<a32> sq0csp-<w43> shpat_<x32> PMAK-<x24>-<x34> \
    lin_api_<a40> ntn_<d11><a35> figd_<w40> LS0tLS1CRUdJTiBQUklWQVRFIEtFWS<a200> \
    eyJ<a30>.eyJ<a60>.<w43> postgres://app:<a20>@db.internal/app";

fn key(wrap: impl Fn(&str) -> String) -> String {
    let lines = "-----BEGIN RSA PRIVATE KEY-----\n<a64>\n+<a63>\n<a64>\n<a22>==\n-----END RSA PRIVATE KEY-----";
    fill(lines).lines().map(wrap).collect()
}

#[test]
fn every_format_is_found_and_masked_wherever_it_stands() {
    let mut seen = BTreeSet::new();
    for sample in SAMPLES.split(' ').map(fill) {
        let tail = sample.trim_end_matches("@db.internal/app");
        let tail = &tail[tail.len() - 12..];
        for frame in ["@", "+x = \"@\"\r\n", "{\"a\": \"b\\n@\"}", "é @, é"] {
            let text = frame.replace('@', &sample);
            assert_eq!(scan("app.py", &text, |_| true).len(), 1, "{text}");
            assert!(!Masker::default().mask(&text).contains(tail), "{text}");
            seen.insert(find("", &text)[0].name);
        }
    }
    let names = FORMATS.iter().filter(|format| !seen.contains(format.name));
    let kinds = names.map(|format| format.kind);
    let unseen: Vec<_> = kinds.filter(|kind| !kind.is_from_context()).collect();
    assert!(unseen == [Kind::PrivateKey, Kind::Header, Kind::Assigned]);
}

#[test]
fn a_value_is_a_secret_by_its_name_and_its_look() {
    let secrets = r#"aws_secret_access_key = <a20>/<a19>
        API_KEY: str = "<x32>"
        "clientSecret": "<w32>",
        export GALAXY_TOKEN=<x40>
        ansible_become_pass: Wint3r!is<d4>
        token := "<x8>-<x4>-<x4>-<x4>-<x12>"
        config['secret_key'] = '<a50>'
        curl -H "Authorization: Bearer <a40>" $url"#;
    for line in secrets.lines().map(fill) {
        assert_eq!(severities("app.cfg", &line), [Severity::Major], "{line}");
        assert_eq!(severities("tests/app.cfg", &line), [], "{line}");
    }
}

#[test]
fn placeholders_names_and_public_values_are_left_alone() {
    let harmless = r#"AKIAIOSFODNN7EXAMPLE
        ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
        sk-ant-REDACTED
        ghs_number_of_workers_in_the_default_thread_pool = hvs.get_all_virtual_switch_names()
        task-<a40> and disk-<x32>
        ?X-Amz-Credential=AKIA<U16>%2F2024
        password = "{{ vault_password }}"
        password: $6$<a16>$<a40>
        PASSWORD=${DB_PASSWORD}
        token = oauth2AccessToken
        token = self.v2.x509B64(1)
        secret: "tls-cert-2024-production"
        api_key = "OPENAI_API_KEY"
        PublicKeyToken=<x16>
        next_page_token: "<a30>"
        token: "0x<x40>"
        postgres://postgres:postgres@db/app
        https://user:${TOKEN}@host/repo
        Basic authentication/authorization
        "-----BEGIN PRIVATE KEY-----\n" + body + "\n-----END PRIVATE KEY-----""#;
    for line in harmless.lines().map(fill) {
        assert_eq!(severities("app.py", &line), [], "{line}");
        assert_eq!(Masker::default().mask(&line), line);
    }
}

#[test]
fn where_a_secret_stands_decides_whether_it_blocks() {
    use Severity::{Critical, Minor};
    let (pem, token) = (key(|line| format!("{line}\n")), fill("ghp_<a36>"));
    let typed = format!("ghp_{}", "abcdefghi".repeat(4));
    let inline_test = format!("\n#[cfg(test)]\nmod tests {{\n{pem}}}\n{pem}");
    let firebase = fill("apiKey: 'AIza<w35>',\nauthDomain: 'app'");
    let examples = fill("\nRETURN = '''\ntoken: <x40>\n'''");
    assert_eq!(severities("deploy/id_rsa", &pem), [Critical]);
    assert_eq!(severities("tests/certs/server.key", &pem), [Minor]);
    assert_eq!(severities("src/tls.rs", &inline_test), [Minor, Critical]);
    assert_eq!(severities("tests/test_api.py", &token), [Critical]);
    assert_eq!(severities("app.py", &typed), [Critical]);
    assert_eq!(severities("README.md", &typed), []);
    assert_eq!(severities("web/app.js", &firebase), [Minor]);
    assert_eq!(severities("modules/user.py", &examples), []);
}

#[test]
fn a_private_key_is_masked_however_it_is_wrapped() {
    for frame in ["@\n", "-@\r\n", "  17 +@\n", "@\\n", "    \"@\\n\" +\n"] {
        let text = key(|line| frame.replace('@', line)) + "run(command)";
        let masked = Masker::default().mask(&text).into_owned();
        assert_eq!(masked.matches(REDACTED).count(), 4, "{masked}");
        assert_eq!(masked.lines().count(), text.lines().count());
        assert!(masked.ends_with("run(command)"));
    }
}

#[test]
fn a_key_header_does_not_hide_the_code_after_it() {
    let text = fill("# -----BEGIN PRIVATE KEY-----\n# <a64>\nos.system(command)\n# -----END");
    assert!(Masker::default().mask(&text).contains("os.system(command)"));
}

#[test]
fn known_credentials_are_masked_in_any_spelling_and_only_once() {
    let masker = Masker::new([
        "none",
        "pass\"word-1",
        "first line\nsecond line",
        "REDACTED",
    ]);
    let text = fill("none pass\"word-1 pass\\\"word-1 second lineghp_<a36>");
    let masked = masker.mask(&text);
    assert_eq!(masked, "none [REDACTED] [REDACTED] [REDACTED][REDACTED]");
    assert_eq!(masker.mask(&masked), masked);
}

#[test]
fn a_secret_found_once_is_masked_without_its_name() {
    let value = fill("<a24>");
    let masker =
        Masker::default().with_values(secrets_in("a.py", &format!("password = '{value}'")));
    assert_eq!(masker.mask(&format!("It is {value}.")), "It is [REDACTED].");
}
