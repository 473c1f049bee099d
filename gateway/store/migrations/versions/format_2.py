"""Format 2 adds cover, budgets, time zones, people's actions and what alerts remember, and has
another detector's checkpoints. Blocks of scores stay as they are: their size tells their kind.
"""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision, down_revision = "2", None


def upgrade() -> None:
    op.create_table("cover", *_key("site", "node"), Column("channels", Text))
    op.create_table("budgets", *_key("site"), Column("budget", Double))
    op.create_table(
        "alert_marks", *_key("site", "destination", "subject"), Column("time", BigInteger)
    )
    op.create_table(
        "actions",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("site", Text, nullable=False),
        Column("time", BigInteger),
        *(Column(name, Text) for name in ("incident", "who", "change")),
        sqlite_autoincrement=True,
    )
    op.add_column("sites", Column("timezone", Text))
    op.add_column("deliveries", Column("kind", Text))
    # The waiting reports stay. A site that finds no state takes over the open incidents.
    op.execute("UPDATE checkpoints SET state = NULL")


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]
