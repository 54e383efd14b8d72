"""How many characters of each kind of file a prompt shows."""

from context.storage import paths


def prompt_limit(path: str) -> int | None:
    """None for a file that is read only on demand."""
    if path in (*paths.PERSONA, paths.USER, paths.BOOTSTRAP) or path.endswith(f"/{paths.AGENTS}"):
        return 12_000
    if path == paths.MEMORY or (paths.project_name(path) and path.endswith(paths.MEMORY)):
        return 6_000
    return 3_000 if paths.note_date(path) else None


def clipping_notice(path: str, content: str) -> str:
    """Empty if a prompt shows all of it or, as with MEMORY.md, an index of all of it."""
    limit = prompt_limit(path)
    if path == paths.MEMORY or not limit or len(content) <= limit:
        return ""
    return f"It has {len(content):,} characters, and a prompt shows {limit:,} of them."
