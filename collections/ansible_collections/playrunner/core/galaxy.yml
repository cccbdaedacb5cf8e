---
namespace: playrunner
name: core
version: 0.1.0
description: Run playrunner's AI code review from a playbook or an AAP job template
readme: README.md
authors:
  - The playrunner contributors
license:
  - Apache-2.0
tags:
  - security
  - tools
build_ignore:
  - "*.tar.gz"
