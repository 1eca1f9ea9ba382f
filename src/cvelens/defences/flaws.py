"""Kinds of flaw: groups of CWE entries against which the same defences work."""

from enum import StrEnum
from typing import NamedTuple

from cvelens.knowledge import Knowledge


class Flaw(StrEnum):
    SQL = "sql"
    QUERY = "query"
    COMMAND = "command"
    EXPRESSION = "expression"
    CODE = "code"
    PROMPT = "prompt"
    DESERIALISATION = "deserialisation"
    POLLUTION = "pollution"
    XSS = "xss"
    CSRF = "csrf"
    REDIRECT = "redirect"
    FRAMING = "framing"
    SMUGGLING = "smuggling"
    SSRF = "ssrf"
    XXE = "xxe"
    TRAVERSAL = "traversal"
    UPLOAD = "upload"
    MEMORY = "memory"
    OVER_READ = "over_read"
    CRASH = "crash"
    EXHAUSTION = "exhaustion"
    RACE = "race"
    AUTHENTICATION = "authentication"
    AUTHORISATION = "authorisation"
    REPLAY = "replay"
    SESSION = "session"
    FIXED_SECRET = "fixed_secret"
    GUESSING = "guessing"
    STORED_SECRET = "stored_secret"
    PERMISSIONS = "permissions"
    SEARCH_PATH = "search_path"
    CLEARTEXT = "cleartext"
    CRYPTOGRAPHY = "cryptography"
    CERTIFICATE = "certificate"
    SIGNATURE = "signature"
    SIDE_CHANNEL = "side_channel"
    MALICIOUS = "malicious"


class _Group(NamedTuple):
    cwes: tuple[int, ...]
    """Each stands for its descendants too, unless a nearer entry is listed."""
    correction: str
    """What the product's maintainer should change."""


_GROUPS = {
    Flaw.SQL: _Group((89,), "Use parameterised queries or prepared statements, so that input stays data"),
    Flaw.QUERY: _Group((943,), "Build the query with a parameterised interface, or escape each value"),
    Flaw.COMMAND: _Group((77,), "Call a library, or pass arguments as a list with no shell between"),
    Flaw.EXPRESSION: _Group((917, 1336), "Give input to templates and expressions as data, never as source"),
    Flaw.CODE: _Group((94, 98, 470), "Do not evaluate or load code that input can choose or change"),
    Flaw.PROMPT: _Group(
        (1426, 1427), "Treat a model's output as untrusted, and check each action it asks for"
    ),
    Flaw.DESERIALISATION: _Group((502,), "Use a data-only format, or allow only the expected classes"),
    Flaw.POLLUTION: _Group((1321,), "Refuse the keys __proto__, constructor and prototype, or use a Map"),
    Flaw.XSS: _Group((79,), "Encode output for its context, and sanitise any HTML that must stay"),
    Flaw.CSRF: _Group((352, 1385), "Require an unpredictable token or the right Origin for each change"),
    Flaw.REDIRECT: _Group((601,), "Redirect only to relative paths or to a list of approved URLs"),
    Flaw.FRAMING: _Group((1021,), "Forbid framing with the frame-ancestors directive"),
    Flaw.SMUGGLING: _Group((113, 444), "Parse HTTP strictly, and reject ambiguous lengths and line breaks"),
    Flaw.SSRF: _Group((918,), "Allow only known destinations, checked after DNS and after each redirect"),
    Flaw.XXE: _Group((611,), "Turn off DTDs and external entities in the XML parser"),
    Flaw.TRAVERSAL: _Group((22, 73, 552), "Resolve the canonical path, and refuse one outside the directory"),
    Flaw.UPLOAD: _Group((434,), "Allow only known file types, and store them outside the web root"),
    Flaw.MEMORY: _Group(
        (119, 131, 134, 129, 190, 191, 193, 415, 416, 763, 843),
        "Check each size, index and lifetime before memory is used, or use a memory-safe type",
    ),
    Flaw.OVER_READ: _Group((125, 126, 127, 908), "Check each length against the buffer, and initialise it"),
    Flaw.CRASH: _Group((248, 369, 476, 617), "Check the value first, and handle the error without stopping"),
    Flaw.EXHAUSTION: _Group(
        (400, 401, 404, 405, 776, 834),
        "Limit the size, depth and time that one input can take, and release it",
    ),
    Flaw.RACE: _Group((362, 662), "Make the check and the use one atomic step, or hold a lock across both"),
    Flaw.AUTHENTICATION: _Group((287, 420), "Authenticate every path to the function in one central place"),
    Flaw.AUTHORISATION: _Group((285,), "Check on the server that the user may act on this object"),
    Flaw.REPLAY: _Group((294, 323), "Use each nonce or counter once, and refuse a message that repeats one"),
    Flaw.SESSION: _Group((384, 613), "Issue a new session at login, and end it at logout or when idle"),
    Flaw.FIXED_SECRET: _Group((798, 1392), "Remove the built-in secret, and make a unique one at first use"),
    Flaw.GUESSING: _Group((307, 521), "Slow down and lock out repeated attempts, and refuse weak passwords"),
    Flaw.STORED_SECRET: _Group(
        (312, 522, 532, 922), "Keep secrets out of logs and readable files; hash or encrypt what is stored"
    ),
    Flaw.PERMISSIONS: _Group(
        (59, 377, 378, 379, 732),
        "Create files with the least permissions, and follow no link that users control",
    ),
    Flaw.SEARCH_PATH: _Group((426, 427, 428), "Load programs and libraries by a full, quoted path"),
    Flaw.CLEARTEXT: _Group((311, 319, 523), "Encrypt the channel with TLS, with no fallback to clear text"),
    Flaw.CRYPTOGRAPHY: _Group(
        (326, 327, 330, 757), "Use a current algorithm and a secure random generator from a vetted library"
    ),
    Flaw.CERTIFICATE: _Group((295,), "Verify the certificate's chain and host name, and stop on failure"),
    Flaw.SIGNATURE: _Group((347, 354, 494), "Verify a signature or MAC over all of the data before use"),
    Flaw.SIDE_CHANNEL: _Group(
        (203, 385, 1037, 1303, 1342, 1420), "Let no timing, cache state or response depend on a secret"
    ),
    Flaw.MALICIOUS: _Group((506,), "Remove the code, and find out how it entered the source or the build"),
}
_BY_CWE = {f"CWE-{number}": flaw for flaw, group in _GROUPS.items() for number in group.cwes}


def flaw_of(cwe: str, knowledge: Knowledge) -> Flaw | None:
    """The kind of the entry or of its nearest ancestor. None for one that says too little, such as CWE-20."""
    return next((_BY_CWE[entry] for entry in (cwe, *knowledge.ancestors(cwe)) if entry in _BY_CWE), None)


def correction(flaw: Flaw) -> str:
    """One sentence on how a maintainer removes this kind of flaw."""
    return _GROUPS[flaw].correction
