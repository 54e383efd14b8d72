"""Imports and exports workspace folders."""
