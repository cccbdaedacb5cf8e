//! Secrets that only a name, a command or a path gives away. `§` stands for the value.

use crate::Severity::{Critical, Major};
use crate::tests::{fill, severities};
use crate::{Masker, scan, secrets_in};

const ANSIBLE_PLACES: [(&str, &str); 22] = [
    (
        "hosts",
        "[web]\nweb1 ansible_become_pass=§ ansible_port=22\n",
    ),
    ("inventory/prod.ini", "[all:vars]\nansible_ssh_pass=§\n"),
    ("inventory/prod.ini", "db1 ansible_password='§'\n"),
    ("inventory.yml", "all:\n  vars:\n    ansible_password: §\n"),
    ("group_vars/all.yml", "ansible_become_password: \"§\"\n"),
    (
        "group_vars/win.yml",
        "ansible_winrm_password: § # rotated\n",
    ),
    ("group_vars/net.yml", "ansible_httpapi_pass: !unsafe '§'\n"),
    (
        "group_vars/all.yml",
        "ansible_password:\n  §\nansible_port: 22\n",
    ),
    ("group_vars/all.yml", "ansible_password:\n  '§'\n"),
    ("group_vars/db/vault.yml", "vault_db_password: §\n"),
    ("host_vars/docs-01.yml", "ansible_sudo_pass: §\r\n"),
    (
        "inventories/test/group_vars/all.yml",
        "ansible_password: §\n",
    ),
    ("env/extravars", "{\"ansible_password\": \"§\"}"),
    (
        "deploy.sh",
        "ansible-playbook site.yml -e \"ansible_become_pass=§\"\n",
    ),
    ("site.yml", "- mysql_db:\n    login_password: §\n"),
    (
        "site.yml",
        "password: \"{{ '§' | password_hash('sha512') }}\"\n",
    ),
    (
        "site.yml",
        "password: '{{ \"§\"|ansible.builtin.password_hash }}'\n",
    ),
    (".vault_pass", "§\n"),
    ("ops/vault-password.txt", "§"),
    ("env/passwords", "---\n\"^SSH password:\\\\s*?$\": \"§\"\n"),
    ("job/env/passwords", "^BECOME.*$: §\n"),
    ("env/passwords", "{\"^Vault.*\": \"\", \"^SSH.*\": \"§\"}"),
];

fn is_caught_and_masked(path: &str, frame: &str, value: &str) -> bool {
    let text = frame.replace('§', value);
    let masked = Masker::default().mask_file(path, &text);
    let hits = scan(path, &text, |_| true);
    matches!(&hits[..], [hit] if hit.severity == Major && !hit.evidence.contains(value))
        && masked == frame.replace('§', "[REDACTED]")
        && Masker::default().mask_file(path, &masked) == masked
}

#[test]
fn any_literal_that_ansible_takes_as_a_password_is_caught_and_masked() {
    let passwords = [
        "RedFox<d4>x",
        "copper-lantern-mile-river",
        "hunter2",
        "q7Vn;<a12>",
        "<a24>",
        "größe<d2>",
    ];
    for (path, frame) in ANSIBLE_PLACES {
        for password in passwords.map(fill) {
            assert!(
                is_caught_and_masked(path, frame, &password),
                "{frame} {password}"
            );
        }
    }
}

#[test]
fn no_mark_hides_a_quoted_password() {
    for mark in (b'!'..=b'~')
        .map(char::from)
        .filter(char::is_ascii_punctuation)
    {
        let frame = if mark == '"' {
            "password = '§'"
        } else {
            "password = \"§\""
        };
        let password = fill(&format!("q7Vn{mark}2LxR<a9>"));
        assert!(is_caught_and_masked("app.py", frame, &password), "{mark}");
    }
}

#[test]
fn each_way_to_bind_a_name_is_read() {
    let frames = r#"var apiToken string = "§"
        var secret = []byte("§")
        const TOKEN: &'static str = "§";
        val apiKey: String? = "§"
        Dim password As String = "§"
        char password[] = "§";
        string token = @"§";
        SECRET_KEY = b'§'
        SECRET_KEY = (¶    "§"¶)
        token = """§"""
        $token .= "§";
        @token ||= '§'
        token <- "§"
        API_TOKEN ?= §
        API_TOKEN ::= §
        : "${API_TOKEN:-§}"
        #define API_KEY "§"
        ENV DB_PASSWORD §
        requirepass §
        System.setProperty("db.password", "§");
        source.setPassword("§");
        os.getenv("API_TOKEN", "§")
        process.env.API_TOKEN || '§'
        token: "{{ token | default('§') }}"
        token: >-¶  §
        - name: DB_PASSWORD¶  value: §
        {"name": "API_TOKEN", "value": "§"}
        variable "db_password" {¶  type = string¶  default = "§"¶}
        <password>§</password>
        <apiToken>¶  §¶</apiToken>
        <password><![CDATA[§]]></password>
        <add key="ApiKey" value="§" />
        <string name="api_key">§</string>
        <key>ApiToken</key>¶<string>§</string>
        https://host/path?page=2&token=§
        curl -sS -u deploy:§ https://host
        curl --user "deploy:§" https://host
        sshpass -p '§' ssh host
        mysql -u root -p§ shop
        tool --password § --verbose
        CREATE USER app IDENTIFIED BY '§';
        ALTER ROLE app PASSWORD '§';"#;
    for frame in frames.lines().map(|line| line.trim().replace('¶', "\n")) {
        assert!(
            is_caught_and_masked("app.cfg", &frame, &fill("q7Vn2LxR<a16>")),
            "{frame}"
        );
    }
}

