"""Experiments, with their exposures and conversions."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "penchant_experiments",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("shares", sa.Text, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "penchant_exposures",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("user_id", "experiment")),
        sa.Column("arm", sa.Text, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "penchant_conversions",
        sa.Column("stamp", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("user_id", "experiment")),
        sa.Column("value", sa.Double),
    )
    op.create_index("penchant_conversions_by_user", "penchant_conversions", ["user_id", "stamp"])
