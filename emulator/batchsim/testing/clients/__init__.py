"""Hooks in the vendors' Python clients. They act when a call is made, so they catch clients that were built earlier.

They run in other programs' interpreters too, so they import only the standard library and the client at hand.
"""
