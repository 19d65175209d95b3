"""A support desk with a retriever, a tool and a generator, each judged on its own.

The generator only quotes what it is given, so that the example needs no model.
"""

import re

from calibrate import observe, update_span
from calibrate.metrics import AgentLoopDetection, PatternMatch, metric

POLICIES = [
    "Unused items can be returned within 30 days of delivery.",
    "Return postage costs $5.",
    "Standard shipping takes 3 to 5 working days.",
    "Gift cards never expire.",
    "Every lamp has a warranty of 2 years.",
]
ORDERS = {"A-17": "shipped", "B-42": "being packed"}


def words(text):
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}


@metric(needs=["retrieval_context", "expected_output"], version="1")
def holds_the_answer(case):
    found = any(case.expected_output in passage for passage in case.retrieval_context)
    return found, f"{'A' if found else 'No'} passage says {case.expected_output!r}."


@metric(needs=["retrieval_context", "actual_output"], version="1")
def grounded_in_sources(case):
    said = words(case.actual_output)
    return len(said & words(" ".join(case.retrieval_context))) / len(said)


@observe(type="retriever", metrics=[holds_the_answer])
def retrieve(question):
    return sorted(POLICIES, key=lambda policy: -len(words(policy) & words(question)))[:2]


@observe(type="tool")
def order_status(order):
    return ORDERS.get(order, "unknown to us")


@observe(type="llm", metrics=[grounded_in_sources, PatternMatch(r"\d{16}", mode="forbidden")])
def generate(question, sources):
    update_span(retrieval_context=sources)
    return sources[0]


@observe(type="agent", metrics=[AgentLoopDetection()])
def answer(question):
    if order := re.search(r"[A-Z]-\d+", question):
        return generate(question, [f"Order {order[0]} is {order_status(order[0])}."])
    return generate(question, retrieve(question))
