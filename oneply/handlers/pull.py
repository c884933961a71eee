"""Deprecated: import `oneply.installation`."""

from oneply.installation import install_entry

__all__ = ["install_entry"]
