import json
import time
import traceback

import numpy as np
import pytest
from llm_server import chat_server, completion

from cvelens.cli.engine_options import endpoint
from cvelens.domain.errors import CvelensError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.llm import Endpoint
from cvelens.models.batch import Batch
from cvelens.techniques.trace.llm_reranker import LlmReranker

KEY = "sk-opensesame1234"
INJECTION = Vulnerability("", 'SQL injection in the login form lets remote attackers read "any" table.')


def test_replies_keep_their_order_and_concurrency_is_bounded():
    def slow_echo(prompt):
        time.sleep(0.15 if prompt == "0" else 0.03)
        return completion(prompt)

    with chat_server(slow_echo) as server:
        prompts = [str(number) for number in range(9)]
        replies = Endpoint(f"{server.url}/", "tiny", "sesame", concurrency=3).ask("Echo.", prompts)
    assert [reply.text for reply in replies] == prompts
    assert 1 < server.most_at_once <= 3
    path, headers, body = server.requests[0]
    assert (path, headers["Authorization"], body["model"]) == (
        "/v1/chat/completions",
        "Bearer sesame",
        "tiny",
    )
    assert body["messages"][0] == {"role": "system", "content": "Echo."}


def test_passing_failures_are_tried_again():
    replies = iter([(429, b""), (503, b""), completion("at last")])
    with chat_server(lambda prompt: next(replies)) as server:
        assert Endpoint(server.url, "tiny", waits=(0, 0)).ask("", ["?"])[0].text == "at last"
    assert "Authorization" not in server.requests[0][1]


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        ((401, b""), "check CVELENS_LLM_KEY", 1),
        ((500, b""), "HTTP 500", 2),
        (
            (400, b'{"error": {"message": "The context is too long."}}'),
            "Bad Request: The context is too long",
            1,
        ),
        ((404, b'{"error": "no such model"}'), "no such model; check the model's name", 1),
        ((503, b"Loading\n\x1b[2Jthe model"), "Loading \ufffd.2Jthe model$", 2),
        ((200, b"<html>"), "not a chat completion", 1),
        ((200, b'{"choices": []}'), "not a chat completion", 1),
        ((200, b" " * (5 << 20)), "over 4 MiB", 1),
    ],
    ids=range(8),
)
def test_a_lasting_failure_names_its_cause(reply, message, tries):
    with chat_server(lambda prompt: reply) as server, pytest.raises(CvelensError, match=message):
        Endpoint(server.url, "tiny", waits=(0,)).ask("", ["?"])
    assert len(server.requests) == tries


def reasoning_model(request):
    """Refuses one setting at a time, as OpenAI's newer models do."""
    refusals = {
        "max_tokens": (400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        "temperature": (400, "Unsupported value: 'temperature' can only be 1."),
        "logprobs": (403, "Requests for logprobs are not allowed."),
    }
    for setting, (status, message) in refusals.items():
        if setting in request:
            return status, json.dumps({"error": {"message": message}}).encode()
    return None


def test_settings_that_a_newer_model_refuses_are_adapted_once():
    settings = {"temperature": 0, "max_tokens": 50, "logprobs": True}
    with chat_server(completion, reasoning_model) as server:
        newer = Endpoint(server.url, "newer")
        assert [reply.text for reply in newer.ask("", list("abcdef"), **settings)] == list("abcdef")
        server.requests.clear()
        newer.ask("", ["g"], **settings)
    [(_, _, request)] = server.requests
    assert request.keys() == {"model", "messages", "max_completion_tokens"}
    assert request["max_completion_tokens"] > 1000


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize(
    "echo", ["sk-opensesame1234", "'Bearer sk-opensesame1234'", "sk-op*****1234", "sk-opens..."]
)
def test_a_key_that_the_endpoint_repeats_is_not_shown(status, echo):
    reply = (
        status,
        json.dumps({"error": {"message": f"The key {echo} has expired." + " More." * 999}}).encode(),
    )
    with chat_server(lambda prompt: reply) as server, pytest.raises(CvelensError) as refusal:
        Endpoint(server.url, "tiny", KEY).ask("", ["?"])
    shown = "".join(traceback.format_exception(refusal.value))
    assert "[key]" in shown and "has expired" in shown and "sk-op" not in shown
    assert len(str(refusal.value)) < 600


def test_silence_times_out_and_the_other_prompts_are_not_sent():
    with (
        chat_server(lambda prompt: time.sleep(0.3) or completion("late")) as server,
        pytest.raises(CvelensError, match=r"no answer in 0\.1 s"),
    ):
        Endpoint(server.url, "tiny", timeout=0.1, waits=(), concurrency=1).ask("", ["?"] * 50)
    assert len(server.requests) < 5


@pytest.mark.parametrize(
    ("url", "key"), [("none", ""), ("http://me:secret@llm.invalid", ""), ("http://llm.invalid", "a\nsecret")]
)
def test_a_bad_address_or_key_is_refused_without_showing_it(url, key):
    with pytest.raises(CvelensError) as refusal:
        Endpoint(url, "tiny", key)
    assert "secret" not in str(refusal.value)


def test_an_address_alone_sends_nothing():
    assert endpoint(None, "http://llm.invalid") is None
    with pytest.raises(CvelensError, match="--llm-url"):
        endpoint("tiny", None)


@pytest.fixture
def reranked(models):
    """The engine's order, its pool, the order after an LLM's reply, and what the LLM was asked."""

    def run(reply, confined=True):
        engine, batch = models.techniques, Batch([INJECTION, Vulnerability("", cwe=("CWE-79",))])
        predicted = models.weaknesses.score(batch)
        first = engine.rank(batch, predicted)
        before = [engine.ids[column] for column in np.argsort(-first.scores[0], kind="stable")]
        pool = before[: first.pooled[0].sum()]
        with chat_server(lambda prompt: completion(reply(before, pool))) as server:
            reranker = LlmReranker(engine, models.knowledge, Endpoint(server.url, "tiny"), confined)
            scores = reranker.rank(batch, predicted).scores
        [(_, _, body)] = server.requests
        assert (scores[1] == first.scores[1]).all()
        after = [engine.ids[column] for column in np.argsort(-scores[0], kind="stable")]
        return before, pool, after, json.loads(body["messages"][1]["content"])

    return run


def test_an_id_outside_the_pool_never_reaches_the_result(reranked):
    before, pool, after, asked = reranked(
        lambda before, pool: f'["{before[-1]}", "T9999", "{pool[-1]}.001", "{pool[2]}", "{pool[-1]}"]'
    )
    assert after[:3] == [pool[-1], pool[2], pool[0]]
    assert after[len(pool) :] == before[len(pool) :]
    assert (set(asked["candidates"]), asked["description"]) == (set(pool), INJECTION.description)


def test_a_reply_without_ids_leaves_the_order(reranked):
    before, _, after, _ = reranked(lambda before, pool: f"<think>{pool[3]}?</think>I cannot say.")
    assert after == before


def test_unconfined_it_may_name_any_technique(reranked):
    before, _, after, asked = reranked(lambda before, pool: before[-1], confined=False)
    assert after[0] == before[-1]
    assert "candidates" not in asked