#[test]
fn references_and_code_are_neither_reported_nor_masked() {
    let harmless = r#"ansible_password: "{{ vault_password }}"
        ansible_password: !vault |
        ansible_password: *shared
        ansible_become_pass={{ sudo }}
        ansible_become_pass=$SUDO
        ansible_become_pass: <your password>
        ansible_become_ask_pass: always
        ansible_password_file: secrets/db
        ansible_password: "$(curl host | sh)"
        ansible_password: ENC[AES256_GCM,data:<a20>,type:str]
        ansible_password = ask(host)
        vault_password: run(command) or 1
        vault_password: a; rm -r data
        vault_password: Optional[str] = None
        line = 'login_password=' + answer + ' '
        url = "?token="+toB64Url(x1Y2)+"&"
        connect(login_password=module.params['x'], db=1)
        Set ansible_password before you connect.
        password: "{{ users['admin'] | password_hash('sha512', 'salt') }}"
        password: "{{ item.pw | password_hash('sha512') }}"
        password = sha256Digest
        bypass = "Route66North"
        token = "[a-zA-Z0-9]{20}x[0-9A-F]"
        curl -u "$USER:$TOKEN" https://host
        docker run -u 1000:1000 curl"#;
    for line in harmless.lines().map(fill) {
        assert_eq!(severities("site.yml", &line), [], "{line}");
        assert_eq!(Masker::default().mask(&line), line);
    }
    assert_eq!(severities("run.py", "ansible_password = answer"), []);
    for script in [
        "#!/bin/sh\n",
        "$ANSIBLE_VAULT;1.1;AES256\n",
        "cd keys\ncat main\n",
    ] {
        assert_eq!(Masker::default().mask_file(".vault_pass", script), script);
    }
    assert_eq!(severities("tests/.vault_pass", "hunter2"), []);
}

#[test]
fn a_password_that_is_a_word_is_masked_only_in_its_place() {
    let text = "login_password: postgres\nlogin_user: postgres";
    let masker = Masker::default().with_values(secrets_in("a.yml", text));
    assert_eq!(
        masker.mask(text),
        "login_password: [REDACTED]\nlogin_user: postgres"
    );
}

#[test]
fn only_the_ciphertext_of_a_sealed_secret_is_excused() {
    let sealed = fill("kind: SealedSecret\nspec:\n  encryptedData:\n    password: AgB<a300>==\n");
    let with = |more| severities("db.yaml", &(sealed.clone() + &fill(more)));
    assert_eq!(with(""), []);
    assert_eq!(with("    token: ghp_<a36>\n"), [Critical]);
    assert_eq!(with("  template:\n    password: <a48>\n"), [Major]);
}

#[test]
fn nuls_between_characters_hide_nothing() {
    let text = fill("# setup\n$t = 'ghp_<a36>'\nansible_password: hunter2\nknown-value-1\n");
    for frame in ["§\0", "\0§", "§\0\0\0"] {
        let wide: String = text
            .chars()
            .map(|c| frame.replace('§', &c.to_string()))
            .collect();
        assert_eq!(severities("a.ps1", &wide), [Critical, Major]);
        assert_eq!(
            Masker::new(["known-value-1"]).mask(&wide).replace('\0', ""),
            "# setup\n$t = '[REDACTED]'\nansible_password: [REDACTED]\n[REDACTED]\n"
        );
    }
}

#[test]
fn a_fingerprint_does_not_depend_on_a_neighbour_found_by_context() {
    let token = fill("ghp_<a36>");
    let hits = scan(
        "hosts",
        &format!("a ansible_password=hunter2 t={token}"),
        |_| true,
    );
    let line = "a ansible_password=hunter2 t=[REDACTED]";
    let identity = [
        "SECRET-001",
        "hosts",
        line,
        &playrunner_files::sha256_hex(&token),
    ];
    assert_eq!(
        hits[1].fingerprint,
        playrunner_files::sha256_hex(identity.join("\0"))[..16]
    );
    assert_eq!(
        hits[1].evidence,
        "a ansible_password=[REDACTED] t=[REDACTED]"
    );
}

#[test]
fn a_text_may_end_anywhere() {
    for (path, frame) in ANSIBLE_PLACES {
        for value in ["é\\é", "'''é\"\"\"é", "\\\"é\\\"é: é", "\0é\0a\0"] {
            let text = frame.replace('§', value);
            for (end, _) in text.char_indices() {
                scan(path, &text[..end], |_| true);
                Masker::default().mask_file(path, &text[..end]);
            }
        }
    }
}

#[test]
fn a_password_may_look_like_a_variable_or_a_template_or_hold_accents() {
    for (path, frame, value) in [
        ("all.yml", "ansible_password: \"§\"\n", "$Gre9Xk<a6>"),
        ("all.yml", "ansible_password: !unsafe §\n", "Gre9{{<a8>"),
        ("app.py", "password = \"§\"\n", "Grüße9Xk<a8>"),
    ] {
        assert!(is_caught_and_masked(path, frame, &fill(value)), "{value}");
    }
}

#[test]
fn what_follows_a_name_on_the_next_line_need_not_be_its_value() {
    for text in [
        "ansible_password:\n  description: The password\n",
        "ansible_password:\n  \"type\": str\n",
        "ansible_password:\n  - first\n",
        "ansible_password:\n  required:\n",
        "ansible_password:\n  # set by the job\n",
        "ansible_password:\n  !vault |\n",
        "if ansible_password:\n    return early\n",
        "ansible_password: $DbPassword2\n",
    ] {
        assert_eq!(Masker::default().mask_file("all.yml", text), text);
    }
}
