---
# AWX renders the injectors, so `!unsafe` keeps Ansible from doing it. playrunner takes an empty
# variable for one that is unset. Text of several lines goes in a file, because an execution node
# cannot pass it through a container's environment.
#
# AWX refuses to change the inputs of a type that is in use, so a new input needs a new type.
_controller_credential_types:
  model:
    inputs:
      required: [provider, api_key]
      fields:
        - id: provider
          label: Provider
          type: string
          choices: [claude, openai, gemini]
          help_text: Choose openai for any compatible server, such as vLLM.
        - id: api_key
          label: API key
          type: string
          secret: true
          help_text: Any text, for a server that needs none.
        - id: url
          label: Base URL
          type: string
          help_text: Blank for the provider's own.
        - id: model
          label: Model
          type: string
          help_text: Blank for the provider's default.
    injectors: !unsafe
      # The address is always set, so that no variable of a job can send the key elsewhere.
      env:
        ANTHROPIC_API_KEY: "{{ api_key if provider == 'claude' }}"
        ANTHROPIC_BASE_URL: "{{ url | default('https://api.anthropic.com') if provider == 'claude' }}"
        OPENAI_API_KEY: "{{ api_key if provider == 'openai' }}"
        OPENAI_BASE_URL: "{{ url | default('https://api.openai.com/v1') if provider == 'openai' }}"
        GEMINI_API_KEY: "{{ api_key if provider == 'gemini' }}"
        GOOGLE_GEMINI_BASE_URL: "{{ url | default('https://generativelanguage.googleapis.com') if provider == 'gemini' }}"
      extra_vars:
        agent_family: "{{ provider }}"
        review_model: "{{ model }}"

  azure:
    inputs:
      required: [url, deployment]
      fields:
        - {id: url, label: Endpoint, type: string}
        - {id: deployment, label: Deployment, type: string}
        - {id: api_key, label: API key, type: string, secret: true}
        - {id: token, label: Entra token, type: string, secret: true, help_text: In place of a key.}
        - {id: api_version, label: API version, type: string, help_text: Only for Chat Completions.}
    injectors: !unsafe
      env:
        AZURE_OPENAI_ENDPOINT: "{{ url }}"
        AZURE_OPENAI_API_KEY: "{{ api_key }}"
        AZURE_OPENAI_AD_TOKEN: "{{ token }}"
        OPENAI_API_VERSION: "{{ api_version }}"
      extra_vars:
        agent_family: azure
        review_model: "{{ deployment }}"

  vertex:
    inputs:
      required: [provider, project]
      fields:
        - {id: provider, label: Provider, type: string, choices: [claude, gemini]}
        - {id: project, label: Project, type: string}
        - {id: region, label: Region, type: string, help_text: Blank for global.}
        - id: service_account
          label: Service account's key
          type: string
          secret: true
          multiline: true
          help_text: The JSON file's text. Blank, with no token, for the node's own identity.
        - {id: token, label: Access token, type: string, secret: true}
        - {id: url, label: Base URL, type: string, help_text: Blank for Google's own.}
        - {id: model, label: Model, type: string, help_text: Blank for the provider's default.}
    injectors: !unsafe
      file:
        template.service_account: "{{ service_account }}"
      env:
        GOOGLE_APPLICATION_CREDENTIALS: "{{ tower.filename.service_account if service_account is defined }}"
        GOOGLE_OAUTH_ACCESS_TOKEN: "{{ token }}"
        GOOGLE_CLOUD_PROJECT: "{{ project }}"
        GOOGLE_CLOUD_LOCATION: "{{ region }}"
        CLOUD_ML_REGION: "{{ region }}"
        ANTHROPIC_VERTEX_BASE_URL: "{{ url }}"
        GOOGLE_VERTEX_BASE_URL: "{{ url }}"
      extra_vars:
        agent_family: "{{ provider }}"
        claude_provider: vertex
        gemini_backend: vertex
        review_model: "{{ model }}"

  bedrock:
    inputs:
      required: [region]
      fields:
        - {id: region, label: Region, type: string}
        - {id: mantle, label: Use Bedrock Mantle, type: boolean}
        - id: api_key
          label: Bedrock API key
          type: string
          secret: true
          help_text: Blank, with no access key, for the node's own identity.
        - {id: access_key_id, label: Access key ID, type: string}
        - {id: secret_access_key, label: Secret access key, type: string, secret: true}
        - {id: session_token, label: Session token, type: string, secret: true}
        - {id: url, label: Base URL, type: string, help_text: Blank for Amazon's own.}
        - {id: model, label: Model, type: string, help_text: Blank for the provider's default.}
    injectors: !unsafe
      env:
        AWS_REGION: "{{ region }}"
        AWS_BEARER_TOKEN_BEDROCK: "{{ api_key }}"
        AWS_ACCESS_KEY_ID: "{{ access_key_id }}"
        AWS_SECRET_ACCESS_KEY: "{{ secret_access_key }}"
        AWS_SESSION_TOKEN: "{{ session_token }}"
        ANTHROPIC_BEDROCK_BASE_URL: "{{ url }}"
        ANTHROPIC_BEDROCK_MANTLE_BASE_URL: "{{ url }}"
      extra_vars:
        agent_family: claude
        claude_provider: "{{ 'bedrock_mantle' if mantle else 'bedrock' }}"
        review_model: "{{ model }}"

  agent:
    inputs:
      required: [provider, token]
      fields:
        - id: provider
          label: Program
          type: string
          choices: [claude_cli, cursor]
          help_text: Add it to the execution environment.
        - id: token
          label: Token
          type: string
          secret: true
          help_text: Claude Code's OAuth token, or Cursor's API key.
        - {id: model, label: Model, type: string, help_text: Blank for the program's default.}
    injectors: !unsafe
      env:
        CLAUDE_CODE_OAUTH_TOKEN: "{{ token if provider == 'claude_cli' }}"
        CURSOR_API_KEY: "{{ token if provider == 'cursor' }}"
      extra_vars:
        agent_family: "{{ provider }}"
        review_model: "{{ model }}"

  # A template takes one credential of each type, so each forge has its own.
  github:
    inputs:
      fields:
        - {id: url, label: URL, type: string, help_text: Blank for github.com.}
        - {id: token, label: Token, type: string, secret: true}
        - id: app_id
          label: App ID
          type: string
          help_text: With its private key, in place of a token.
        - {id: app_private_key, label: App private key, type: string, secret: true, multiline: true}
    injectors: !unsafe
      file:
        template.app_key: "{{ app_private_key }}"
      env:
        GITHUB_SERVER_URL: "{{ url }}"
        GITHUB_TOKEN: "{{ token }}"
        GITHUB_APP_ID: "{{ app_id }}"
        GITHUB_APP_PRIVATE_KEY_FILE: "{{ tower.filename.app_key if app_id is defined }}"

  gitlab:
    inputs:
      required: [token]
      fields:
        - {id: url, label: URL, type: string, help_text: Blank for gitlab.com.}
        - {id: token, label: Token, type: string, secret: true}
    injectors: !unsafe
      env:
        GITLAB_HOST: "{{ url }}"
        GITLAB_TOKEN: "{{ token }}"

  gitea:
    inputs:
      required: [url, token]
      fields:
        - {id: url, label: URL, type: string}
        - {id: token, label: Token, type: string, secret: true}
    injectors: !unsafe
      env:
        GITEA_HOST: "{{ url }}"
        GITEA_TOKEN: "{{ token }}"

  state:
    inputs:
      required: [key]
      fields:
        - id: key
          label: State key
          type: string
          secret: true
          help_text: Signs what a review remembers in its comment. Set it, to keep that when other keys change.
    injectors: !unsafe
      env:
        PLAYRUNNER_STATE_KEY: "{{ key }}"

  # One forge of any kind, with the state key.
  forge:
    inputs:
      required: [forge]
      fields:
        - id: forge
          label: Forge
          type: string
          choices: [github, gitlab, gitea]
        - id: url
          label: URL
          type: string
          help_text: Blank for github.com or gitlab.com.
        - id: token
          label: Token
          type: string
          secret: true
        - id: app_id
          label: GitHub App ID
          type: string
          help_text: With its private key, in place of a token.
        - id: app_private_key
          label: GitHub App private key
          type: string
          secret: true
          multiline: true
        - id: state_key
          label: State key
          type: string
          secret: true
          help_text: Signs what a review remembers in its comment. Set it, to keep that when other keys change.
    injectors: !unsafe
      file:
        template.app_key: "{{ app_private_key }}"
      env:
        GITHUB_TOKEN: "{{ token if forge == 'github' }}"
        GITHUB_SERVER_URL: "{{ url if forge == 'github' }}"
        GITHUB_APP_ID: "{{ app_id }}"
        GITHUB_APP_PRIVATE_KEY_FILE: "{{ tower.filename.app_key if app_id is defined }}"
        GITLAB_TOKEN: "{{ token if forge == 'gitlab' }}"
        GITLAB_HOST: "{{ url if forge == 'gitlab' }}"
        GITEA_TOKEN: "{{ token if forge == 'gitea' }}"
        GITEA_HOST: "{{ url if forge == 'gitea' }}"
        PLAYRUNNER_STATE_KEY: "{{ state_key }}"

  openshell:
    inputs:
      required: [url, ca_certificate, certificate, private_key]
      fields:
        - id: url
          label: Gateway URL
          type: string
        - id: ca_certificate
          label: CA certificate
          type: string
          multiline: true
        - id: certificate
          label: Client certificate
          type: string
          multiline: true
        - id: private_key
          label: Client key
          type: string
          secret: true
          multiline: true
        - id: token
          label: Bearer token
          type: string
          secret: true
          help_text: Only for a gateway that also asks for one.
    injectors: !unsafe
      file:
        template.ca: "{{ ca_certificate }}"
        template.certificate: "{{ certificate }}"
        template.key: "{{ private_key }}"
      env:
        OPENSHELL_GATEWAY_URL: "{{ url }}"
        OPENSHELL_TLS_CA: "{{ tower.filename.ca }}"
        OPENSHELL_TLS_CERT: "{{ tower.filename.certificate }}"
        OPENSHELL_TLS_KEY: "{{ tower.filename.key }}"
        OPENSHELL_BEARER_TOKEN: "{{ token }}"

  ca:
    inputs:
      required: [certificates]
      fields:
        - {id: certificates, label: Certificate authorities, type: string, multiline: true, help_text: As PEM.}
    injectors: !unsafe
      file:
        template.bundle: "{{ certificates }}"
      env:
        # Unlike SSL_CERT_FILE, this takes no authority away from a playbook's own tasks.
        NODE_EXTRA_CA_CERTS: "{{ tower.filename.bundle }}"

  journal:
    inputs:
      required: [key]
      fields:
        - {id: key, label: Journal key, type: string, secret: true, help_text: 32 characters or more.}
    injectors: !unsafe
      env:
        PLAYRUNNER_JOURNAL_KEY: "{{ key }}"

  controller:
    inputs:
      required: [url, token]
      fields:
        - id: url
          label: API root
          type: string
          help_text: As a job reaches it, such as https://awx.example.com/api/v2/.
        - id: token
          label: Token
          type: string
          secret: true
          help_text: With the scope Read, for an auditor of the organisation.
    injectors: !unsafe
      env:
        PLAYRUNNER_CONTROLLER_URL: "{{ url }}"
        PLAYRUNNER_CONTROLLER_TOKEN: "{{ token }}"

  # The role makes one for each gated template.
  gate:
    inputs:
      required: [workflow, gates, journal_dir, on_denial]
      fields:
        - {id: workflow, label: Workflow template's ID, type: string}
        - {id: gates, label: Gates, type: string, multiline: true, help_text: One glob on each line.}
        - {id: journal_dir, label: Directory of journals, type: string}
        - {id: on_denial, label: On denial, type: string, choices: [abort, deny]}
    injectors: !unsafe
      env:
        PLAYRUNNER_GATED_WORKFLOW: >-
          {{ {'workflow': workflow | int, 'gates': gates.splitlines(),
          'journal_dir': journal_dir, 'on_denial': on_denial} | tojson }}
      extra_vars:
        # playrunner takes this away. An Ansible that would ignore the gate fails on it.
        ansible_connection: this_gated_template_needs_the_playrunner_execution_environment
