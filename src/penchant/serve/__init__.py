"""The recommendation server: its HTTP API and page, the feedback store, and experiments."""

from penchant.errors import require_extra


def require_server() -> None:
    require_extra("serve", "Serving", "fastapi", "uvicorn", "sqlalchemy", "alembic", "jinja2", "prometheus_client")


def require_store() -> None:
    require_extra("serve", "Reading a server's store", "sqlalchemy", "alembic")
