"""The store's tables as they stand. A change here needs a revision in `migrations`.

A stamp is microseconds since 1970, made to rise with every write. It orders rows, and tells what a model has absorbed.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

clock = sa.Table(
    "penchant_clock",
    metadata,
    sa.Column("store", sa.Text, primary_key=True),
    sa.Column("stamp", sa.BigInteger, nullable=False),
)
feedback = sa.Table(
    "penchant_feedback",
    metadata,
    sa.Column("stamp", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("item_id", sa.Text, nullable=False),
    sa.Column("rating", sa.Double),
    sa.Column("count", sa.Double),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Index("penchant_feedback_by_user", "user_id", "stamp"),
)
# Digests of the ids that senders gave their events. They outlive an erasure, so that a late retry brings nothing back.
receipts = sa.Table(
    "penchant_receipts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("stamp", sa.BigInteger, nullable=False),
)
erasures = sa.Table(
    "penchant_erasures",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("stamp", sa.BigInteger, nullable=False),
)
experiments = sa.Table(
    "penchant_experiments",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("shares", sa.Text, nullable=False),
    sa.Column("stamp", sa.BigInteger, nullable=False),
)
exposures = sa.Table(
    "penchant_exposures",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("arm", sa.Text, nullable=False),
    sa.Column("stamp", sa.BigInteger, nullable=False),
)
conversions = sa.Table(
    "penchant_conversions",
    metadata,
    sa.Column("stamp", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("user_id", sa.Text, nullable=False),
    sa.Column("experiment", sa.Text, nullable=False),
    sa.Column("value", sa.Double),
    sa.Index("penchant_conversions_by_user", "user_id", "stamp"),
)
