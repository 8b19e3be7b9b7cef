"""One batch's permits: its requests as the run's budget sees them."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from secgauge.providers.base import Attempt, Provider, Receiver, Request
from secgauge.providers.metering import estimated_cost, most_cost, takes_turns
from secgauge.providers.remote.scheduled import ScheduledProvider
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.model import LOCAL, ModelSpec, Prices
from secgauge.schemas.settings import GenerateSettings
from secgauge.tasks.scheduling.budget import Account, Budget
from secgauge.tasks.scheduling.costs import Bid
from secgauge.tasks.scheduling.turns import turn_at

TOKENS_WITHOUT_BUDGET = 32_768
"""The length reserved for a reply that nothing limits."""

_POLL_S = 0.1
_NO_PRICES = Prices(input=0, output=0)


def endpoint_of(model: ModelSpec, provider: Provider) -> str:
    if isinstance(provider, ScheduledProvider):
        return provider.identity()["endpoint"]
    return model.base_url or model.provider


def bid_for(
    model: ModelSpec, provider: Provider, settings: GenerateSettings, request: Request, place: int
) -> Bid:
    prices = model.prices or _NO_PRICES
    worst = most_cost(provider, settings, request)
    if worst is not None:
        return Bid(request.key, place, worst, is_bounded=not prices.per_hour)
    is_scheduled = isinstance(provider, ScheduledProvider)
    bounds = token_bounds(request.body, None if is_scheduled else settings.max_tokens)
    tokens = bounds.input, bounds.output or TOKENS_WITHOUT_BUDGET
    guess = estimated_cost(provider, settings, *tokens)
    if guess is None and model.provider != LOCAL:  # A plugin may bill by the spec's prices.
        guess = (tokens[0] * (prices.input or 0) + tokens[1] * (prices.output or 0)) / 1e6
    is_bounded = not prices.per_hour and (bounds.output is not None or not guess)
    return Bid(request.key, place, guess or 0.0, is_bounded)


@dataclass
class Purse:
    budget: Budget
    account: Account
    model: ModelSpec
    provider: Provider
    settings: GenerateSettings
    on_start: Callable[[int], None] = lambda unstarted: None
    """Called as each request is about to start, with the number that have yet to."""
    _unstarted: set[str] = field(default_factory=set)
    _turn: set[str] = field(default_factory=set)
    """The keys of the requests in this turn, where models take turns."""

    def offer(self, requests: Sequence[Request], places: Mapping[str, int]) -> list[Request]:
        """Tell the budget of the requests, and return them in the order to send them in.

        `places` has each key's position in the seeded order, if that matters.
        """
        self._unstarted = {request.key for request in requests}
        if self.budget.cap is None:
            return list(requests)
        given = self.model, self.provider, self.settings
        bids = {each.key: bid_for(*given, each, places.get(each.key, 0)) for each in requests}
        self.budget.offer(self.account, bids.values())
        return sorted(requests, key=lambda request: bids[request.key].position)

    @property
    def is_refused(self) -> bool:
        return bool(self.account.refused)

    @property
    def is_bounded(self) -> bool:
        return all(bid.is_bounded for bid in self.account.bids.values())

    def permit(self, request: Request, wake: Callable[[], object]) -> bool | None:
        if request.key in self._unstarted:
            self._unstarted.remove(request.key)
            self.on_start(len(self._unstarted))
        answer = self.budget.permit(self.account, request.key, wake)
        # Money held outside this turn may be with someone who waits for the turn to end.
        if answer is None and self._turn and self._turn.isdisjoint(list(self.account.holds)):
            return False
        return answer

    def charge(self, request: Request, attempt: Attempt, is_cost_unknown: bool) -> None:
        if attempt.cost_usd is None and not is_cost_unknown:
            self.budget.note_free_attempt(self.account)
            return
        by_price = None
        if self.budget.cap is not None and not self.model.prices and attempt.output_tokens:
            tokens = attempt.input_tokens or 0, attempt.output_tokens
            by_price = estimated_cost(self.provider, self.settings, *tokens)
        self.budget.charge(self.account, request.key, attempt.cost_usd, by_price)

    def release(self, request: Request) -> None:
        self.budget.release(self.account, request.key)

    def put_back(self, request: Request) -> None:
        self.budget.put_back(self.account, request.key)

    def give_up(self, request: Request) -> None:
        """Count a request as refused, since it cannot wait for its money."""
        self.budget.refuse(self.account, request.key)

    def spend_on(
        self,
        requests: Sequence[Request],
        receiver: Receiver,
        send: Callable[[Sequence[Request]], None],
    ) -> None:
        """Have `send` send the requests, at once or, where models take turns, in paid-up parts."""
        if not takes_turns(self.provider):
            send(requests)
            return
        endpoint, waiting = endpoint_of(self.model, self.provider), deque(requests)
        party = self.model.name if isinstance(self.provider, ScheduledProvider) else None
        while part := self._take_permitted(waiting, receiver):
            self._turn = {request.key for request in part}
            with turn_at(endpoint, party, lambda: receiver.stopping) as has_turn:
                if has_turn:
                    send(part)
            for request in part:
                self.release(request)

    def _take_permitted(self, waiting: deque[Request], receiver: Receiver) -> list[Request]:
        part: list[Request] = []
        answered = threading.Event()
        while waiting and not receiver.stopping:
            answer = self.budget.permit(self.account, waiting[0].key, answered.set)
            if answer:
                part.append(waiting.popleft())
            elif part or answer is False:
                break
            else:
                answered.wait(_POLL_S)
                answered.clear()
        return part
