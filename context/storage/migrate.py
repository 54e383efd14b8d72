"""Brings a database up to date with Alembic."""

from pathlib import Path

import sqlalchemy as sa

from context.errors import Refusal

_SCRIPTS = Path(__file__).parent / "migrations"


def known_versions() -> list[str]:
    """List the migrations' ids, oldest first. Each script's name starts with its id."""
    return sorted(script.name[:4] for script in (_SCRIPTS / "versions").glob("[0-9]*.py"))


def stored_version(connection: sa.Connection) -> str | None:
    """Return the last migration's id, or None if there is none. Refuse an unknown one."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if version is not None and version not in (known := known_versions()):
        raise Refusal(
            f"This data is from a newer Kithbot: its format is {version}, and this release reads "
            f"up to {known[-1]}. Upgrade Kithbot, or restore a backup from before that upgrade."
        )
    return version


def migrate(connection: sa.Connection, target: str | None = None) -> None:
    """Apply the missing migrations up to `target`, inside the caller's transaction."""
    target = target or known_versions()[-1]
    if stored_version(connection) == target:
        return

    # Alembic is slow to import, and most starts have nothing for it to do.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(settings, target)
