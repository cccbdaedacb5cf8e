# SPDX-License-Identifier: Apache-2.0
"""What runs on a host. It arrives over stdin, and needs only Python 3.6 and its library."""
