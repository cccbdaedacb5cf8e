//! The shapes of credentials.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A provider's own prefix or signature says what it is.
    Token,
    /// A token for a provider's sandbox.
    TestToken,
    GoogleKey,
    /// The pattern matches the header, and the body follows.
    PrivateKey,
    WebToken,
    UrlPassword,
    Header,
    /// Only the name that it is given says that it is a secret.
    Assigned,
    /// As `Assigned`, in any other syntax or with any other characters.
    Bound,
    /// A command or a statement takes it as a password.
    Argument,
    /// Ansible takes it as a password, however weak it is.
    AnsiblePassword,
    PasswordFile,
}

impl Kind {
    /// Whether only its surroundings tell where the secret starts and ends.
    pub fn is_from_context(self) -> bool {
        matches!(
            self,
            Self::Bound | Self::Argument | Self::AnsiblePassword | Self::PasswordFile
        )
    }
}

pub struct Format {
    pub kind: Kind,
    pub name: &'static str,
    /// Every match holds one of these space-separated words, in either case.
    pub keywords: &'static str,
    /// The secret is group 1, or else the whole match. Neither splits a character.
    pub pattern: &'static str,
}

const fn other(
    kind: Kind,
    name: &'static str,
    keywords: &'static str,
    pattern: &'static str,
) -> Format {
    Format {
        kind,
        name,
        keywords,
        pattern,
    }
}

const fn token(name: &'static str, keywords: &'static str, pattern: &'static str) -> Format {
    other(Kind::Token, name, keywords, pattern)
}

