---
argument_specs:
  main:
    short_description: Set up code reviews and gated workflows on AWX or AAP
    description:
      - Creates the templates that review, answer webhooks and fix, a workflow that sweeps whole
        organisations in slices, and a workflow with approvals for each template that you gate.
      - Each run brings the controller to what the variables say, and keeps the variables, survey
        questions, credentials and nodes that an administrator added. Check mode lists the changes.
      - The controller is E(CONTROLLER_HOST). The login is E(CONTROLLER_OAUTH_TOKEN), or
        E(CONTROLLER_USERNAME) and E(CONTROLLER_PASSWORD), of a system administrator. Behind the
        gateway of AAP 2.5 or newer, set E(CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX) to C(/api/controller/).
    author:
      - The playrunner contributors
    options:
      playrunner_state:
        description: With V(absent), removes what the role made, except what another template uses.
        choices: [present, absent]
        default: present
      playrunner_image:
        description: The execution environment's image. Required, unless the state is V(absent).
      playrunner_project_url:
        description: A git repository that holds the review playbook. Required, unless the state is V(absent).
      playrunner_playbook:
        description: The review playbook's path in that repository.
        default: collections/ansible_collections/playrunner/core/playbooks/review.yml
      playrunner_held_playbook:
        description: The path there of C(held.yml), which only gated workflows need.
        default: collections/ansible_collections/playrunner/core/playbooks/held.yml
      playrunner_organization:
        description: The controller's organisation.
        default: Default
      playrunner_credentials:
        description:
          - Inputs, by credential type. Choose one of C(model), C(azure), C(vertex), C(bedrock) and
            C(agent); any of C(github), C(gitlab), C(gitea) and C(state), or else C(forge); and any of
            C(openshell), C(ca), C(journal) and C(controller).
          - With none at all, the templates keep the credentials that they have.
        type: dict
        default: {}
      playrunner_variables:
        description: Variables for the templates that review, answer webhooks and fix.
        type: dict
        default: {}
      playrunner_timeout:
        description: Seconds after which a job of those templates is stopped. Unset, their timeout is left as it is.
        type: int
      playrunner_webhooks:
        description:
          - The services for which to make a webhook template. Gitea uses V(github).
          - By default, those of the forges in O(playrunner_credentials), or else V(github).
        type: list
        elements: str
        choices: [github, gitlab]
      playrunner_orgs:
        description: URLs of the organisations to sweep. Without any there is no schedule.
        type: list
        elements: str
        default: []
      playrunner_post_nightly:
        description: Whether the sweep posts its reviews.
        type: bool
        default: false
      playrunner_rrule:
        description: When the sweep runs.
        default: DTSTART;TZID=UTC:20260101T020000 RRULE:FREQ=DAILY;INTERVAL=1
      playrunner_slices:
        description: How many jobs share the sweep.
        type: int
        default: 4
      playrunner_namespace:
        description: Run in a container group in this namespace.
      playrunner_claim:
        description: A ReadWriteMany volume claim, which the container group mounts at C(/reports).
      playrunner_registry_credential:
        description: The name of an existing credential for the image's registry.
      playrunner_project_credential:
        description: The name of an existing credential for the git repository.
      playrunner_cluster_credential:
        description: The name of an existing credential for the container group's cluster.
      playrunner_gated_templates:
        description:
          - Existing job templates of the organisation to gate. Each then runs only in its new workflow.
          - They need the credentials C(journal) and C(controller).
        type: list
        elements: dict
        default: []
        options:
          template:
            description: The job template's name.
            required: true
          gates:
            description: Globs for the names of the tasks that need approval.
            type: list
            elements: str
            required: true
          journal_dir:
            description: A directory that every job of the template has mounted, and that outlasts them.
            required: true
          approvals:
            description: How many times one run may be held. Each batch of C(serial) asks again.
            type: int
            default: 3
          timeout:
            description: Seconds after which an unanswered approval counts as denied, or 0 for never.
            type: int
            default: 0
          on_denial:
            description:
              - With V(abort), no further task runs. With V(deny), the held task fails, so C(rescue),
                C(always) and C(ignore_errors) apply. The workflow fails either way.
            choices: [abort, deny]
            default: abort
          approver_users:
            description: Users who may approve, and read what is held.
            type: list
            elements: str
            default: []
          approver_teams:
            description: Teams of the organisation who may do the same.
            type: list
            elements: str
            default: []
          execution_environment:
            description: The name of an execution environment that has playrunner, if not the role's own.
