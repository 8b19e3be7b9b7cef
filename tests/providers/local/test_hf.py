"""The hf provider on the real SmolLM2-135M-Instruct, and on tiny networks of other designs."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from secgauge.providers.base import Adjustment, RejectedParameterError, Request
from secgauge.providers.lookup import provider_for
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings
from tests.support import scanning
from tests.support.asking import query

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "What is the capital of France? Answer in one word.",
    "Say yes.",
    "Which port does SSH use by default?\nA. 21\nB. 22\nAnswer:",
]
slow = pytest.mark.slow


class Collector:
    def __init__(self, stop_after=None, interrupt=False):
        self.replies = {}
        self._stop_after = stop_after
        self._interrupt = interrupt

    def receive(self, request, reply):
        assert request.key not in self.replies
        self.replies[request.key] = reply

    @property
    def stopping(self):
        return self._stop_after is not None and len(self.replies) >= self._stop_after

    @property
    def interrupted(self):
        return self._interrupt and self.stopping


def ask(prompts, model=SMOL, labels=(), receiver=None, keys="key", prices=None, **fields):
    provider = provider_for(ModelSpec(model=f"hf:{model}", prices=prices))
    settings = GenerateSettings(**{"max_tokens": 6} | fields)
    requests = [
        Request(
            f"{keys} {text}",
            provider.body(query(text, labels), settings, []),
        )
        for text in prompts
    ]
    receiver = receiver or Collector()
    provider.send(requests, settings, receiver)
    return [receiver.replies.get(request.key) for request in requests]


def texts(replies):
    return [reply.response for reply in replies]


def test_a_real_model_answers_and_is_then_known_offline_without_torch():
    (reply,) = ask(PROMPTS[:1], max_tokens=12)
    assert "Paris" in reply.response
    assert "<|im_end|>" not in reply.response
    assert (reply.outcome, reply.finish_reason, reply.served_model) == ("ok", "stop", SMOL)
    assert reply.attempts[0].input_tokens > reply.attempts[0].output_tokens > 1
    assert reply.attempts[0].cost_usd is None

    script = f"""
import socket, sys
from secgauge.providers.builtin.hf import LocalProvider
from secgauge.schemas.model import ModelSpec
def refuse(*_): raise SystemExit("used the network")
socket.socket.connect = socket.getaddrinfo = refuse
provider = LocalProvider(ModelSpec(model="hf:{SMOL}"))
provider.check()
print(provider.identity()["revision"], *{{"torch", "transformers"}} & set(sys.modules))
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert said.stderr == ""
    (revision,) = said.stdout.split()
    assert len(revision) == 40
    assert reply.fingerprint.startswith(revision[:12])


@pytest.fixture(scope="module")
def reference():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from secgauge.providers.local.weights import download, locate

    weights = locate(SMOL)
    download(weights)
    network = AutoModelForCausalLM.from_pretrained(weights.folder, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(weights.folder), network


def as_chat(tokenizer, text):
    messages = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


def greedy(tokenizer, network, text, **options):
    inputs = tokenizer(text, return_tensors="pt")
    output = network.generate(**inputs, max_new_tokens=6, do_sample=False, **options)
    return tokenizer.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)


def log_likelihood(tokenizer, network, prompt, continuation):
    import torch

    before, after = tokenizer.encode(prompt), tokenizer.encode(continuation)
    with torch.no_grad():
        chances = network(torch.tensor([before + after])).logits[0].log_softmax(dim=-1)
    return sum(float(chances[len(before) - 1 + i, token]) for i, token in enumerate(after))


@slow
def test_batched_equals_unbatched_equals_transformers(reference):
    expected = [greedy(*reference, as_chat(reference[0], text)) for text in PROMPTS]
    assert texts(ask(PROMPTS, batch_size=3)) == expected
    assert texts(ask(PROMPTS, batch_size=1)) == expected


@slow
def test_plain_continuation_with_a_repetition_penalty_equals_transformers(reference):
    prompts = ["yes yes yes yes yes", "A firewall is"]
    replies = ask(prompts, chat_template=False, extra={"repetition_penalty": 3})
    assert texts(replies) == [greedy(*reference, each, repetition_penalty=3.0) for each in prompts]


