"""Format 2 adds cover, budgets and what alerts remember, and has another detector's checkpoints."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision, down_revision = "2", None


def upgrade() -> None:
    op.create_table("cover", *_key("site", "node"), Column("channels", Text))
    op.create_table("budgets", *_key("site"), Column("budget", Double))
    op.create_table(
        "alert_marks", *_key("site", "destination", "subject"), Column("time", BigInteger)
    )
    # The waiting reports stay. A site that finds no state takes over the open incidents.
    op.execute("UPDATE checkpoints SET state = NULL")


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]
