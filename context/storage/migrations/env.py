"""Alembic's entry point. The connection comes from `context.storage.migrate`."""

from alembic import context as alembic

alembic.configure(connection=alembic.config.attributes["connection"], transactional_ddl=True)
with alembic.begin_transaction():
    alembic.run_migrations()
