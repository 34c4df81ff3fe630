"""A prediction contest on your own ratings, run as the Netflix Prize was."""

from penchant.errors import require_extra


def require_contest() -> None:
    require_extra("serve", "A contest", "fastapi", "uvicorn", "sqlalchemy", "alembic", "jinja2", "httpx2")
