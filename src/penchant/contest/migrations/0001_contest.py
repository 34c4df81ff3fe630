"""The contest, its teams and their submissions."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "contest",
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("rules", "setup")),
        sa.Column("closed_at", sa.Double),
    )
    op.create_table(
        "teams",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False, unique=True) for name in ("likeness", "token_digest")),
        sa.Column("merged_into", sa.Integer, sa.ForeignKey("teams.id")),
    )
    op.create_table(
        "invitations",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("code_digest", sa.Text, nullable=False, unique=True),
        sa.Column("team", sa.Integer, sa.ForeignKey("teams.id")),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("team", sa.Integer, sa.ForeignKey("teams.id"), nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("time", "quiz", "test")),
    )
