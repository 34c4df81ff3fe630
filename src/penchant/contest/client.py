"""A contest on another machine, with those methods of `Contest` that teams may call."""

from typing import Any, Self

import httpx2

from penchant.contest.standings import Facts
from penchant.errors import PenchantError

_PATIENCE = httpx2.Timeout(600, connect=10)


class RemoteContest:
    def __init__(self, address: str) -> None:
        self._address = address.rstrip("/")
        self._client = httpx2.Client(timeout=_PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._client.close()

    def board(self) -> Facts:
        return self._ask("GET", "board", "board")

    def register(self, name: str, invitation: str | None = None) -> Facts:
        return self._ask("POST", "teams", "token", json={"name": name, "invitation": invitation})

    def submit(self, token: str, content: bytes, name: str = "the submission") -> Facts:
        if not (token.isascii() and token.strip().isalnum()):
            raise PenchantError("That is not a token. Give the one that you got on registering.")
        headers = {"Authorization": f"Bearer {token.strip()}"}
        self._ask("GET", "turn", "most_bytes", headers=headers, params={"name": name, "size": len(content)})
        return self._ask("POST", "submissions", "quiz", headers=headers, params={"name": name}, content=content)

    def merge(self, token: str, other_token: str, name: str | None = None) -> Facts:
        return self._ask("POST", "merges", "team", json={"token": token, "other_token": other_token, "name": name})

    def _ask(self, method: str, route: str, expected: str, **request: Any) -> Facts:
        try:
            response = self._client.request(method, f"{self._address}/v1/{route}", **request)
            answer = response.json()
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise PenchantError(f"Cannot reach {self._address}: {str(error).rstrip('.') or 'no answer'}.") from error
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            if response.is_success and expected in answer:
                return answer
            if "detail" in answer and response.status_code != httpx2.codes.NOT_FOUND:
                raise PenchantError(str(answer["detail"]))
        raise PenchantError(f"No contest answers at {self._address}. Give the address of its first page.")