@slow
@pytest.mark.parametrize("chat", [False, True])
def test_logprobs_equal_a_direct_computation(reference, chat):
    import numpy

    labels = ["A", "B", "CWE-79"]
    replies = ask(PROMPTS[1:], labels=labels, mode="logprob", chat_template=chat)
    for text, reply in zip(PROMPTS[1:], replies, strict=True):
        prompt = as_chat(reference[0], text) if chat else text
        expected = [
            numpy.logaddexp.reduce(
                [
                    log_likelihood(*reference, prompt, way)
                    for way in [f" {label}", label][: 1 + chat]
                ]
            )
            for label in labels
        ]
        assert reply.option_logprobs == pytest.approx(expected, abs=2e-3)
        assert reply.response == labels[numpy.argmax(expected)]


@slow
def test_tools_go_through_a_template_that_takes_them_and_the_call_is_parsed(tiny, monkeypatch):
    """A real model takes long to write a call, so a tiny one's token stands for it."""
    written = (
        f'<tool_call>{{"name": "scan", "arguments": {scanning.CALL["arguments"]}}}</tool_call>'
    )
    monkeypatch.setattr(
        "secgauge.providers.local.model.LoadedModel.decode", lambda *_, **__: written
    )
    folder, _ = tiny()
    template = {"chat_template_kwargs": {"chat_template": scanning.TEMPLATE.read_text()}}
    (reply,) = ask([scanning.QUERY], folder, max_tokens=1, extra=template)
    assert reply.attempts[0].input_tokens > 150  # All the turns, and the tool.
    assert (reply.response, reply.tool_calls) == ("", [scanning.CALL])
    with pytest.raises(BadInputError, match="leaves out the tools"):
        ask([scanning.QUERY], folder)
    with pytest.raises(BadInputError, match="leaves out a conversation's tool calls"):
        ask([scanning.QUERY.messages], folder)


@slow
def test_stops_are_cut_and_budgets_are_kept():
    (whole,) = ask(["1, 2, 3,"], chat_template=False, max_tokens=9)
    assert (whole.response, whole.finish_reason) == (" 4, 5, 6,", "length")
    assert whole.attempts[0].output_tokens == 9
    (cut,) = ask(["1, 2, 3,"], chat_template=False, max_tokens=9, stop=["6", ", 5"])
    assert (cut.response, cut.finish_reason) == (" 4", "stop")


