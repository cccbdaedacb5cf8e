---
- name: Bring the controller to what the variables say
  playrunner.core.controller:
    state: "{{ playrunner_state }}"
    organization: "{{ playrunner_organization }}"
    image: "{{ playrunner_image | default('') }}"
    project_url: "{{ playrunner_project_url | default('') }}"
    playbook: "{{ playrunner_playbook }}"
    held_playbook: "{{ playrunner_held_playbook }}"
    credentials: "{{ playrunner_credentials }}"
    variables: "{{ playrunner_variables }}"
    timeout: "{{ playrunner_timeout | default(omit) }}"
    webhooks: "{{ playrunner_webhooks | default(omit) }}"
    orgs: "{{ playrunner_orgs }}"
    post_nightly: "{{ playrunner_post_nightly }}"
    rrule: "{{ playrunner_rrule }}"
    slices: "{{ playrunner_slices }}"
    namespace: "{{ playrunner_namespace | default('') }}"
    claim: "{{ playrunner_claim | default('') }}"
    registry_credential: "{{ playrunner_registry_credential | default('') }}"
    project_credential: "{{ playrunner_project_credential | default('') }}"
    cluster_credential: "{{ playrunner_cluster_credential | default('') }}"
    gated_templates: "{{ playrunner_gated_templates }}"
    credential_types: "{{ _controller_credential_types }}"
    questions: "{{ _controller_questions }}"
  register: controller_result
  run_once: true

- name: List the changes
  ansible.builtin.debug:
    msg: "{{ controller_result.changes }}"
  when: controller_result.changes | length > 0
  run_once: true

- name: Say where the forge's webhook must point
  ansible.builtin.debug:
    msg: "{{ controller_result.webhooks }}"
  when: controller_result.webhooks | length > 0
  run_once: true
