//! Playbook introspection, the journal and gates.
