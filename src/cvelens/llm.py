"""A client for OpenAI-compatible chat endpoints, with timeouts, retries and bounded concurrency."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec

from cvelens import network
from cvelens.domain.errors import CvelensError
from cvelens.network import RequestError, UnreachableError
from cvelens.text.display import one_line

if TYPE_CHECKING:
    import httpx

_ADDRESS = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?")
_MAX_REPLY_BYTES = 1 << 22
_MAX_MESSAGE_CHARS = 500
_ADVICE = {401: "; check CVELENS_LLM_KEY", 404: "; check the model's name, and that the address ends in /v1"}

# OpenAI's reasoning models refuse these settings, with an error that names them.
_REFUSABLE_SETTINGS = ("max_tokens", "temperature", "logprobs")
_REFUSAL_STATUSES = (400, 403, 422)
_REFUSAL = re.compile(r"unsupported|not support|not allowed", re.IGNORECASE)
# Their `max_completion_tokens` counts the hidden reasoning too, which would leave no room for the answer.
_REASONING_TOKENS = 4000
# A word that has this many characters of the key in a row is taken for a copy of it.
_KEY_FRAGMENT_CHARS = 8


class _Message(msgspec.Struct):
    content: str | None = None


class Token(msgspec.Struct):
    token: str
    logprob: float


class _Logprobs(msgspec.Struct):
    content: list[Token] | None = None


class Reply(msgspec.Struct):
    message: _Message
    logprobs: _Logprobs | None = None

    @property
    def text(self) -> str:
        return self.message.content or ""

    @property
    def tokens(self) -> list[Token]:
        """Empty unless they were asked for, and the server gives them."""
        return (self.logprobs and self.logprobs.content) or []


class _Completion(msgspec.Struct):
    choices: Annotated[list[Reply], msgspec.Meta(min_length=1)]


class _ErrorDetail(msgspec.Struct):
    message: str


class _ErrorReply(msgspec.Struct):
    """OpenAI nests its message in `error`. Other servers give it in one of these fields as plain text."""

    error: _ErrorDetail | str = ""
    message: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Endpoint:
    """`url` is the part before `/chat/completions`. A failed request is tried again after each of `waits`."""

    url: str
    model: str
    key: str = field(default="", repr=False)
    timeout: float = 120
    waits: tuple[float, ...] = (1, 4, 16)
    concurrency: int = 4
    _refused_settings: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Neither is repeated in the message, as either could hold a secret.
        if not _ADDRESS.fullmatch(self.url):
            raise CvelensError("the LLM's address must be http(s)://HOST/PATH, with no password or query")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise CvelensError("the LLM's key holds a space or a character outside ASCII")

    def ask(self, instruction: str, prompts: Sequence[str], **settings: object) -> list[Reply]:
        """One reply for each prompt, in order. The first lasting failure ends the whole call.

        `settings` are further fields of the request, such as `temperature`. One that the model refuses is
        left out from then on, or sent under its newer name.
        """
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            with (
                network.open_client(self.timeout, headers) as http,
                ThreadPoolExecutor(self.concurrency) as pool,
            ):
                return list(pool.map(partial(self._ask_one, http, instruction, settings), prompts))
        except RequestError as error:
            advice = _ADVICE.get(error.status or 0, "")
            if isinstance(error, UnreachableError):
                advice = "; start the server, or check the address"
            # Not chained: a traceback would show the first error's text, with any key that it holds.
            raise CvelensError(f"{self.url}: {self._safe_to_show(str(error))}{advice}") from None

    def _ask_one(
        self, http: httpx.Client, instruction: str, settings: dict[str, object], prompt: str
    ) -> Reply:
        messages = [{"role": "system", "content": instruction}, {"role": "user", "content": prompt}]
        while True:
            sent = self._accepted(settings)
            body = msgspec.json.encode({"model": self.model, "messages": messages, **sent})
            try:
                return network.with_retries(partial(self._post, http, body), self.waits)
            except RequestError as error:
                refused = _refused_settings(error) & sent.keys()
                if not refused:
                    raise
                self._refused_settings.update(refused)

    def _accepted(self, settings: dict[str, object]) -> dict[str, object]:
        """The settings without those that this model has refused, and with the successor of `max_tokens`."""
        accepted = {name: value for name, value in settings.items() if name not in self._refused_settings}
        limit = settings.get("max_tokens")
        if isinstance(limit, int) and "max_tokens" not in accepted:
            accepted["max_completion_tokens"] = limit + _REASONING_TOKENS
        return accepted

    def _post(self, http: httpx.Client, body: bytes) -> Reply:
        address = f"{self.url.rstrip('/')}/chat/completions"
        with network.as_request_error(self.timeout), http.stream("POST", address, content=body) as response:
            content = network.read_body(response, _MAX_REPLY_BYTES, self.timeout)
        if response.status_code != 200:
            reason = ": ".join(filter(None, (response.reason_phrase, _error_message(content))))
            raise network.status_error(response, reason)
        try:
            return msgspec.json.decode(content, type=_Completion).choices[0]
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RequestError(f"the reply is not a chat completion: {_error_message(content)}") from error

    def _safe_to_show(self, message: str) -> str:
        """An endpoint's message on one short line, without the key, which some repeat whole or masked."""
        last_start = max(len(self.key) - _KEY_FRAGMENT_CHARS, 0)
        fragments = {self.key[start : start + _KEY_FRAGMENT_CHARS] for start in range(last_start + 1)}

        def holds_key(word: str) -> bool:
            return bool(self.key) and ("***" in word or any(fragment in word for fragment in fragments))

        words = message.split(maxsplit=_MAX_MESSAGE_CHARS)[:_MAX_MESSAGE_CHARS]
        line = one_line(" ".join("[key]" if holds_key(word) else word for word in words))
        return line if len(line) <= _MAX_MESSAGE_CHARS else line[:_MAX_MESSAGE_CHARS] + "…"


def _error_message(body: bytes) -> str:
    """What an endpoint says went wrong: the message in its JSON, or else the whole body."""
    text = body.decode(errors="replace").strip()
    try:
        reply = msgspec.json.decode(text, type=_ErrorReply)
    except msgspec.DecodeError, RecursionError:
        return text
    if isinstance(reply.error, _ErrorDetail):
        return reply.error.message
    return reply.message or reply.error or reply.detail or text


def _refused_settings(error: RequestError) -> set[str]:
    """The settings that an error says the model does not take."""
    if error.status not in _REFUSAL_STATUSES or not _REFUSAL.search(str(error)):
        return set()
    return {name for name in _REFUSABLE_SETTINGS if name in str(error)}
