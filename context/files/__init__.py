"""The Markdown context files: their storage, history and templates, and parsers for their parts."""
