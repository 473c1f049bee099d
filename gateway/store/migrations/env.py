"""Alembic runs this file for each of its commands."""

from alembic import context

if hasattr(context, "config"):  # which it lacks when this file is merely imported
    context.configure(connection=context.config.attributes["connection"])
    context.run_migrations()
