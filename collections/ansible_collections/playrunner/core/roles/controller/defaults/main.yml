---
playrunner_state: present
playrunner_organization: Default
playrunner_playbook: collections/ansible_collections/playrunner/core/playbooks/review.yml
playrunner_held_playbook: collections/ansible_collections/playrunner/core/playbooks/held.yml
playrunner_credentials: {}
playrunner_variables: {}
playrunner_orgs: []
playrunner_slices: 4
playrunner_post_nightly: false
playrunner_rrule: DTSTART;TZID=UTC:20260101T020000 RRULE:FREQ=DAILY;INTERVAL=1
playrunner_gated_templates: []
