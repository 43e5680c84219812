"""Prints the answers of `pbslife why` for a terminal."""

from collections.abc import Iterable

from pbslife.history.queries.model import Answer
from pbslife.outputs.listing import printable
from pbslife.outputs.words import counted

ABOUT_USE = ("use", "charge", "advice")


def write_answers(answers: Iterable[Answer]) -> None:
    """Each job, and each remark about none, begins a paragraph."""
    for place, answer in enumerate(answers):
        is_heading = answer["cause"] == "state" or answer["id"] is None
        if is_heading and place:
            print()
        print(printable(f"{'' if is_heading else '  '}{_subjobs(answer)}{answer['text']}"))
        if answer["next_step"]:
            print(printable(f"{'  ' if is_heading else '    '}Next: {answer['next_step']}"))


def _subjobs(answer: Answer) -> str:
    count, indices = answer["subjobs"], answer["indices"]
    if count is None:
        return ""
    examples = ", ".join(map(str, indices)) + (", ..." if count > len(indices) else "")
    return counted(count, "subjob") + (f" [{examples}]: " if indices else ": ")
