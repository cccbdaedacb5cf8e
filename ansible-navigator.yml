---
ansible-navigator:
  execution-environment:
    image: localhost/playrunner-ee:latest
    pull:
      policy: missing
    environment-variables:
      # The container gets no variable that is not named here. One that is unset is left out.
      pass:
        - ANTHROPIC_API_KEY
        - ANTHROPIC_AUTH_TOKEN
        - ANTHROPIC_BASE_URL
        - OPENAI_API_KEY
        - OPENAI_BASE_URL
        - GEMINI_API_KEY
        - GOOGLE_API_KEY
        - GOOGLE_GEMINI_BASE_URL
        - AZURE_OPENAI_API_KEY
        - AZURE_OPENAI_ENDPOINT
        - GITHUB_TOKEN
        - GH_TOKEN
        - GH_HOST
        - GITHUB_SERVER_URL
        - GITHUB_API_URL
        - GITLAB_TOKEN
        - GITLAB_HOST
        - GITEA_TOKEN
        - GITEA_HOST
        - PLAYRUNNER_STATE_KEY
        - OPENSHELL_GATEWAY_URL
        - OPENSHELL_BEARER_TOKEN
        - HTTPS_PROXY
        - https_proxy
        - NO_PROXY
        - no_proxy
