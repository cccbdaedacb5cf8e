---
galaxy_info:
  author: The playrunner contributors
  description: Set up code reviews and gated workflows on AWX or AAP
  license: Apache-2.0
  min_ansible_version: "2.15"
