"""Stand-ins for every model route, scripted in the same terms.

tests/providers/test_sdks.py checks them against each provider's own SDK.
"""