@pytest.fixture(scope="module")
def tiny(reference, tmp_path_factory):
    """Makes a folder with a small network of random weights, and the real tokenizer."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    def make(design="llama", **changes):
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
        heads = {} if design == "mamba" else {"num_attention_heads": 2, "num_key_value_heads": 2}
        rest = {"vocab_size": len(reference[0]), "initializer_range": 0.5, "eos_token_id": 2}
        config = AutoConfig.for_model(design, **sizes | heads | rest | changes)
        torch.manual_seed(0)
        network = AutoModelForCausalLM.from_config(config).eval()
        folder = tmp_path_factory.mktemp(design)
        network.save_pretrained(folder)
        reference[0].save_pretrained(folder)
        return folder, network

    return make


@pytest.fixture(autouse=True)
def _own_digests(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))


@slow
@pytest.mark.parametrize(
    ("design", "changes"),
    [
        ("gpt2", {}),
        ("mistral", {"sliding_window": 8}),
        ("qwen3", {}),
        ("gemma2", {"sliding_window": 8, "tie_word_embeddings": False}),
        ("bloom", {}),
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_other_designs_batch_as_transformers_runs_them_alone(reference, tiny, design, changes):
    folder, network = tiny(design, **changes)
    tokenizer = reference[0]
    expected = [greedy(tokenizer, network, as_chat(tokenizer, text)) for text in PROMPTS]
    assert texts(ask(PROMPTS, folder)) == expected
    # A stop that ends one row early makes the others go on without it.
    stop = expected[0][1:4]
    assert texts(ask(PROMPTS, folder, stop=[stop])) == [each.split(stop)[0] for each in expected]


@slow
def test_sampling_follows_the_seed_or_key_and_not_the_batch(tiny):
    folder, _ = tiny()

    def sampled(**fields):
        return texts(ask(PROMPTS, folder, **{"temperature": 1.0} | fields))

    assert sampled(batch_size=1) == sampled(batch_size=3) != sampled(keys="repeat")
    assert sampled(seed=1) == sampled(seed=1, keys="repeat") != sampled(seed=2)
    likeliest = sampled(temperature=0)
    assert sampled() != likeliest
    assert sampled(top_k=1) == sampled(top_p=1e-9) == sampled(extra={"min_p": 1}) == likeliest
    assert sampled(temperature=None) == likeliest

    (folder / "generation_config.json").write_text('{"do_sample": true, "temperature": 2.0}')
    assert sampled(temperature=None) == sampled(temperature=2.0)


@slow
def test_the_context_bounds_the_budget_and_a_longer_prompt_is_an_error(tiny):
    folder, _ = tiny("gpt2", max_position_embeddings=12)
    fits, too_long = ask(["a b c d", "a " * 20], folder, chat_template=False, max_tokens=None)
    assert (fits.finish_reason, fits.attempts[0].output_tokens) == ("length", 9)
    assert (too_long.outcome, too_long.response) == ("error", None)
    assert "context of 12" in too_long.error


@slow
def test_latencies_add_up_to_the_batch_and_price_it(tiny):
    folder, _ = tiny()
    ask(PROMPTS, folder)
    start = time.perf_counter()
    replies = ask(PROMPTS, folder, prices={"per_hour": 7200})
    elapsed = time.perf_counter() - start
    attempts = [reply.attempts[0] for reply in replies]
    assert 0 < sum(each.latency_s for each in attempts) < elapsed
    assert [each.cost_usd for each in attempts] == pytest.approx(
        [2 * a.latency_s for a in attempts]
    )


@slow
def test_stopping_ends_the_batch_in_flight_and_an_interrupt_does_not(tiny):
    folder, _ = tiny()
    stopped = ask(PROMPTS, folder, receiver=Collector(1), batch_size=2)
    assert [reply is not None for reply in stopped] == [True, False, True]
    plain = {"chat_template": False}
    stop = ask(PROMPTS[:1], folder, max_tokens=2, **plain)[0].response
    given_up = ask(PROMPTS, folder, receiver=Collector(1, interrupt=True), stop=[stop], **plain)
    assert [reply is not None for reply in given_up] == [True, False, False]


@slow
def test_the_batch_is_halved_until_it_fits_in_memory(tiny, monkeypatch):
    import torch

    folder, network = tiny()
    expected = texts(ask(PROMPTS, folder))
    forward = type(network).forward

    def cramped(self, input_ids, **rest):
        if len(input_ids) > 1 or input_ids.shape[1] > 100:
            raise torch.OutOfMemoryError
        return forward(self, input_ids, **rest)

    monkeypatch.setattr(type(network), "forward", cramped)
    *replies, huge = ask([*PROMPTS, "a " * 200], folder)
    assert texts(replies) == expected
    assert "out of memory" in huge.error


@slow
def test_threads_share_one_load(tiny, monkeypatch):
    from secgauge.providers.local import model

    folder, _ = tiny()
    loads, results, load = [], [], model._load
    monkeypatch.setattr(model, "_load", lambda *args: loads.append(1) or load(*args))
    threads = [
        threading.Thread(target=lambda: results.append(texts(ask(PROMPTS, folder))))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [results[0]] * 3
    assert loads == [1]


@slow
def test_reasoning_tags_stay_in_the_text(tiny):
    from transformers import AutoTokenizer

    from secgauge.providers.local.model import LoadedModel
    from secgauge.providers.local.weights import locate

    folder, _ = tiny()
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}<think>{{ '\\n' }}")
    assert ask(["Hm"], folder)[0].response.startswith("<think>\n")

    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    tokens = tokenizer.encode("<|im_start|><think>A?</think>B")
    assert LoadedModel(locate(str(folder))).decode(tokens) == "<think>A?</think>B"


@slow
def test_what_a_template_cannot_do_is_named(tiny):
    folder, _ = tiny()
    with pytest.raises(RejectedParameterError) as raised:
        ask(PROMPTS, folder, reasoning_effort="low")
    assert raised.value.adjustment == Adjustment("generate.reasoning_effort", "drop")
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(BadInputError, match=r"generate\.chat_template=false"):
        ask(PROMPTS, folder)


@slow
def test_a_models_own_code_is_never_run(tmp_path):
    ran = tmp_path / "ran"
    auto_map = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": auto_map}))
    (tmp_path / "own.py").write_text(f"open({str(ran)!r}, 'w')")
    with pytest.raises(BadInputError, match="code of its own"):
        ask(PROMPTS, tmp_path)
    assert not Path(ran).exists()
