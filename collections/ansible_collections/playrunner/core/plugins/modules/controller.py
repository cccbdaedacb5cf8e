"""The documentation of the controller module. Its action plugin does the work."""

DOCUMENTATION = r"""
module: controller
short_description: The work of the role playrunner.core.controller
version_added: 0.1.0
author:
  - The playrunner contributors
description:
  - Only the role C(playrunner.core.controller) is meant to call this module. Read the role's
    documentation with C(ansible-doc -t role playrunner.core.controller).
"""

EXAMPLES = r"""
- name: Set up the controller
  ansible.builtin.import_role:
    name: playrunner.core.controller
"""

RETURN = r"""
changes:
  description: A line for each change that was made, or in check mode would be.
  returned: always
  type: list
  elements: str
webhooks:
  description: For each webhook template, the C(url) for the forge and where to get its C(key).
  returned: always
  type: list
  elements: dict
"""
