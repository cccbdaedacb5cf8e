---
# Sets up reviews on an AWX or AAP controller. Its variables are described in docs/aap.md.
- name: Set up playrunner on the controller
  hosts: localhost
  gather_facts: false
  vars_files:
    - credential-types.yml
    - survey.yml
  vars:
    playrunner_organization: Default
    playrunner_playbook: collections/ansible_collections/playrunner/core/playbooks/review.yml
    playrunner_credentials: {}
    playrunner_orgs: []
    playrunner_slices: 4
    playrunner_post_nightly: false
    playrunner_rrule: DTSTART;TZID=UTC:20260101T020000 RRULE:FREQ=DAILY;INTERVAL=1
    # Named for its size, so that a new size never mixes with the shards of an old one.
    shards: playrunner shards ({{ playrunner_slices }})
    credential_names: "{{ playrunner_credentials | map('regex_replace', '^', 'playrunner ') | list }}"
  tasks:
    - name: Check the variables
      ansible.builtin.assert:
        quiet: true
        that:
          - playrunner_image is defined
          - playrunner_project_url is defined
          - playrunner_slices | int > 0
          - playrunner_claim is undefined or playrunner_namespace is defined
          - playrunner_credentials | difference(credential_types) | length == 0
        fail_msg: >-
          Set playrunner_image and playrunner_project_url. playrunner_slices is 1 or more,
          playrunner_claim needs playrunner_namespace, and the keys of playrunner_credentials are
          among {{ credential_types | join(', ') }}.

    - name: Check that the nightly sweep has somewhere to remember its reviews
      ansible.builtin.assert:
        quiet: true
        that: playrunner_orgs | length == 0 or playrunner_post_nightly | bool or playrunner_claim is defined
        fail_msg: >-
          The sweep would pay for every pull request again each night. Set playrunner_post_nightly,
          which keeps a review in its comment, or playrunner_claim, which keeps it on a volume.

    - name: Add the execution environment
      awx.awx.execution_environment:
        name: playrunner
        organization: "{{ playrunner_organization }}"
        image: "{{ playrunner_image }}"
        credential: "{{ playrunner_registry_credential | default(omit) }}"

    - name: Add the project that holds the review playbook
      awx.awx.project:
        name: playrunner
        organization: "{{ playrunner_organization }}"
        scm_type: git
        scm_url: "{{ playrunner_project_url }}"
        credential: "{{ playrunner_project_credential | default(omit) }}"

    - name: Add the inventory of shards
      awx.awx.inventory:
        name: "{{ shards }}"
        organization: "{{ playrunner_organization }}"

    - name: Add a host for each shard
      awx.awx.host:
        name: shard-{{ item }}
        inventory: "{{ shards }}++{{ playrunner_organization }}"
        variables:
          review_shard: "{{ item }}/{{ playrunner_slices }}"
      loop: "{{ range(1, playrunner_slices | int + 1) | list }}"

    - name: Add the credential types
      awx.awx.credential_type:
        name: playrunner {{ item }}
        kind: cloud
        inputs: "{{ credential_types[item].inputs }}"
        injectors: "{{ credential_types[item].injectors }}"
      loop: "{{ credential_types | list }}"

    - name: Add the credentials
      awx.awx.credential:
        name: playrunner {{ item }}
        organization: "{{ playrunner_organization }}"
        credential_type: playrunner {{ item }}
        inputs: "{{ playrunner_credentials[item] }}"
      loop: "{{ playrunner_credentials | list }}"

    - name: Add the container group
      awx.awx.instance_group:
        name: playrunner
        is_container_group: true
        credential: "{{ playrunner_cluster_credential | default(omit) }}"
        pod_spec_override: "{{ lookup('ansible.builtin.template', 'pod.yml.j2') }}"
      when: playrunner_namespace is defined

    - name: Add the job template
      awx.awx.job_template:
        name: Code review
        organization: "{{ playrunner_organization }}"
        project: playrunner
        playbook: "{{ playrunner_playbook }}"
        inventory: "{{ shards }}++{{ playrunner_organization }}"
        execution_environment: playrunner
        # With none given, those that were attached by hand stay.
        credentials: "{{ credential_names or omit }}"
        instance_groups: "{{ ['playrunner'] if playrunner_namespace is defined else omit }}"
        extra_vars: "{{ {'review_output_base': '/reports'} if playrunner_claim is defined else omit }}"
        allow_simultaneous: true
        ask_job_slice_count_on_launch: true
        survey_enabled: true
        survey_spec: "{{ survey }}"

    - name: Add the nightly sweep
      awx.awx.schedule:
        name: Nightly code review
        organization: "{{ playrunner_organization }}"
        unified_job_template: Code review
        rrule: "{{ playrunner_rrule }}"
        job_slice_count: "{{ playrunner_slices }}"
        extra_data:
          review_orgs: "{{ playrunner_orgs | join(', ') }}"
          post_results: "{{ 'yes' if playrunner_post_nightly | bool else 'no' }}"
      when: playrunner_orgs | length > 0