/// Where two formats match at one place, the earlier names the hit.
#[rustfmt::skip]
pub const FORMATS: &[Format] = &[
    // Forges and CI
    token("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"ghs_\d+_eyJ[\w.-]{36,}|gh[pousr]_\w{36,}"),
    token("a GitHub fine-grained token", "github_pat_", r"github_pat_[[:alnum:]]{22}_[[:alnum:]]{40,}"),
    token("a GitLab token", "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glsoat- glffct- glwt- GR1348941",
        r"(?:gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|soat|ffct|wt)-|GR1348941)[\w-]{20,}(?:\.[0-9a-z]{2,}){0,2}"),
    token("an Atlassian API token", "ATATT3 ATCTT3", r"AT[AC]TT3[\w=-]{100,}"),
    token("a CircleCI token", "CCIPAT_ CCIPRJ_", r"CCIP(?:AT|RJ)_[[:alnum:]]{20,}_[0-9a-f]{40}"),
    token("a Buildkite token", "bkua_", r"bkua_[0-9a-z]{40,}"),
    token("a SonarQube token", "squ_ sqa_ sqp_", r"sq[uap]_[0-9a-f]{40}"),
    // Clouds
    token("an AWS access key", "AKIA ASIA ABIA ACCA", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}"),
    token("an Amazon Bedrock API key", "ABSK bedrock-api-key-", r"(?:ABSKQmVkcm9ja0FQSUtleS|bedrock-api-key-)[[:alnum:]+/]{60,}=*"),
    other(Kind::GoogleKey, "a Google API key", "AIza", r"AIza[\w-]{35}"),
    token("a Google OAuth client secret", "GOCSPX-", r"GOCSPX-[\w-]{28}"),
    token("a Google OAuth token", "ya29. 1//0", r"ya29\.[\w.-]{50,}|1//0[\w-]{60,}"),
    token("an Azure access key", "AccountKey= SharedAccessKey=", r"(?:Account|SharedAccess)Key=([[:alnum:]+/]{86}==|[[:alnum:]+/]{43}=)"),
    token("an Azure or Azure DevOps key", "JQQJ99", r"[[:alnum:]]{52}JQQJ99[[:alnum:]]{26,}"),
    token("a Microsoft Entra client secret", "7Q~ 8Q~", r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}"),
    token("an Alibaba Cloud access key", "LTAI", r"LTAI[[:alnum:]]{20}"),
    token("a DigitalOcean token", "_v1_", r"do[opr]_v1_[0-9a-f]{64}"),
    token("a Heroku token", "HRKU-", r"HRKU-[\w-]{36,}"),
    token("a Netlify token", "nfp_", r"nfp_[[:alnum:]]{36}"),
    token("a Fly.io token", "fm2_", r"fm2_[[:alnum:]+/]{100,}=*"),
    token("a Databricks token", "dapi", r"dapi[0-9a-f]{32}"),
    token("a Supabase key", "sbp_ sb_secret_", r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{31,}"),
    token("a PlanetScale credential", "pscale_", r"pscale_(?:tkn|pw|oauth)_[\w-]{32,}"),
    // Infrastructure
    token("an OpenShift token", "sha256~", r"sha256~[\w-]{43}"),
    token("a Vault token", "hvs. hvb. hvr.", r"hv[sbr]\.[\w-]{24,}"),
    token("a Terraform Cloud token", ".atlasv1.", r"[[:alnum:]]{14}\.atlasv1\.[\w-]{60,}"),
    token("a Pulumi token", "pul-", r"pul-[0-9a-f]{40}"),
    token("a Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]{2,35}\.)?[[:alnum:]]{40,44}"),
    token("a 1Password service account token", "ops_eyJ", r"ops_eyJ[\w+/-]{100,}=*"),
    token("a Tailscale key", "tskey-", r"tskey-[a-z]+-[[:alnum:]]{8,}-[[:alnum:]]{20,}"),
    token("an age secret key", "AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    token("a Grafana token", "glsa_ glc_", r"glsa_[[:alnum:]]{32}_[0-9a-f]{8}|glc_eyJ[[:alnum:]+/]{40,}=*"),
    token("a Sentry token", "sntrys_ sntryu_", r"sntrys_eyJ[\w+/=]{60,}|sntryu_[0-9a-f]{64}"),
    token("a New Relic key", "NRAK-", r"NRAK-[A-Z0-9]{27}"),
    // Package registries
    token("an npm token", "npm_", r"npm_[[:alnum:]]{36}"),
    token("a PyPI token", "pypi-AgE", r"pypi-AgE[\w-]{50,}"),
    token("a RubyGems key", "rubygems_", r"rubygems_[0-9a-f]{48}"),
    token("a NuGet key", "oy2", r"oy2[a-z0-9]{43}"),
    token("a Docker GitHubLike token", "dckr_", r"dckr_[po]at_[\w-]{27,}"),
    token("a JFrog token", "AKCp cmVmdGtu", r"AKCp[[:alnum:]]{69}|cmVmdGtu[[:alnum:]]{56}"),
    // Model providers
    token("an Anthropic key", "sk-ant-", r"sk-ant-[a-z]+\d\d-[\w-]{32,}"),
    token("an OpenRouter key", "sk-or-v1-", r"sk-or-v1-[0-9a-f]{64}"),
    token("an OpenAI or compatible key", "sk-", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[[:alnum:]]{32,})"),
    token("a Hugging Face token", "hf_", r"hf_[[:alnum:]]{34}"),
    token("a Groq key", "gsk_", r"gsk_[[:alnum:]]{52}"),
    token("an xAI key", "xai-", r"xai-[[:alnum:]]{80}"),
    token("a Replicate token", "r8_", r"r8_[[:alnum:]]{37}"),
    token("a Perplexity key", "pplx-", r"pplx-[[:alnum:]]{48}"),
    token("an NVIDIA key", "nvapi-", r"nvapi-[\w-]{64}"),
    token("a LangSmith key", "lsv2_", r"lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}"),
    // Messaging, payments and others
    token("a Slack token", "xox xapp-", r"(?:xox[abeprs]-\d+|xapp-\d)-(?:[[:alnum:]]+-)*[[:alnum:]]{20,}"),
    token("a Slack webhook", "hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/){2,3}([[:alnum:]]{23,})"),
    token("a Discord webhook", "/api/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d{17,}/([\w-]{60,})"),
    token("a Telegram bot token", ":AA", r"\d{8,10}:(AA[\w-]{33})"),
    token("a SendGrid key", "SG.", r"SG\.[\w-]{22}\.[\w-]{43}"),
    token("a Stripe key", "k_live_", r"[sr]k_live_[[:alnum:]]{24,}"),
    other(Kind::TestToken, "a Stripe test key", "k_test_", r"[sr]k_test_[[:alnum:]]{24,}"),
    token("a webhook signing secret", "whsec_", r"whsec_[[:alnum:]+/]{32,}=*"),
    token("a Square credential", "sq0atp- sq0csp-", r"sq0(?:atp|csp)-[\w-]{22,}"),
    token("a Shopify token", "shpat_ shpca_ shppa_ shpss_", r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32}"),
    token("a Postman key", "PMAK-", r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    token("a Linear key", "lin_api_", r"lin_api_[[:alnum:]]{40}"),
    token("a Notion token", "ntn_", r"ntn_\d{11}[[:alnum:]]{35}"),
    token("a Figma token", "figd_", r"figd_[\w-]{40,}"),
    // Shapes that belong to no provider
    other(Kind::PrivateKey, "a private key", "KEY----- BLOCK-----", r"-----BEGIN (?:[A-Z0-9]+ ){0,2}PRIVATE KEY(?: BLOCK)?-----"),
    token("a private key, encoded in Base64", "LS0tLS1CRUdJTi",
        r"LS0tLS1CRUdJTi(?:BQUklWQVRFIEtFWS|BSU0EgUFJJVkFURSBLRVk|BFQyBQUklWQVRFIEtFWS|BPUEVOU1NIIFBSSVZBVEUgS0VZ)[[:alnum:]+/]{80,}=*"),
    other(Kind::WebToken, "a signed JSON Web Token", ".eyJ", r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{40,}"),
    other(Kind::UrlPassword, "a password in a URL", "://", r"://[\w.%+-]*:([\w.%+~!*^&=$-]{8,})@"),
    other(Kind::Header, "an authorization header's credential", "bearer basic", r"(?:Bearer|Basic) ([\w.~+/-]{20,}=*)"),
    other(Kind::Assigned, "a hard-coded credential", "pass pwd secret token key", concat!(
        r"(?i:pass(?:word|wd|phrase)|_pass|_pwd|secret|token|(?:api|access|secret|private|auth|signing|encryption|master)[_.-]?key(?:_base)?)",
        r#"\\?["']?\]?[ \t]*(?::[ \t]*&?(?:str|[Ss]tring)[ \t]*=|:=|=>|=|:)[ \t]*\\?["'`]?"#,
        r"([\w+/=.~!@#%^&*$?-]{8,})",
    )),
    other(Kind::Argument, "a password on a command line", "curl",
        r#"curl\b.*?[ \t](?:-[a-zA-Z]*[uU][ \t]*|--(?:proxy-)?user[ =])["']?[^\s:"']*:([^\s"']+)"#),
    other(Kind::Argument, "a password on a command line", "sshpass mysql mariadb login",
        r#"(?:sshpass|mysql\w*|mariadb|(?:docker|podman|oc|az) login)\b.*?[ \t]-p[ \t]*["']?([^\s"']+)"#),
    other(Kind::Argument, "a password in an SQL statement", "identified", r"(?i:identified (?:with \w+ )?by) '([^']+)'"),
    other(Kind::AnsiblePassword, "a password that Ansible hashes", "password_hash",
        r#"'([^']+)'[ \t]*\|[ \t]*(?:ansible\.builtin\.)?password_hash"#),
    other(Kind::AnsiblePassword, "a password that Ansible hashes", "password_hash",
        r#""([^"]*[^"\\])\\?"[ \t]*\|[ \t]*(?:ansible\.builtin\.)?password_hash"#),
];
