---
# AWX renders the injectors, so `!unsafe` keeps Ansible from doing it. playrunner takes an empty
# variable for one that is unset. Text of several lines goes in a file, because an execution node
# cannot pass it through a container's environment.
credential_types:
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
