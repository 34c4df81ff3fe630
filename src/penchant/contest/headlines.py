"""A contest's news in sentences, the same on its pages and in a terminal."""

from penchant.contest.rules import spoken
from penchant.contest.standings import Facts


def headline(board: Facts) -> str:
    digits = board["decimals"]
    if board["status"] == "open":
        return f"Open until {spoken(board['closes'])}." if board["closes"] else "Open, with no deadline."
    if board["status"] == "last call":
        opener = board["last_call"]
        return (
            f"Last call: {opener['team']} reached {opener['quiz']:.{digits}f}, an improvement of "
            f"{opener['improvement']:.2%}. The contest closes at {spoken(board['closes'])}."
        )
    if not (winner := board["winner"]):
        return "The contest closed with no submissions."
    return (
        f"{winner['team']} wins{' the grand prize' if winner['grand_prize'] else ''}, with a test RMSE of "
        f"{winner['test']:.{digits}f}, an improvement of {winner['test_improvement']:.2%}."
        + (" The best scores were equal, so the earlier submission won." if winner["tied"] else "")
        + (" On the test set, that misses the grand prize." if board["last_call"] and not winner["grand_prize"] else "")
    )
