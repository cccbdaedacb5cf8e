//! `--yaml`: what `--json` prints, in a form that Ansible and PyYAML read back the same.

pub use playrunner_files::yaml::write_data as render;
