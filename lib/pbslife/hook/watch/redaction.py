"""Keeps the values of a job's variables and arguments out of events, though a hook's messages quote them.

It does not use `re`, which can take 50 ms to import after each restart of PBS's Python.
"""

from pbslife.hook.attributes import SECRETS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

HIDDEN = "[hidden]"

_ARGUMENTS = [name for name in SECRETS if name != "Variable_List"]
_OPEN, _CLOSE = "<jsdl-hpcpa:Argument>", "</jsdl-hpcpa:Argument>"
_ENTITIES = (("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&apos;", "'"), ("&amp;", "&"))
_TO_SPACES = {code: " " for code in range(128) if not chr(code).isalnum()}
_SHORTEST_VALUE, _SHORTEST_PART = 4, 6
_MOST_STEPS = 4_000_000
"""The secrets' length times that of the words to look for. So many take a few milliseconds."""
_WAYS_TO_OTHERS = (b".jobs(", b".job(", b".resvs(", b".resv(", b"resv_list")
_MARK = "\0"
_SET_BY_SERVER = ("PBS_O_QUEUE", "PBS_O_HOST")


def secrets_in(values: "Mapping[str, object]") -> "list[str]":
    """The values of the variables, and the arguments, among a job's or reservation's attributes."""
    variables = values.get("Variable_List")
    named = variables.items() if isinstance(variables, dict) else ()
    found = [str(value) for name, value in named if name not in _SET_BY_SERVER]
    for name in _ARGUMENTS:
        text = str(values.get(name) or "")
        for entity, character in _ENTITIES:
            text = text.replace(entity, character)
        found += text.replace(_CLOSE, "").split(_OPEN)
    return found


def can_read_other_jobs(sources: "Iterable[bytes]") -> bool:
    """Whether this code may quote a secret of a job or reservation other than its event's."""
    text = b"\n".join(sources)
    return any(name.encode() in text for name in SECRETS) and any(way in text for way in _WAYS_TO_OTHERS)


def redacted(message: str, secrets: "list[str]", public: str, is_all_known: bool = True) -> str:
    """Hide each secret, and each word that can have come from one, unless it is in the `public` text too.

    Hiding words, and not only whole values, covers a value that the hook has split, cut, quoted or folded.
    Any word can have come from a secret that is not known, or if there is too much to search quickly.
    """
    public, hidden_text = public.lower(), "\n".join(secrets)
    message = message.replace(_MARK, " ")
    for secret in sorted((one for one in secrets if one in message), key=len, reverse=True):
        if len(secret) >= _SHORTEST_VALUE and secret.lower() not in public:
            message = message.replace(secret, _MARK)
    words = message.translate(_TO_SPACES).split(" ")
    suspects = {word for word in {word.lower() for word in words} if word not in public}
    if suspects and is_all_known and len(hidden_text) * sum(map(len, suspects)) <= _MOST_STEPS:
        suspects = _from_secrets(suspects, hidden_text.lower())
    pieces, start = [], 0
    for word in words:
        end = start + len(word)
        pieces += [_MARK if word.lower() in suspects else word, message[end : end + 1]]
        start = end + 1
    hidden = "".join(pieces)
    while _MARK + " " + _MARK in hidden:
        hidden = hidden.replace(_MARK + " " + _MARK, _MARK)
    return hidden.replace(_MARK, HIDDEN)


def _from_secrets(words: "set[str]", text: str) -> "set[str]":
    whole = set(text.translate(_TO_SPACES).split())

    def has_part(word: str) -> bool:
        return any(word[at : at + _SHORTEST_PART] in text for at in range(len(word) - _SHORTEST_PART + 1))

    return {word for word in words if word in whole or has_part(word)}


def stand_ins(values: "Mapping[str, object]", known: "Iterable[str]") -> "dict[str, str]":
    """Harmless text of the same form, for each secret attribute that is set. `known` values stay."""
    found = {name: _OPEN + "hidden" + _CLOSE for name in _ARGUMENTS if values.get(name)}
    if "executable" in found:
        found["executable"] = stand_in(str(values["executable"]), ())
    variables = values.get("Variable_List")
    if isinstance(variables, dict):
        # What is no name is the rest of a value, which PBS has cut at a comma.
        names = (name for name in variables if str(name).isidentifier())
        found["Variable_List"] = ",".join(f"{name}={stand_in(str(variables[name]), known)}" for name in names)
    return found


def with_stand_ins(texts: "dict[str, str]", secrets: "list[str]", public: str) -> "dict[str, str]":
    """As `redacted`, for attributes that must keep their form. Short words, like those of 01:00:00, stay."""
    public, joined = public.lower(), "\n".join(texts.values())
    pieces = [one for one in secrets if one in joined]
    words = joined.translate(_TO_SPACES).split()
    suspects = {word.lower() for word in words if len(word) >= _SHORTEST_PART and word.lower() not in public}
    hidden_text = "\n".join(secrets).lower()
    if suspects and len(hidden_text) * sum(map(len, suspects)) <= _MOST_STEPS:
        suspects = _from_secrets(suspects, hidden_text)
    pieces += [word for word in words if word.lower() in suspects]
    for piece in sorted(set(pieces), key=len, reverse=True):
        if len(piece) >= _SHORTEST_PART and piece.lower() not in public:
            texts = {name: text.replace(piece, stand_in(piece, ())) for name, text in texts.items()}
    return texts


def stand_in(value: str, known: "Iterable[str]") -> str:
    if not value or value in known:
        return value
    if value.lstrip("-").replace(".", "", 1).isdigit():
        return "1.5" if "." in value else "1"
    return "/hidden" if value.startswith("/") else "hidden"
