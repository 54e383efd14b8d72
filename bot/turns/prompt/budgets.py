"""How many characters of each kind of file a prompt shows."""

from context.storage import paths


def prompt_limit(path: str) -> int | None:
    """How many characters of a file a prompt shows, or None if it is read only on demand."""
    instructs = path in (*paths.PERSONA, paths.TEAM) or path.endswith(f"/{paths.AGENTS}")
    if instructs or path in (paths.USER, paths.BOOTSTRAP):
        return 12_000
    if path == paths.MEMORY or (paths.project_name(path) and path.endswith(paths.MEMORY)):
        return 6_000
    return 3_000 if paths.note_date(path) else None


def clipping_notice(path: str, content: str) -> str:
    """A warning that a prompt will show only part of a file, or else empty.

    MEMORY.md gets none, since a prompt shows an index of all of it.
    """
    limit = prompt_limit(path)
    if path == paths.MEMORY or not limit or len(content) <= limit:
        return ""
    return f"It has {len(content):,} characters, and a prompt shows {limit:,} of them."
