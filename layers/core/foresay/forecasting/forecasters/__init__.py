"""The built-in forecasters. Each module has a function `forecast`, and a variant names it by the module.

They reach the world only through the public context, as a user's forecaster does.
"""
