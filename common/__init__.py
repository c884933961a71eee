"""Utilities that every other package uses. Imports no other Oneply package."""
