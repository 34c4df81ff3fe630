"""Feedback, and the erasure of users."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    clock = op.create_table(
        "penchant_clock",
        sa.Column("store", sa.Text, primary_key=True),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(clock, [{"store": secrets.token_hex(16), "stamp": 0}])
    op.create_table(
        "penchant_feedback",
        sa.Column("stamp", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("user_id", "item_id")),
        *(sa.Column(name, sa.Double) for name in ("rating", "count")),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    op.create_index("penchant_feedback_by_user", "penchant_feedback", ["user_id", "stamp"])
    for table in ("penchant_receipts", "penchant_erasures"):
        op.create_table(
            table, sa.Column("digest", sa.Text, primary_key=True), sa.Column("stamp", sa.BigInteger, nullable=False)
        )
