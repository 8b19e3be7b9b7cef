"""The budget alone, with requests that end in a seeded random order."""

import random
from contextlib import ExitStack

import pytest

from secgauge.tasks.scheduling.budget import Budget
from secgauge.tasks.scheduling.costs import Bid
from secgauge.tasks.scheduling.order import position


def simulate(seed, worst_by_model, cap, cost, items=150, unknown=0.0):
    """What was billed, and each model's answered items. It fails if ever nobody can go on."""
    chance, budget, billed = random.Random(seed), Budget(cap), 0.0
    answered = {model: set() for model in worst_by_model}
    with ExitStack() as stack:
        waiting, speed, flying = {}, {}, []
        for (model, worst), seat in zip(
            worst_by_model.items(), budget.seats(len(worst_by_model)), strict=True
        ):
            account = stack.enter_context(budget.account(model, seat, in_rounds=True))
            budget.offer(account, [Bid(str(item), item, worst) for item in range(items)])
            seat.make_way()
            waiting[account] = [[str(item) for item in range(items)], []]
            speed[account] = chance.choice([1, 10, 100])
        while flying or any(first or again for first, again in waiting.values()):
            before = repr(list(waiting.values()))
            for account, queues in waiting.items():
                for queue in queues:
                    while queue and (got := budget.permit(account, queue[0], str)) is not None:
                        if got:
                            flying.append((account, queue.pop(0)))
                        else:
                            queue.clear()
            exposed = sum(worst_by_model[account.meter.name] for account, _ in flying)
            assert billed + exposed <= cap + 1e-9
            if not flying:
                assert repr(list(waiting.values())) != before
                continue
            (ended,) = chance.choices(flying, [speed[account] for account, _ in flying])
            flying.remove(ended)
            account, key = ended
            worst = worst_by_model[account.meter.name]
            if chance.random() < unknown:
                billed += worst
                budget.charge(account, key, None)
                waiting[account][1].append(key)
            else:
                billed += (dollars := worst * cost(chance))
                budget.charge(account, key, dollars)
                budget.release(account, key)
                answered[account.meter.name].add(int(key))
    assert budget.spent == pytest.approx(billed)
    return billed, answered


def heavy_tailed(chance):
    return min(1.0, chance.lognormvariate(-3, 1.2))


@pytest.mark.parametrize("unknown", [0, 0.1])
def test_the_cap_holds_is_used_and_buys_the_same_prefix(unknown):
    for seed in range(25):
        chance = random.Random(seed)
        worst = {f"m{n}": chance.choice([0.05, 0.3, 1]) for n in range(chance.randint(1, 4))}
        cap = 9 * max(worst.values())
        billed, answered = simulate(seed, worst, cap, heavy_tailed, unknown=unknown)
        assert 0.75 * cap < billed <= cap
        sets = list(answered.values())
        assert len(set.union(*sets) - set.intersection(*sets)) <= (3 if unknown else 1)
        assert unknown or all(each == set(range(len(each))) for each in sets)


def test_a_cheap_first_reply_does_not_open_the_gates():
    costs = iter([0.01])
    billed, answered = simulate(0, {"m": 1}, 12.5, lambda chance: next(costs, 1))
    assert (billed, len(answered["m"])) == (pytest.approx(12.01), 13)


def test_replies_of_one_price_buy_exactly_the_same_items():
    _, answered = simulate(1, {"cheap": 0.01, "dear": 1}, 20, lambda chance: 0.5)
    assert answered["cheap"] == answered["dear"] == set(range(38))


def test_a_cap_that_covers_the_worst_lets_everything_go():
    _, answered = simulate(2, {"a": 1, "b": 2}, 450, lambda chance: 1)
    assert [len(each) for each in answered.values()] == [150, 150]


def test_a_free_model_is_asked_in_full():
    _, answered = simulate(3, {"free": 0, "paid": 1}, 5, lambda chance: 1)
    assert [len(each) for each in answered.values()] == [150, 5]


def test_the_order_changes_with_the_draw_and_mixes_benchmarks():
    def first(draw):
        items = [(name, str(n)) for name, size in (("a", 3000), ("b", 1000)) for n in range(size)]
        return sorted(items, key=lambda item: position(draw, *item))[:400]

    assert len(set(first("monday")) & set(first("tuesday"))) < 70
    assert 70 < sum(name == "b" for name, _ in first("monday")) < 130
