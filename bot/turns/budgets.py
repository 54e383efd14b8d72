"""How many characters of each kind of file a prompt shows."""

from context.files import paths


def prompt_limit(path: str) -> int | None:
    """None for a file that is read only on demand."""
    if path in (*paths.PERSONA, paths.USER, paths.BOOTSTRAP):
        return 12_000
    if path == paths.MEMORY or (paths.project_name(path) and path.endswith(paths.MEMORY)):
        return 6_000
    return 3_000 if paths.note_date(path) else None
