"""Brings a database up to date with Alembic."""

from pathlib import Path

import sqlalchemy as sa

from context.errors import Refusal

_SCRIPTS = Path(__file__).parent / "migrations"


def known_versions() -> list[str]:
    """Migration ids, oldest first. Each script's name starts with its id."""
    return sorted(script.name[:4] for script in (_SCRIPTS / "versions").glob("[0-9]*.py"))


def migrate(connection: sa.Connection, target: str | None = None) -> None:
    """Apply what is missing, inside the caller's transaction."""
    known = known_versions()
    current = None
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise Refusal(f"This data is from a newer Kithbot (format {current}). Upgrade Kithbot.")

    # Alembic is slow to import, and most starts have nothing for it to do.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(settings, target or known[-1])
