"""Workspace folders, in and out."""
