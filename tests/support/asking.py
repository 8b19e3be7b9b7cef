"""Calling a provider as the generate stage does."""

from secgauge.providers.base import Query, Request
from secgauge.providers.lookup import provider_for
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings


class Collector:
    def __init__(self):
        self.replies = {}
        self.stopping = False
        self.interrupted = False

    def receive(self, request, reply):
        assert request.key not in self.replies
        self.replies[request.key] = reply


def query(prompt, labels="ABCD"):
    if isinstance(prompt, Query):
        return prompt
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return Query(messages, list(labels))


def ask_all(url, prompts, model="openai:m", *, generate=None, changes=(), into=None, **spec):
    """The replies that were handed over, in the order of the prompts."""
    provider = provider_for(ModelSpec(model=model, base_url=url, **spec))
    settings = GenerateSettings(**(generate or {}))
    if isinstance(prompts, int):
        prompts = [f"question {number}" for number in range(prompts)]
    requests = [
        Request(str(number), provider.body(query(prompt), settings, changes))
        for number, prompt in enumerate(prompts)
    ]
    collector = into or Collector()
    provider.check()
    provider.send(requests, settings, collector)
    return [collector.replies[each.key] for each in requests if each.key in collector.replies]


def ask(url, model="openai:m", prompt="Which port?", **options):
    [reply] = ask_all(url, [prompt], model, **options)
    return reply
